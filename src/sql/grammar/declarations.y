// declarations.y: the first of the parts that CMake joins into calve's grammar, from which bison
// makes the parser. Each later part declares the types of its own rules. SQL that calve recognises
// and cannot run has its place too, with an action that refuses it by name.

%require "3.8"
%expect 0
%define api.pure full
%define api.prefix {grammar_}
%define api.token.prefix {TOKEN_}
%define api.value.type union
%define api.location.type {Span}
%define lr.type ielr
%define parse.error custom
%define parse.lac full
%locations
%param {Parser *parser}

%code requires {
#include "sql/syntax.h"
}

%code {
#include "base/limits.h"
#include "base/text.h"
#include "sql/time_window.h"

// One level of nesting holds up to seven symbols on the stack.
#define YYMAXDEPTH (8 * SQL_DEPTH_MAX)
#define YYLLOC_DEFAULT(whole, parts, count) \
    ((whole) = (Span){parser->lexer.script, \
                      (count) ? YYRHSLOC(parts, 1).start : YYRHSLOC(parts, 0).end, \
                      YYRHSLOC(parts, count).end})

#define STATEMENT (parser->statement)
#define TABLE (parser->table)
#define ALTER(...) PUSH(STATEMENT.alterations, (Alteration){__VA_ARGS__})
#define REF (STATEMENT.alterations.items[0].ref)
#define CHECK(call) do { if (!(call)) YYABORT; } while (0)
#define REFUSE(span, feature) do { syntax_refuse(parser, span, feature); YYABORT; } while (0)
#define EMPTY(list) memset(&(list), 0, sizeof(list))
#define PUSH(list, ...) ARENA_PUSH(parser->arena, &(list), __VA_ARGS__)
#define LEAF(kind, text, span) syntax_leaf(parser, kind, text, span)
#define SYMBOL(text, span) LEAF(AST_STRING, text, span)
#define CALL(span, name, ...) \
    syntax_call(parser, name, (const AstExpr *[]){__VA_ARGS__}, \
                sizeof (const AstExpr *[]){__VA_ARGS__} / sizeof(AstExpr *), span)
#define QUERY(...) syntax_query(parser, (AstQuery){__VA_ARGS__})
#define FROM(...) syntax_from(parser, (AstFrom){__VA_ARGS__})

static int grammar_lex(GRAMMAR_STYPE *value, Span *span, Parser *parser);
static void grammar_error(const Span *span, Parser *parser, const char *message);
}

// Syntax errors list tokens in this order, by their quoted names. describe_expected() knows each
// of the groups below by its first and last token.
%token END_OF_SCRIPT 0 "the end of the script"

%token ',' ')' ']' ';' ':' HINT_END "'*/'" AS FROM JOIN ON WHERE FOR TO WHEN THEN ELSE END
%token GROUP_BY "GROUP BY" HAVING PARTITION_BY "PARTITION BY" ORDER_BY "ORDER BY" LIMIT OFFSET
%token SELECT VALUES WITH INSERT INTO UNION ALL TABLE VIEW DATABASE CATALOG TEMPORARY
%token MERGE_INTO "MERGE INTO" UPDATE DELETE DELETE_FROM "DELETE FROM" USING
%token WHEN_MATCHED "WHEN MATCHED" WHEN_NOT_MATCHED "WHEN NOT MATCHED"
%token WHEN_NOT_MATCHED_BY_SOURCE "WHEN NOT MATCHED BY SOURCE"
%token CREATE ALTER DROP TRUNCATE USE SET RESET SHOW DESCRIBE EXPLAIN EXECUTE CALL
%token STATEMENT_SET_BEGIN "STATEMENT SET BEGIN" BEGIN_STATEMENT_SET "BEGIN STATEMENT SET"
%token CATALOGS DATABASES TABLES VIEWS COLUMNS FUNCTIONS PROCEDURES PARTITIONS TBLPROPERTIES
%token CURRENT_CATALOG "CURRENT CATALOG" CURRENT_DATABASE "CURRENT DATABASE"
%token PRIMARY_KEY "PRIMARY KEY" NOT_ENFORCED "NOT ENFORCED" WATERMARK_FOR "WATERMARK FOR"
%token PARTITIONED_BY "PARTITIONED BY" PARTITION UNNEST WITH_ORDINALITY "WITH ORDINALITY"
%token ROWS_ONLY "ROWS ONLY" AT_VERSION "AS OF VERSION"
%token WITH_SNAPSHOT_RETENTION "WITH SNAPSHOT RETENTION"
%token MEASURES ONE_ROW_PER_MATCH "ONE ROW PER MATCH" AFTER_MATCH_SKIP "AFTER MATCH SKIP"
%token PAST_LAST_ROW "PAST LAST ROW" TO_NEXT_ROW "TO NEXT ROW" TO_FIRST "TO FIRST" TO_LAST "TO LAST"
%token PATTERN WITHIN DEFINE '}'
%token ON_EMPTY "ON EMPTY" ON_ERROR "ON ERROR" JSON UNKNOWN ERROR

// What can be a name.
%token <const char *> WORD "a name" QUOTED_NAME ARRAY CASCADE COMMENT DEFAULT ESCAPE MAP METADATA
%token <const char *> ASC DESC ROWS RANGE PRECEDING FOLLOWING
%token <const char *> WORD_ADD "ADD" WORD_ALTER "ALTER" WORD_DROP "DROP"
%token <const char *> WORD_RENAME "RENAME" WORD_MODIFY "MODIFY" WORD_SET "SET"
%token <const char *> WORD_RESET "RESET" WORD_CREATE "CREATE" WORD_REPLACE "REPLACE"
%token <const char *> WORD_BRANCH "BRANCH" WORD_TAG "TAG" WORD_TYPE "TYPE"
%token <const char *> WORD_FIRST "FIRST" WORD_AFTER "AFTER" WORD_ASC "ASC"
%token <const char *> WORD_DESC "DESC" WORD_RETAIN "RETAIN" WORD_SNAPSHOTS "SNAPSHOTS"
%token <const char *> WORD_ILIKE "ILIKE" WORD_PURGE "PURGE"
%token <const char *> MULTISET PLACING RESTRICT RETURNING ROW VALUE VIRTUAL

// Literals and operators. Those up to LESS_OR_EQUAL include all that can continue a type.
%token <const char *> STRING "a string" NUMBER "a number" TRUE FALSE
%token '(' NULL CASE NOT '<' LESS_OR_EQUAL '>' GREATER_OR_EQUAL '=' NOT_EQUAL NULL_SAFE_EQUAL
%token '+' '-' '*' '/' '%' '[' CONCATENATE
%token AND OR IS IS_NOT IN LIKE SIMILAR_TO "SIMILAR TO" BETWEEN BETWEEN_SYMMETRIC

// What is never the only way on, or is refused, and so goes unmentioned.
%token <const char *> BINARY_STRING BARE_TEXT TEMPORAL ROUNDING SUBSTRING UNIT_FUNCTION OVER
%token <const char *> GROUPS EXCLUDE OTHER_JOIN NULL_TREATMENT INNER_NULL_TREATMENT
%token INTERVAL ARRAY_CONSTRUCTOR MAP_CONSTRUCTOR CAST TRY_CAST EXTRACT OVERLAY POSITION
%token TRIM BOTH LEADING TRAILING JSON_ARRAY JSON_OBJECT JSON_EXISTS JSON_QUERY JSON_VALUE KEY
%token JSON_OBJECT_TEST JSON_ARRAY_TEST JSON_SCALAR_TEST NULL_ON_NULL ABSENT_ON_NULL
%token EMPTY_ARRAY EMPTY_OBJECT WITHOUT_WRAPPER CONDITIONAL_WRAPPER UNCONDITIONAL_WRAPPER
%token INTERVAL_TYPE DOUBLE_PRECISION CHARACTER_VARYING
%token WITH_LOCAL_TIME_ZONE WITH_TIME_ZONE WITHOUT_TIME_ZONE
%token IF_EXISTS IF_NOT_EXISTS OR_REPLACE CONSTRAINT UNIQUE DISTRIBUTED OVERWRITE HINT_START
%token CROSS_JOIN LEFT_JOIN RIGHT_JOIN FULL_JOIN SEMI_JOIN ANTI_JOIN NATURAL
%token LATERAL LATERAL_VIEW TIME_AS_OF VERSION_AS_OF ANY GROUPING_SETS
%token FETCH ROWS_WITH_TIES NULLS_FIRST NULLS_LAST
%token CURRENT_ROW UNBOUNDED_PRECEDING UNBOUNDED_FOLLOWING
%token EXPLAIN_ANALYZE REPLACE_TABLE ADD_COLUMN ALTER_COLUMN DROP_COLUMN RENAME_COLUMN
%token SET_PROPERTIES UNSET_PROPERTIES DROP_BRANCH DROP_TAG ORDER_NULLS_FIRST ORDER_NULLS_LAST
%token ADD_PARTITION_FIELD DROP_PARTITION_FIELD REPLACE_PARTITION_FIELD
%token WRITE_ORDERED_BY WRITE_LOCALLY_ORDERED_BY WRITE_UNORDERED
%token DISTINCT EXCEPT INTERSECT WINDOW QUALIFY WITH_RECURSIVE MERGE_WITH_EVOLUTION
%token '.' EXISTS JSON_AGGREGATE FILTER WITHIN_GROUP ARROW MATCH_RECOGNIZE TABLESAMPLE
%token '{' '?' '|' ANCHOR EXCLUSION PERMUTE SUBSET ALL_ROWS_PER_MATCH RUNNING_OR_FINAL
%token LONE_EXPRESSION // Not in any text: it comes first when the text is not a script.

// In FLOOR(t + INTERVAL '1' DAY TO HOUR), TO belongs to the interval, as it does in Flink.
%precedence WITHOUT_TO
%precedence TO

// A subquery takes all the parentheses around it.
%precedence SUBQUERY
%precedence ')'

%left UNION EXCEPT
%left INTERSECT

%start whole_input

%%

// syntax.h: the parser's state, and the helpers that keep the actions of the grammar to a line.
// Those that return a bool fill the parser's error when they fail.
#pragma once

#include "sql/ast_edit.h"
#include "sql/ast_match.h"
#include "sql/lexer.h"

// The parts of CREATE TABLE that may come in any order, but only once.
typedef enum TableClause {
    CLAUSE_COMMENT,
    CLAUSE_OPTIONS,
    CLAUSE_PARTITIONING,
    CLAUSE_LIKE,
    CLAUSE_PRIMARY_KEY,
    CLAUSE_WATERMARK,
    CLAUSE_COUNT,
} TableClause;

typedef struct Parser {
    Lexer lexer;
    Arena *arena;
    Error *err;
    Token token, previous; // The latest two that the lexer gave.
    size_t token_count;
    const AstExpr **lone_expression; // Set if the text is not a script.
    Statements *statements;

    Statement statement; // Being read.
    AstCreateTable table;
    bool has_clause[CLAUSE_COUNT];
} Parser;

// Statements, in parser.c

void syntax_advance(Parser *parser);                                // To the next token.
bool syntax_refuse(Parser *parser, Span span, const char *feature); // "... is not supported yet"
// Refuses, and returns true, if the latest token starts a statement that calve knows and lacks.
bool syntax_refuse_statement(Parser *parser);
// Reports the latest token as a syntax error. `keyword` is the one it resembles, or NULL.
void syntax_report(Parser *parser, const char *const *expected, size_t count, bool name_fits,
                   const char *keyword);
void syntax_finish_statement(Parser *parser, Span span);
void syntax_explain(Parser *parser, Span explained);
bool syntax_explain_analyze(Parser *parser, Span explained);
bool syntax_clause(Parser *parser, TableClause clause, Span span);
bool syntax_option(Parser *parser, Properties *options, Property option);
bool syntax_place_hints(Parser *parser, const Properties *hints, bool after_select, Span span);
bool syntax_hint(Parser *parser, Properties *hints, Identifier name, const Properties *options);
bool syntax_like_option(Parser *parser, Identifier strategy, Identifier feature);
void syntax_mark_if_needed(Parser *parser, bool if_needed); // All of the statement's alterations.
bool syntax_positive(Parser *parser, const char *text, Span span, int64_t *number);
bool syntax_duration(Parser *parser, int64_t count, Identifier unit, int64_t *duration_ms);

// Types, in syntax_type.c

typedef struct SyntaxType {
    const Type *type;
    bool required;
    int depth;
} SyntaxType;

typedef struct SyntaxFields {
    LIST(Field) list;
    int depth;
} SyntaxFields;

// The numbers in parentheses after a type's name.
typedef struct TypeParameters {
    const char *first, *second;
} TypeParameters;

bool syntax_simple_type(Parser *parser, const char *name, TypeParameters parameters, Span span,
                        SyntaxType *out);
bool syntax_wrong_container(Parser *parser, const char *name, Span span); // Such as STRUCT<.
bool syntax_zoned_type(Parser *parser, bool local, Span span, SyntaxType *type);
SyntaxType syntax_interval_type(const char *unit);
void syntax_add_field(Parser *parser, SyntaxFields *fields, const char *name, SyntaxType type,
                      const char *comment);
bool syntax_row_type(Parser *parser, const SyntaxFields *fields, Span span, SyntaxType *out);
bool syntax_array_type(Parser *parser, SyntaxType element, Span span, SyntaxType *out);
// A MAP from each element to its count, as in Flink's formats and in Iceberg.
bool syntax_multiset_type(Parser *parser, SyntaxType element, Span span, SyntaxType *out);
bool syntax_map_type(Parser *parser, SyntaxType key, SyntaxType value, Span span, SyntaxType *out);

// Expressions and queries, in syntax_query.c

// What a JSON function does ON EMPTY or ON ERROR. Zeroed, it gives NULL.
typedef struct JsonBehaviour {
    const char *action;
    const AstExpr *fallback;
} JsonBehaviour;

typedef struct JsonBehaviours {
    JsonBehaviour on_empty, on_error;
} JsonBehaviours;

AstExpr *syntax_leaf(Parser *parser, AstKind kind, const char *text, Span span);
AstExpr *syntax_wrap(Parser *parser, AstKind kind, const char *text, const AstExpr *inner,
                     Span span);
// Leaves out the arguments that are NULL.
AstExpr *syntax_call(Parser *parser, const char *name, const AstExpr *const *arguments,
                     size_t count, Span span);
// `first`, if not NULL, goes before `rest`.
AstExpr *syntax_call_list(Parser *parser, const char *name, const AstExpr *first, AstExprs rest,
                          Span span);
// A chain of AND or of OR is one call, so that its length costs no depth.
AstExpr *syntax_chain(Parser *parser, const char *name, AstExpr *left, const AstExpr *right,
                      Span span);
AstExpr *syntax_not_if(Parser *parser, bool negated, AstExpr *test);
AstExpr *syntax_negate(Parser *parser, AstExpr *value, Span span);
AstExpr *syntax_temporal(Parser *parser, const char *type_name, const char *text, Span span);
// CASE operand WHEN ...: each condition in `branches` is a list of values to compare with.
AstExprs syntax_compare_cases(Parser *parser, const AstExpr *operand, AstExprs branches);
NullTreatment syntax_nulls(const char *phrase); // IGNORE NULLS or RESPECT NULLS.
AstExpr *syntax_over(Parser *parser, AstExpr *call, AstWindow window, Span span);
AstExpr *syntax_compare_any(Parser *parser, const AstExpr *value, const char *comparison,
                            const AstQuery *query, Span span);
AstExpr *syntax_compare_all(Parser *parser, const AstExpr *value, const char *comparison,
                            const AstQuery *query, Span span);
AstExpr *syntax_json_value(Parser *parser, AstExpr *call, const Type *returning,
                           JsonBehaviours behaviours);
AstExpr *syntax_json_query(Parser *parser, AstExpr *call, const Type *returning,
                           const char *wrapper, JsonBehaviours behaviours);

AstQuery *syntax_query(Parser *parser, AstQuery query);
AstQuery *syntax_select_all(Parser *parser, const AstFrom *from, Span span);
// A chain of UNION, or of UNION ALL, is one query.
AstQuery *syntax_set(Parser *parser, SetOperator kind, bool all, AstQuery *left,
                     const AstQuery *right, Span span);
AstQuery *syntax_ordered(Parser *parser, AstQuery *query, Ordering ordering, Span span);
AstFrom *syntax_from(Parser *parser, AstFrom from);
AstFrom *syntax_join(Parser *parser, AstJoin join, Span keyword); // NULL if it lacks a condition.

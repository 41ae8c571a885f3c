#include "sql/parser.h"

#include "base/limits.h"
#include "base/number.h"
#include "base/text.h"
#include "sql/grammar.h"

#include <ctype.h>
#include <strings.h>

bool sql_parse(const ScriptText *script, Arena *arena, Statements *statements, Error *err) {
    if (script->text.length > SCRIPT_BYTES_MAX)
        return error_set(err, ERR_SQL, "the script %s is longer than %s", script->name,
                         size_text(SCRIPT_BYTES_MAX).text);

    Parser parser = {
        .lexer = {script, arena, err},
        .arena = arena,
        .err = err,
        .token = {.kind = ';'},
        .statements = statements,
    };
    return grammar_parse(&parser) == 0;
}

const AstExpr *sql_parse_expression(const ScriptText *text, Arena *arena, Error *err) {
    const AstExpr *expression = NULL;
    Parser parser = {
        .lexer = {text, arena, err, .mode = LEXER_BODY},
        .arena = arena,
        .err = err,
        .lone_expression = &expression,
    };
    return grammar_parse(&parser) == 0 ? expression : NULL;
}

void syntax_advance(Parser *parser) {
    parser->previous = parser->token;
    parser->token = lexer_next(&parser->lexer);
    if (++parser->token_count <= SCRIPT_TOKENS_MAX) return;

    parser->token.kind = TOKEN_GRAMMAR_error;
    error_fill(parser->err, ERR_SQL, "the script has more than %s words, values and symbols",
               count_text(SCRIPT_TOKENS_MAX).text);
    error_fill_hint(parser->err,
                    "Put the data in a file, and read it with a table or `calve ingest`.");
    error_fill_excerpt(parser->err, parser->token.span);
}

bool syntax_refuse(Parser *parser, Span span, const char *feature) {
    error_fill(parser->err, ERR_UNSUPPORTED, "%s is not supported yet", feature);
    return error_at(parser->err, span);
}

static bool is_among(const char *word, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(word, words[i]) == 0) return true;
    return false;
}

static bool starts_java_statement(int previous, const char *word) {
    static const char *const functions[] = {"FUNCTION", "SYSTEM"};
    static const char *const jars[] = {"ADD", "REMOVE", "LOAD", "UNLOAD"};
    if (previous == ';') return is_among(word, jars, COUNT_OF(jars));
    return (previous == TOKEN_CREATE || previous == TOKEN_TEMPORARY || previous == TOKEN_DROP) &&
           is_among(word, functions, COUNT_OF(functions));
}

bool syntax_refuse_statement(Parser *parser) {
    static const struct {
        int previous;
        const char *word, *feature;
    } statements[] = {
        {';', "ANALYZE", "ANALYZE TABLE"},
        {';', "COMPILE", "COMPILE PLAN"},
        {';', "STOP", "STOP JOB"},
        {';', "UPSERT", "UPSERT INTO"},
        {TOKEN_CREATE, "MATERIALIZED", "CREATE MATERIALIZED TABLE"},
        {TOKEN_CREATE, "MODEL", "CREATE MODEL"},
        {TOKEN_EXECUTE, "PLAN", "EXECUTE PLAN"},
        {TOKEN_EXPLAIN, "CHANGELOG_MODE", "EXPLAIN CHANGELOG_MODE"},
        {TOKEN_EXPLAIN, "ESTIMATED_COST", "EXPLAIN ESTIMATED_COST"},
        {TOKEN_EXPLAIN, "JSON_EXECUTION_PLAN", "EXPLAIN JSON_EXECUTION_PLAN"},
        {TOKEN_EXPLAIN, "PLAN_ADVICE", "EXPLAIN PLAN_ADVICE"},
        {TOKEN_SHOW, "JOBS", "SHOW JOBS"},
    };
    const Token *token = &parser->token;
    if (token->kind != TOKEN_WORD) return false;

    if (starts_java_statement(parser->previous.kind, token->text)) {
        error_fill(parser->err, ERR_UNSUPPORTED,
                   "user-defined functions, JARs and modules are not supported");
        error_fill_detail(parser->err, "they are Java or Python code, and calve runs neither");
        error_fill_hint(parser->err, "Write the function's logic in SQL, in a view or a computed "
                                     "column. SHOW FUNCTIONS lists what is built in.");
        return !error_at(parser->err, token->span);
    }
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        if (statements[i].previous == parser->previous.kind &&
            strcasecmp(statements[i].word, token->text) == 0)
            return !syntax_refuse(parser, token->span, statements[i].feature);
    }
    return false;
}

static bool is_keyword(const Token *token) {
    if (!token->text || token->kind == TOKEN_WORD || token->kind == TOKEN_STRING ||
        token->kind == TOKEN_QUOTED_NAME || token->kind == TOKEN_BINARY_STRING ||
        token->kind == TOKEN_BARE_TEXT)
        return false;
    for (const char *at = token->text; *at; at++)
        if (!isalpha((unsigned char)*at)) return false;
    return true;
}

void syntax_report(Parser *parser, const char *const *expected, size_t count, bool name_fits,
                   const char *keyword) {
    Buffer list = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", expected[i]);

    const Token *token = &parser->token;
    bool ended = token->kind == TOKEN_END_OF_SCRIPT;
    error_fill(parser->err, ERR_SQL, "syntax error: expected %s%s", buffer_text(&list),
               ended ? ", but the script ends" : "");
    buffer_deinit(&list);

    if (keyword) {
        error_fill_hint(parser->err, "Did you mean %s?", keyword);
    } else if (token->kind == TOKEN_FROM && parser->previous.kind == ',') {
        error_fill_hint(parser->err, "Remove the comma before FROM or, for a name, write `%s`.",
                        token->text);
    } else if (name_fits && is_keyword(token)) {
        error_fill_hint(parser->err, "If you mean a name, this word is reserved: write `%s`.",
                        token->text);
    } else if (token->kind == TOKEN_HINT_START) {
        error_fill_hint(parser->err, "A hint goes straight after a table's name, or after SELECT.");
    }
    uint32_t end = parser->previous.span.end;
    error_fill_excerpt(parser->err, ended ? (Span){token->span.script, end, end} : token->span);
}

void syntax_finish_statement(Parser *parser, Span span) {
    parser->statement.span = span;
    StatementKind kind = parser->statement.kind;
    if (kind == STATEMENT_CREATE_TABLE || kind == STATEMENT_CREATE_TABLE_AS)
        parser->statement.table = arena_copy(parser->arena, &parser->table, sizeof parser->table);
    ARENA_PUSH(parser->arena, parser->statements, parser->statement);

    parser->statement = (Statement){0};
    parser->table = (AstCreateTable){0};
    memset(parser->has_clause, 0, sizeof parser->has_clause);
}

void syntax_explain(Parser *parser, Span explained) {
    parser->statement.span = explained;
    const Statement *copy = arena_copy(parser->arena, &parser->statement, sizeof(Statement));
    parser->statement = (Statement){.kind = STATEMENT_EXPLAIN, .explained = copy};
}

bool syntax_explain_analyze(Parser *parser, Span explained) {
    if (parser->statement.kind != STATEMENT_QUERY)
        return syntax_refuse(parser, explained, "EXPLAIN ANALYZE of a statement that writes");
    syntax_explain(parser, explained);
    parser->statement.analyze = true;
    return true;
}

bool syntax_clause(Parser *parser, TableClause clause, Span span) {
    static const char *const names[CLAUSE_COUNT] = {
        [CLAUSE_COMMENT] = "COMMENT",
        [CLAUSE_OPTIONS] = "WITH",
        [CLAUSE_PARTITIONING] = "PARTITIONED BY",
        [CLAUSE_LIKE] = "LIKE",
        [CLAUSE_PRIMARY_KEY] = "PRIMARY KEY",
        [CLAUSE_WATERMARK] = "WATERMARK",
    };
    if (parser->has_clause[clause]) {
        error_fill(parser->err, ERR_SQL, "a table can have only one %s", names[clause]);
        return error_at(parser->err, span);
    }
    parser->has_clause[clause] = true;
    return true;
}

bool syntax_option(Parser *parser, Properties *options, Property option) {
    if (options->count >= OPTIONS_MAX) {
        error_fill(parser->err, ERR_SQL, "there are more than %d options", OPTIONS_MAX);
        return error_at(parser->err, option.span);
    }
    properties_put(options, option, parser->arena);
    return true;
}

// To ignore one of these because it is misspelt would run another job than was meant.
static bool check_hint_name(Parser *parser, Identifier name) {
    Suggestion nearest = {.word = name.text};
    suggestion_offer(&nearest, "OPTIONS");
    suggestion_offer(&nearest, "STATE_TTL");
    suggestion_offer(&nearest, "LOOKUP");
    if (!nearest.best || nearest.distance > 2) return true;
    error_fill(parser->err, ERR_SQL, "there is no hint %s", name.text);
    error_fill_hint(parser->err, "Did you mean %s?", nearest.best);
    return error_at(parser->err, name.span);
}

bool syntax_hint(Parser *parser, Properties *hints, Identifier name, const Properties *options) {
    const char *prefix = strcasecmp(name.text, "OPTIONS") == 0     ? ""
                         : strcasecmp(name.text, "STATE_TTL") == 0 ? HINT_STATE_TTL
                                                                   : NULL;
    if (strcasecmp(name.text, "LOOKUP") == 0) {
        const char *table = properties_get(options, "table");
        if (!table) {
            error_fill(parser->err, ERR_SQL, "a LOOKUP hint needs a 'table'");
            return error_at(parser->err, name.span);
        }
        prefix = arena_printf(parser->arena, HINT_LOOKUP "%s\n", table);
    }
    if (!prefix) return check_hint_name(parser, name);
    for (size_t i = 0; i < options->count; i++) {
        Property option = options->items[i];
        if (!option.value) {
            error_fill(parser->err, ERR_SQL, "an option is written as 'key' = 'value'");
            return error_at(parser->err, option.span);
        }
        option.key = arena_printf(parser->arena, "%s%s", prefix, option.key);
        if (!syntax_option(parser, hints, option)) return false;
    }
    return true;
}

bool syntax_place_hints(Parser *parser, const Properties *hints, bool after_select, Span span) {
    for (size_t i = 0; i < hints->count; i++) {
        const char *key = hints->items[i].key;
        if ((text_starts_with(key, HINT_STATE_TTL) || text_starts_with(key, HINT_LOOKUP)) ==
            after_select)
            continue;
        error_fill(parser->err, ERR_SQL,
                   after_select ? "an OPTIONS hint goes after a table's name"
                   : text_starts_with(key, HINT_LOOKUP) ? "a LOOKUP hint goes after SELECT"
                                                        : "a STATE_TTL hint goes after SELECT");
        return error_at(parser->err, span);
    }
    return true;
}

// Gives the index of the word, or fails with -1.
static int choose(Parser *parser, Identifier word, const char *const *choices, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(word.text, choices[i]) == 0) return (int)i;
    parser->token = (Token){TOKEN_WORD, word.text, word.span};
    syntax_report(parser, choices, count, false, NULL);
    return -1;
}

bool syntax_like_option(Parser *parser, Identifier strategy, Identifier feature) {
    // Both are in the order of their enums.
    static const char *const strategies[] = {"INCLUDING", "EXCLUDING", "OVERWRITING"};
    static const char *const features[] = {"CONSTRAINTS", "PARTITIONS", "GENERATED",    "METADATA",
                                           "OPTIONS",     "WATERMARKS", "DISTRIBUTION", "ALL"};
    int strategy_index = choose(parser, strategy, strategies, COUNT_OF(strategies));
    if (strategy_index < 0) return false;
    int feature_index = choose(parser, feature, features, COUNT_OF(features));
    if (feature_index < 0) return false;

    Span span = {strategy.span.script, strategy.span.start, feature.span.end};
    ARENA_PUSH(parser->arena, &parser->table.like.options,
               (LikeOption){(LikeStrategy)strategy_index, (LikeFeature)feature_index, span});
    return true;
}

void syntax_mark_if_needed(Parser *parser, bool if_needed) {
    for (size_t i = 0; i < parser->statement.alterations.count; i++)
        parser->statement.alterations.items[i].if_needed = if_needed;
}

bool syntax_positive(Parser *parser, const char *text, Span span, int64_t *number) {
    if (int64_parse(bytes_of(text), number) && *number > 0) return true;
    error_fill(parser->err, ERR_SQL, "this must be a positive whole number that fits a BIGINT");
    return error_at(parser->err, span);
}

bool syntax_duration(Parser *parser, int64_t count, Identifier unit, int64_t *duration_ms) {
    static const char *const units[] = {"DAYS", "HOURS", "MINUTES"};
    static const int64_t units_ms[] = {86400000, 3600000, 60000};
    if (toupper((unsigned char)unit.text[strlen(unit.text) - 1]) != 'S')
        unit.text = arena_printf(parser->arena, "%sS", unit.text);
    int index = choose(parser, unit, units, COUNT_OF(units));
    if (index < 0) return false;
    if (__builtin_mul_overflow(count, units_ms[index], duration_ms)) *duration_ms = INT64_MAX;
    return true;
}

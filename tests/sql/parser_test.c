#include "support/test.h"

#include "base/random.h"
#include "sql/ast_query.h"
#include "sql/parser.h"

static Arena arena;
static Error err;

static bool try_parse(Bytes text, Statements *statements) {
    ScriptText *script = ARENA_NEW(&arena, ScriptText);
    // No terminator and no padding, so that the sanitizer sees a read past the end.
    char *exact = memcpy(memory_allocate(MAX(text.length, 1)), text.data, text.length);
    *script = (ScriptText){"job.sql", {exact, text.length}};
    *statements = (Statements){0};
    err = (Error){0};
    bool ok = sql_parse(script, &arena, statements, &err);
    script->text.data = arena_text(&arena, text);
    free(exact);
    return ok;
}

static Statements parse(const char *sql) {
    Statements statements;
    assert_ok(try_parse(bytes_of(sql), &statements), &err);
    return statements;
}

static Statement parse_one(const char *sql) {
    Statements statements = parse(sql);
    assert_int_equal(statements.count, 1);
    return statements.items[0];
}

static const char *text_of(Span span) {
    return arena_text(&arena, (Bytes){span.script->text.data + span.start, span.end - span.start});
}

static void append_tree(Buffer *out, const AstExpr *ast) {
    if (ast->arguments.count == 0) {
        buffer_append_text(out, ast->kind == AST_STRING ? ast->text : text_of(ast->span));
        return;
    }
    buffer_printf(out, "(%s%s", ast->kind == AST_FIELD ? "." : "", ast->text);
    for (size_t i = 0; i < ast->arguments.count; i++) {
        buffer_append_byte(out, ' ');
        append_tree(out, ast->arguments.items[i]);
    }
    buffer_append_byte(out, ')');
}

static void expressions_take_their_shape(void **state) {
    static const char *const cases[][2] = {
        {"a + b * c - d", "(- (+ a (* b c)) d)"},
        {"a || b + c", "(+ (|| a b) c)"},
        {"- a * -1", "(* (- a) -1)"},
        {"a OR b AND NOT c = d OR e", "(OR a (AND b (NOT (= c d))) e)"},
        {"a != b IS NOT NULL", "(IS NOT NULL (<> a b))"},
        {"a NOT BETWEEN 1 AND 2 AND b", "(AND (NOT (BETWEEN a 1 2)) b)"},
        {"a not /* x */ like 'b' escape '!'", "(NOT (LIKE a b !))"},
        {"a IS -- why\n NOT DISTINCT FROM b", "(IS NOT DISTINCT FROM a b)"},
        {"a IS NOT JSON ARRAY", "(NOT (IS JSON a ARRAY))"},
        {"a.select[1].map['k']", "(ITEM (.map (ITEM (.select a) 1)) k)"},
        {"CASE a WHEN 1 THEN b WHEN 2, 3 THEN c ELSE d END", "(CASE (= a 1) b (IN a 2 3) c d)"},
        {"TRIM(LEADING 'x' FROM a)", "(LTRIM a x)"},
        {"POSITION(a IN b FROM 2)", "(POSITION a b 2)"},
        {"FLOOR(a TO HOUR)", "(FLOOR a HOUR)"},
        {"JSON_OBJECT(KEY 'a' VALUE value, key : 1)", "(JSON_OBJECT NULL a value key 1)"},
        {"JSON_ARRAY(NULL NULL ON NULL)", "(JSON_ARRAY NULL NULL)"},
        {"a NOT IN ((SELECT 1))", "(NOT (= a))"},
        {"a IN ((SELECT 1), 2)", "(IN a (SELECT 1) 2)"},
        {"a <> ALL (SELECT 1)", "(NOT (= a))"},
        {"'it''s'", "it's"},
        {"'a\r\nb'", "a\nb"},
        {"U&'\\0041\\\\\\+01F600\\D83D\\DE00'", "A\\\xF0\x9F\x98\x80\xF0\x9F\x98\x80"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const AstQuery *query = parse_one(arena_printf(&arena, "SELECT %s", cases[i][0])).query;
        Buffer tree = {0};
        append_tree(&tree, query->select.items.items[0].value);
        assert_string_equal(buffer_text(&tree), cases[i][1]);
        buffer_deinit(&tree);
    }
}

static void most_keywords_are_names_too(void **state) {
    static const char *const words[] = {
        "array",     "bytes",
        "cast",      "catalog",
        "comment",   "constraint",
        "count",     "create",
        "cross",     "date",
        "day",       "default",
        "desc",      "error",
        "escape",    "exists",
        "filter",    "group",
        "if",        "insert",
        "interval",  "json",
        "key",       "left",
        "limit",     "map",
        "metadata",  "offset",
        "order",     "over",
        "partition", "position",
        "primary",   "row",
        "set",       "time",
        "timestamp", "unknown",
        "user",      "value",
        "view",      "watermark",
        "window",    "any",
        "asc",       "current",
        "fetch",     "first",
        "following", "full",
        "grouping",  "groups",
        "natural",   "nulls",
        "range",     "right",
        "rows",      "semi",
        "using",     "version",
        "selected",  "\xE7\x9C\x81\xE4\xBB\xBD",
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *w = words[i];
        Statements statements = parse(arena_printf(
            &arena,
            "CREATE TABLE t (%s INT, r ROW<%s INT>); SELECT %s, %s AS %s FROM %s WHERE %s < 1", w,
            w, w, w, w, w, w));
        assert_string_equal(statements.items[0].table->columns.items[0].field.name, w);
        assert_string_equal(statements.items[1].query->select.items.items[1].alias.text, w);
    }
}

static void types_parse_to_their_usual_spelling(void **state) {
    static const char *const cases[][2] = {
        {"integer", "INT"},
        {"DOUBLE PRECISION", "DOUBLE"},
        {"NUMERIC", "DECIMAL(10, 0)"},
        {"DEC(38, 38)", "DECIMAL(38, 38)"},
        {"VARCHAR", "STRING"},
        {"VARCHAR(2147483647)", "STRING"},
        {"CHAR", "CHAR(1)"},
        {"CHARACTER VARYING(7)", "VARCHAR(7)"},
        {"BINARY(16)", "BINARY(16)"},
        {"TIME", "TIME(0)"},
        {"TIMESTAMP WITHOUT TIME ZONE", "TIMESTAMP(6)"},
        {"TIMESTAMP(3) WITH LOCAL TIME ZONE", "TIMESTAMP_LTZ(3)"},
        {"INTERVAL DAY(3) TO SECOND(3)", "INTERVAL DAY TO SECOND"},
        {"INT NOT NULL ARRAY ARRAY", "ARRAY<ARRAY<INT NOT NULL>>"},
        {"MAP<STRING,ARRAY<INT>>", "MAP<STRING, ARRAY<INT>>"},
        {"ROW(a DATE 'day', `b``c` INT NOT NULL)", "ROW<`a` DATE, `b``c` INT NOT NULL>"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t side = 0; side < 2; side++) {
            Statement create =
                parse_one(arena_printf(&arena, "CREATE TABLE t (c %s)", cases[i][side]));
            assert_string_equal(type_sql(create.table->columns.items[0].field.type, &arena),
                                cases[i][1]);
        }
    }
}

static void settings_need_no_quotes(void **state) {
    static const char *const cases[][3] = {
        {"SET 'a.b' = 'it''s';", "a.b", "it's"},
        {"SET table.local-time-zone=Asia/Shanghai;", "table.local-time-zone", "Asia/Shanghai"},
        {"set a.b = 10 s -- seconds\r\n;", "a.b", "10 s"},
        {"SET a.dir=file:///tmp/x", "a.dir", "file:///tmp/x"},
        {"SET a='x;y'", "a", "x;y"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Property setting = parse_one(cases[i][0]).setting;
        assert_string_equal(setting.key, cases[i][1]);
        assert_string_equal(setting.value, cases[i][2]);
    }
    assert_null(parse_one("SET;").setting.key);
    assert_string_equal(parse_one("RESET pipeline.name").setting.key, "pipeline.name");
}

static void a_statement_set_is_one_statement(void **state) {
    static const char *const spellings[] = {
        "EXECUTE STATEMENT SET BEGIN INSERT INTO a SELECT 1; INSERT INTO b (x) VALUES (2); END;",
        "BEGIN STATEMENT SET; INSERT INTO a SELECT 1; INSERT INTO b (x) VALUES (2); END",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        Statement set = parse_one(spellings[i]);
        assert_int_equal(set.kind, STATEMENT_INSERT);
        assert_int_equal(set.inserts.count, 2);
        assert_string_equal(text_of(set.inserts.items[1].span), "INSERT INTO b (x) VALUES (2)");
    }
}

static void spans_leave_out_comments_and_semicolons(void **state) {
    Statements statements = parse(
        "\xEF\xBB\xBF-- caf\xE9\r\nUSE a;;\r\n/* ; */ SELECT 1 FROM t -- ;\r\n; EXPLAIN SELECT 2");
    assert_int_equal(statements.count, 3);
    assert_string_equal(text_of(statements.items[0].span), "USE a");
    assert_string_equal(text_of(statements.items[1].span), "SELECT 1 FROM t");
    assert_string_equal(text_of(statements.items[2].explained->span), "SELECT 2");
}

static void only_options_hints_are_kept(void **state) {
    Statement insert = parse_one("INSERT INTO t /*+ SHUFFLE_HASH('a'='1d'), OPTIONS('k'='v') */ "
                                 "SELECT /*+ BROADCAST(a, b) */*/* all */ FROM s");
    const Properties *hints = &insert.inserts.items[0].hints;
    assert_int_equal(hints->count, 1);
    assert_string_equal(properties_get(hints, "k"), "v");
}

static void damaged_scripts_parse_or_point_at_a_place(void **state) {
    static const char original[] =
        "SET a.b = 1 s; CREATE TEMPORARY TABLE IF NOT EXISTS c.d.t (a ROW<b ARRAY<DECIMAL(5, 2)>>,"
        " m INT METADATA FROM 'k' VIRTUAL, c AS -a.b[1], WATERMARK FOR c AS c - INTERVAL '1' DAY,"
        " PRIMARY KEY (a) NOT ENFORCED) PARTITIONED BY (bucket(2, a)) WITH ('k' = U&'\\0009')"
        " LIKE s (EXCLUDING ALL); EXECUTE STATEMENT SET BEGIN INSERT INTO t /*+ OPTIONS('a'='b') */"
        " PARTITION (p = 1) (a) WITH w (x) AS (VALUES (X'00')) SELECT t.*, CASE x WHEN 1 THEN"
        " JSON_VALUE(`a`, '$' DEFAULT 1.5e3 ON EMPTY) END FROM w LEFT JOIN UNNEST(x) WITH "
        "ORDINALITY"
        " AS u (v, n) ON TRUE WHERE x NOT IN (1, 2) UNION ALL SELECT 1; END; SHOW TABLES -- end";
    parse(original);

    Random random = {1};
    int refused = 0;
    for (int round = 0; round < 4000; round++) {
        char text[sizeof original];
        size_t length = sizeof original - 1;
        memcpy(text, original, length);
        size_t at = random_below(&random, length);
        size_t count = random_below(&random, MIN(length - at, 20)) + 1;
        switch (round % 4) {
        case 0: length = at; break;
        case 1: text[at] = (char)random_next(&random); break;
        case 2: memcpy(text + at, original + random_below(&random, length - count), count); break;
        default: length -= count; memmove(text + at, text + at + count, length - at);
        }

        Statements statements;
        if (!try_parse((Bytes){text, length}, &statements)) {
            assert_true(err.kind == ERR_SQL || err.kind == ERR_UNSUPPORTED);
            assert_contains(err.excerpt, "^");
            refused++;
        }
        arena_reset(&arena);
    }
    assert_in_range(refused, 2000, 3999);
}

static int release(void **state) {
    arena_deinit(&arena);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_take_their_shape),
        cmocka_unit_test(most_keywords_are_names_too),
        cmocka_unit_test(types_parse_to_their_usual_spelling),
        cmocka_unit_test(settings_need_no_quotes),
        cmocka_unit_test(a_statement_set_is_one_statement),
        cmocka_unit_test(spans_leave_out_comments_and_semicolons),
        cmocka_unit_test(only_options_hints_are_kept),
        cmocka_unit_test(damaged_scripts_parse_or_point_at_a_place),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}

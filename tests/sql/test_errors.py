"""Each error says what is wrong and points at it. In a case, « and » enclose the caret's place."""

import re

import pytest

from tests.sql.tables import CREATE_ORDERS, ORDERS

PRINT = "WITH ('connector' = 'print')"
SINK = f"CREATE TABLE s (a INT NOT NULL, b STRING, c AS a) {PRINT}; "

SYNTAX = {
    "«SELCT» 1": ["expected a statement", "Did you mean SELECT?"],
    "SELECT id FORM «orders»": ["expected ',', ';', FROM, WHERE, GROUP BY", "Did you mean FROM?"],
    "SELECT id FROM orders ORDER «id»": ["Did you mean ORDER BY?"],
    "SELECT RANK() OVER (PARTITION «id») FROM orders": ["Did you mean PARTITION BY?"],
    "SELECT SUM(id) OVER (ROWS 1«)» FROM orders": ["expected PRECEDING or FOLLOWING"],
    "SELECT 1 FROM orders a «LEFT JOIN» orders b WHERE TRUE": ["needs ON", "CROSS JOIN"],
    "SELECT id, «FROM» orders": ["expected an expression", "Remove the comma"],
    "SELECT id AS «end» FROM orders": ["expected a name", "reserved: write `end`"],
    "SELECT id BETWEEN 1 «OR» 2": ["expected AND"],
    "SELECT CAST(id AS«)»": ["expected a type"],
    "SELECT INTERVAL '1' «FROM» orders": ["expected a unit of time"],
    "SELECT ABS(1«»": ["expected ',' or ')', but the script ends"],
    "SELECT «'»abc": ["no closing quote"],
    "SELECT 1 «/*» note": ["no closing */"],
    'SELECT «"»id" FROM orders': ["a name as `name`"],
    "SELECT «5g» FROM orders": ["cannot start with a digit"],
    "SELECT «U&'\\00'»": ["wrong Unicode escape"],
    "SELECT «X'abc'»": ["pairs of hexadecimal digits"],
    "SELECT * FROM orders /*+ «OPTION»('a' = 'b') */": ["Did you mean OPTIONS?"],
    "SELECT «/*+ OPTIONS('a' = 'b') */» * FROM orders": ["goes after a table's name"],
    "CREATE TABLE t (a INT «b» INT)": ["expected ',', ')'"],
    "CREATE TABLE t (a «DATETIME»)": ["there is no type DATETIME", "Did you mean TIMESTAMP?"],
    "CREATE TABLE t (a «STRUCT»<b INT>)": ["Write ROW<"],
    "CREATE TABLE t (a «DECIMAL(39, 2)»)": ["precision must be from 1 to 38"],
    "CREATE TABLE t (a «ROW<b INT, b INT>»)": ['two fields named "b"'],
    "CREATE TABLE t (a INT PRIMARY KEY, «PRIMARY KEY» (a))": ["only one PRIMARY KEY"],
    "CREATE TABLE t LIKE orders (EXCLUDING «OPTION»)": ["expected CONSTRAINTS"],
    "BEGIN STATEMENT SET; «SELECT» 1; END": ["expected ';' or INSERT"],
    "CREATE TEMPORARY «FUNCTION» f AS 'a.B'": ["user-defined functions", "Java"],
    "«ADD» JAR 'a.jar'": ["JARs", "Java"],
}

NOT_YET = {
    "«WITH RECURSIVE» r AS (SELECT 1) TABLE r": "WITH RECURSIVE",
    "SELECT 1 FROM orders «ASOF JOIN» orders b ON TRUE": "ASOF JOIN",
    "SELECT 1 FROM orders «OUTER JOIN» orders b ON TRUE": "OUTER JOIN",
    "SELECT LISTAGG(kind «ORDER BY» id) FROM orders": "an aggregate with ORDER BY",
    "SELECT «LAG(id) IGNORE NULLS OVER ()» FROM orders": "LAG with IGNORE NULLS",
    "SELECT «LAST_VALUE(id RESPECT NULLS)» FROM orders": "LAST_VALUE with RESPECT NULLS",
    "SELECT SUM(id) OVER (ORDER BY id «GROUPS» 1 PRECEDING) FROM orders": "a frame of GROUPS",
    "SELECT SUM(id) OVER (ROWS CURRENT ROW «EXCLUDE» TIES) FROM orders": "a frame with EXCLUDE",
    "TABLE orders ORDER BY id FETCH FIRST «ROW WITH TIES»": "FETCH WITH TIES",
    "SELECT 1 FROM orders a LEFT JOIN orders b ON «EXISTS (SELECT a.id + b.id)»": "an outer join,",
    "SELECT «EXISTS (SELECT 1 FROM orders WHERE id = a.id GROUP BY CUBE (id))» FROM orders a": (
        "reads the query around it,"
    ),
    "SELECT «(SELECT id FROM orders WHERE id > r LIMIT 1)» FROM (SELECT RAND() r)": "run to run",
    "SELECT 1 FROM TABLE(«SKIP»(TABLE orders, DESCRIPTOR(ts)))": "the table function SKIP",
    "«MERGE WITH SCHEMA» EVOLUTION INTO orders USING s ON TRUE": "MERGE WITH SCHEMA EVOLUTION",
    f"CREATE TABLE s (a INT, m INT METADATA) {PRINT}; INSERT INTO «s» SELECT 1, 2": 'column "m"',
}

MEANING = {
    "SELECT «knd» FROM orders": ['no column "knd" in orders', 'Did you mean "kind"?'],
    "SELECT «ID» FROM orders": ['Did you mean "id"? Letter case counts.'],
    "SELECT «zzzzzz» FROM orders": ["The columns are id, kind, body"],
    "SELECT «orders».id FROM orders AS o": ['no table in FROM is named "orders"'],
    "SELECT «buyer.nam» FROM orders": ["nam", "name"],
    "SELECT «id» FROM orders, UNNEST(tags) AS u (id)": ['more than one column is named "id"'],
    "SELECT * FROM «order»": ["no table or view", "orders"],
    "SELECT «*»": ["* needs a FROM"],
    "SELECT «id.*» FROM orders": ["needs a table or a ROW, and this is INT"],
    "SELECT 1 FROM orders WHERE «id + 1»": ["must be BOOLEAN, and this is INT"],
    "SELECT 1 FROM orders, UNNEST(«id»)": ["an ARRAY or a MAP, and this is INT"],
    "SELECT 1 FROM orders o, UNNEST(tags) «o»": ['two tables in FROM are named "o"'],
    "SELECT 1 FROM orders AS o («a, b»)": ["2 names for 7 columns"],
    "VALUES (1, 2), «(3)»": ["this row has 1 value, and the first has 2"],
    "VALUES (1), (2), «(ARRAY[3])»": ["ARRAY<INT", "column 1 of VALUES"],
    "SELECT 1 UNION ALL «SELECT 1, 2»": ["has 2 columns, and the first has 1"],
    "SELECT id FROM orders UNION ALL SELECT «tags» FROM orders": ['column "id" of UNION ALL'],
    "WITH a AS (SELECT 1), «a» AS (SELECT 2) TABLE a": ['defines "a" twice'],
    "WITH unread AS (SELECT «x») SELECT 1": ['no column "x"'],
    "CREATE VIEW v AS SELECT 1; TABLE v; SELECT * FROM «v» /*+ OPTIONS('a' = 'b') */": [
        "needs a table, and v is a view"
    ],
    "CREATE VIEW a AS SELECT 1 x, 2 y; CREATE VIEW b AS TABLE a;"
    " CREATE OR REPLACE VIEW a AS SELECT 2 y, 1 x; TABLE «b»": ["have other columns now"],
    # Joins and subqueries
    "SELECT «id» FROM orders a, orders b": ['more than one column is named "id"', "table's name"],
    "SELECT 1 FROM orders, «orders»": ['two tables in FROM are named "orders"'],
    "SELECT 1 FROM orders a JOIN (SELECT 1 x) b USING («id»)": ['no column "id" in b'],
    "SELECT 1 FROM orders a JOIN orders b USING (id, «id»)": ['"id" is in the list twice'],
    "SELECT «b».id FROM orders a LEFT SEMI JOIN orders b ON TRUE": ["no table in FROM is named"],
    "SELECT 1 FROM orders a, (SELECT «a».id) b": ['no column "a"'],
    "SELECT 1 FROM orders a FULL JOIN LATERAL (SELECT «a.id») b ON TRUE": ["cannot read its left"],
    "SELECT («SELECT 1, 2»)": ["must give one column, and gives 2"],
    "SELECT «(1, 2, 3)» IN (SELECT 1, 2)": ["this is 3 values, and the subquery gives 2 columns"],
    "SELECT «1 IN (SELECT tags FROM orders)»": ["INT and ARRAY<STRING> have no common type"],
    "SELECT «(SELECT id FROM orders)»": ["more than one row"],
    "SELECT 1 EXCEPT «SELECT 1, 2»": ["this side of EXCEPT has 2 columns"],
    "SELECT 1 FROM orders FOR SYSTEM_TIME AS OF «5»": ["needs a constant timestamp"],
    "SELECT 1 FROM orders TIMESTAMP AS OF «'noon'»": ["needs a constant timestamp"],
    "SELECT 1 FROM orders VERSION AS OF «1.5»": ["needs a snapshot's id"],
    "WITH w AS (SELECT 1) SELECT 1 FROM «w» VERSION AS OF 1": ["AS OF needs a table"],
    # Aggregates and order
    "SELECT kind, «id» FROM orders GROUP BY kind": ['"id" is neither in GROUP BY nor in an agg'],
    "SELECT COUNT(*) FROM orders ORDER BY «id»": ['"id" is neither in GROUP BY'],
    "SELECT «*» FROM orders GROUP BY id": ['"kind" is neither in GROUP BY'],
    "SELECT (SELECT «id») FROM orders GROUP BY kind": ['"id" is neither in GROUP BY'],
    "SELECT SUM(«MAX(id)») FROM orders": ["MAX cannot stand inside an aggregate"],
    "SELECT 1 FROM orders WHERE «COUNT(*)» > 1": ["cannot stand in WHERE", "Test it in HAVING"],
    "SELECT 1 FROM orders a JOIN orders b ON «MAX(a.id)» = 1": ["cannot stand in ON"],
    "SELECT «COUNT(*)» FROM orders GROUP BY 1": ["COUNT cannot stand in GROUP BY"],
    "SELECT id FROM orders ORDER BY «2»": ["there is no column 2: the query gives 1"],
    "SELECT id AS x, kind AS x FROM orders ORDER BY «x»": ['more than one column is named "x"'],
    "SELECT GROUPING(«id») FROM orders GROUP BY kind": ["takes only terms of GROUP BY"],
    "SELECT «CONUT(*)» FROM orders": ["unknown function CONUT", "Did you mean COUNT?"],
    "SELECT «SUM(kind)» FROM orders": ["SUM cannot be applied to (STRING)"],
    "SELECT «UPPER(DISTINCT kind)» FROM orders": ["not an aggregate", "cannot have DISTINCT"],
    "SELECT DISTINCT kind FROM orders ORDER BY «id»": ["can use only what is selected"],
    "TABLE orders LIMIT «1.5»": ["must be whole"],
    "CREATE TABLE t (a INT, b AS «SUM(a)»)": ["SUM cannot stand here"],
    "CREATE TABLE t (a INT, b AS «(SELECT 1)»)": ["a subquery cannot stand here"],
    # Windows
    "SELECT «RANK()» FROM orders": ["RANK needs OVER"],
    "SELECT 1 FROM orders WHERE «RANK() OVER ()» = 1": ["Test it in QUALIFY"],
    "SELECT SUM(«RANK() OVER ()») OVER () FROM orders": ["cannot stand inside another"],
    "SELECT RANK() OVER «w» FROM orders": ['there is no window "w"'],
    "SELECT 1 FROM orders WINDOW v AS («w»), w AS ()": ['no window "w" before this one'],
    "SELECT 1 FROM orders WINDOW w AS (), «w» AS ()": ['WINDOW defines "w" twice'],
    "SELECT RANK() OVER («w» ORDER BY 1) FROM orders WINDOW w AS (ORDER BY id)": ["ORDER BY of"],
    "SELECT SUM(id) OVER («ROWS 1 FOLLOWING») FROM orders": ["ends before it starts"],
    "SELECT SUM(id) OVER (ROWS «-1» PRECEDING) FROM orders": ["constant and not negative"],
    "SELECT SUM(id) OVER («RANGE 1 PRECEDING») FROM orders": ["exactly one term in ORDER BY"],
    "SELECT SUM(id) OVER (ORDER BY kind RANGE «1» PRECEDING) FROM orders": ["RANGE over STRING"],
    # CREATE TABLE
    "CREATE TABLE t (a INT, «a» INT)": ['two columns named "a"'],
    "CREATE TABLE «t» (a AS 1)": ["at least one column"],
    "CREATE TABLE t (a INT, b AS a, c AS «b» + 1)": ['cannot use "b", which is computed'],
    "CREATE TABLE t (a INT, b AS a, PRIMARY KEY («b»))": ['"b" is computed'],
    "CREATE TABLE t (a INT, WATERMARK FOR «a» AS a)": ['"a" is INT', "TO_TIMESTAMP"],
    "CREATE TABLE t (a TIMESTAMP, WATERMARK FOR a AS «5»)": ["must be a timestamp"],
    "CREATE TABLE t (a INT) PARTITIONED BY (day(«b»))": ['no column "b"'],
    "CREATE TABLE t (a INT) PARTITIONED BY («bucket(a, a)»)": ["bucket(16, c)"],
    "CREATE TABLE t («id» INT) LIKE orders": ['already has a column "id" from orders'],
    "CREATE TABLE t WITH («'path'» = 'x') LIKE orders (INCLUDING ALL)": ["OVERWRITING OPTIONS"],
    "CREATE TABLE t («m» INT METADATA) LIKE orders; TABLE t": ["no metadata 'm'", "'file.name'"],
    # INSERT
    SINK + "INSERT INTO «s» SELECT id FROM orders": ["gives 1 column", "(id) for (a, b)"],
    SINK + "INSERT INTO s SELECT «tags», kind FROM orders": ['"a"', "ARRAY<STRING>"],
    SINK + "INSERT INTO «s» (b) SELECT 'x'": ['leaves out "a", which is NOT NULL'],
    SINK + "INSERT INTO s (a, «c») SELECT 1, 2": ["is a computed column"],
    SINK + "INSERT INTO s PARTITION (a = 1) («a») SELECT 1": ['names "a" twice'],
    "CREATE VIEW v AS SELECT 1; INSERT INTO «v» SELECT 1": ["is a view"],
}


def check_error(calve, marked, phrases):
    before, place, after = re.split("[«»]", marked)
    calve.write_jsonl("orders.jsonl", ORDERS)
    result = calve.run_sql(CREATE_ORDERS + before + place + after, code=1)
    assert result.stdout == ""
    for phrase in phrases:
        assert phrase in result.stderr

    assert f"job.sql:2:{len(before) + 1}\n" in result.stderr
    shown, carets = re.search(r"2 \| (.*)\n +\| ( *\^+)", result.stderr).groups()
    assert carets.count("^") == max(len(place), 1)
    assert shown[carets.index("^") :].startswith(place)


@pytest.mark.parametrize("sql", [*SYNTAX, *MEANING])
def test_a_mistake(calve, sql):
    check_error(calve, sql, (SYNTAX | MEANING)[sql])


@pytest.mark.parametrize("sql", NOT_YET)
def test_a_missing_feature_is_refused_by_name(calve, sql):
    check_error(calve, sql, [f"{NOT_YET[sql]} is not supported yet"])


def test_a_syntax_error_does_not_show_a_password(calve):
    sql = "CREATE TABLE t (a INT) WITH ('properties.sasl.password' = 'hunter2' 'b' = 'c')"
    stderr = calve.run_sql(sql, code=1).stderr
    assert "expected ',' or ')'" in stderr
    assert "hunter2" not in stderr


@pytest.mark.parametrize(
    ("encoding", "phrase"), [("utf-16", "saved as UTF-16"), ("latin-1", "not valid UTF-8")]
)
def test_another_encoding_is_named(calve, encoding, phrase):
    calve.write("job.sql", "SELECT 'café'".encode(encoding))
    assert phrase in calve.run("run", "job.sql", code=1).stderr


def test_a_keyword_is_not_suggested_in_place_of_itself(calve):
    error = calve.run("sql", "-e", "SELECT 1 FROM (SELECT 1) t LIMIT -1", code=1).stderr
    assert "syntax error" in error
    assert "Did you mean" not in error

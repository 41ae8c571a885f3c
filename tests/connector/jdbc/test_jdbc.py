"""The jdbc connector against a real PostgreSQL: types, scans, lookups and options."""

from urllib.parse import quote_plus

import pytest

from tests.connector.lookup.dimensions import Asker, bag, by_query, files
from tests.harness.postgres import PASSWORD, USER

# The type here, the type there, a literal there, and the value as calve prints it.
TYPES = [
    ("BOOLEAN", "boolean", "true", True),
    ("SMALLINT", "smallint", "-32768", -32768),
    ("BIGINT", "bigint", "9223372036854775807", 2**63 - 1),
    ("INT", "numeric(9, 2)", "7.00", 7),
    ("DECIMAL(20, 3)", "numeric(20, 3)", "-12345.678", -12345.678),
    ("FLOAT", "real", "0.1", 0.1),
    ("DOUBLE", "double precision", "1.0000000000000002e300", 1.0000000000000002e300),
    ("STRING", "text", '$q$it\'s "a" \\ {b}, 雪$q$', 'it\'s "a" \\ {b}, 雪'),
    ("STRING", "varchar(4)", "'NULL'", "NULL"),
    (
        "STRING",
        "uuid",
        "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'",
        "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    ),
    ("STRING", "jsonb", """'{"a": [1]}'""", '{"a": [1]}'),
    ("BYTES", "bytea", "'\\x00ff5c'", "AP9c"),
    ("DATE", "date", "'1969-12-31'", "1969-12-31"),
    ("TIME(3)", "time", "'23:59:58.125'", "23:59:58.125"),
    ("TIMESTAMP(6)", "timestamp", "'2024-05-01 08:00:00.000001'", "2024-05-01 08:00:00.000001"),
    ("TIMESTAMP_LTZ(0)", "timestamptz", "'1900-01-01 00:00:00+00'", "1900-01-01 00:00:00Z"),
    ("TIMESTAMP(0)", "timestamptz", "'2024-05-01 00:00:00+00'", "2024-05-01 05:30:00"),
    ("TIMESTAMP_LTZ(0)", "timestamp", "'2024-05-01 05:30:00'", "2024-05-01 00:00:00Z"),
    ("ARRAY<INT>", "integer[]", "'[0:1]={1,NULL}'::int[] || '{}'::int[]", [1, None]),
    (
        "ARRAY<STRING>",
        "text[]",
        """ARRAY['', 'NULL', NULL, 'a,"\\']""",
        ["", "NULL", None, 'a,"\\'],
    ),
    ("ARRAY<BYTES>", "bytea[]", "ARRAY['\\x01'::bytea]", ["AQ=="]),
    ("ARRAY<DOUBLE>", "float8[]", "'{}'", []),
]


def test_types_travel_both_ways_and_serve_as_keys(calve, database):
    there = ", ".join(f"c{i} {each[1]}" for i, each in enumerate(TYPES))
    here = "n INT, " + ", ".join(f"c{i} {each[0]}" for i, each in enumerate(TYPES))
    database.sql(
        f"CREATE TABLE a (n int, {there}); CREATE TABLE b (LIKE a); INSERT INTO a (n) VALUES (0);"
        f"INSERT INTO a VALUES (1, {', '.join(each[2] for each in TYPES)})"
    )
    on_all = " AND ".join(f"o.c{i} = b.c{i}" for i, each in enumerate(TYPES) if "<" not in each[0])
    results = by_query(
        calve.query(
            f"""{database.table("a", here)}{database.table("b", here)}
            SET 'table.local-time-zone' = 'UTC';
            INSERT INTO b SELECT * FROM a;
            SELECT 0 AS q, * FROM a ORDER BY n;
            SELECT 1 AS q, b.* FROM (SELECT *, PROCTIME() AS now FROM a) o
            JOIN b FOR SYSTEM_TIME AS OF o.now ON {on_all}""",
            env={"TZ": "Asia/Kolkata"},
        )
    )
    full = (1, *(each[3] for each in TYPES))
    assert results == {0: [(0, *[None] * len(TYPES)), full], 1: [full]}
    database.sql("UPDATE a SET c18 = c18[:]")
    assert database.sql("SELECT * FROM b ORDER BY n") == database.sql("SELECT * FROM a ORDER BY n")


def test_scans_prune_push_down_and_partition(calve, database):
    database.sql(
        "CREATE TABLE t AS SELECT n, n / 4.0 AS part, 'x' || n % 7 AS tag, "
        "to_timestamp(n) AS at FROM generate_series(0, 9999) n"
    )
    columns = "n INT, tag STRING, absent STRING"

    def parts(column, count, lower, upper):
        given = {"column": column, "num": count, "lower-bound": lower, "upper-bound": upper}
        options = ", ".join(f"'scan.partition.{key}' = '{value}'" for key, value in given.items())
        return f"t /*+ OPTIONS({options}, 'scan.fetch-size' = '100') */"

    sums = "COUNT(*) AS c, SUM(n) AS s FROM"
    results = by_query(
        calve.query(
            f"""{database.table("t", columns)}
            SELECT 0 AS q, COUNT(*) AS c FROM t;
            SELECT 1 AS q, {sums} {parts("n", 7, 10, 9000)}
            WHERE tag IN ('x1', 'x''2') AND n < 5000;
            SELECT 2 AS q, {sums} {parts("part", 50, 1, 3)};
            SELECT 3 AS q, {sums} {parts("at", 3, 5000, 100000)}""",
            "--parallelism",
            3,
        )
    )
    chosen = [[n for n in range(10, 5000) if n % 7 == 1], range(4, 13), range(5, 101)]
    assert results == {0: [(10000,)]} | {q + 1: [(len(n), sum(n))] for q, n in enumerate(chosen)}

    script = database.table("t", columns)
    plan = calve.run_sql(script + "EXPLAIN ANALYZE SELECT tag FROM t WHERE n = 5").stdout
    assert "t.n = ANY($1::integer[])" in plan and "(n, tag)  [1 row]" in plan
    never = "t /*+ OPTIONS('filter.handling.policy' = 'never') */"
    plan = calve.run_sql(f"{script} EXPLAIN ANALYZE SELECT tag FROM {never} WHERE n = 5").stdout
    assert "ANY(" not in plan and "(n, tag)  [10,000 rows]" in plan
    assert 'no column "absent"' in calve.run_sql(script + "SELECT * FROM t", code=1).stderr


def test_a_value_that_does_not_fit_is_rejected_with_its_row(calve, database, iceberg):
    database.sql(
        "CREATE TABLE t (n numeric, day date); INSERT INTO t VALUES "
        "(1, '2024-05-01'), (7.9, NULL), (3e9, NULL), (4, 'infinity'), (5, '0001-01-01 BC')"
    )
    calve.run_sql(
        f"""{database.table("t", "n INT, `day` DATE")} SET 'dead-letter.table' = 'db.rejected';
        CREATE TABLE db.t AS SELECT * FROM t""",
        code=3,
    )
    assert iceberg.column("db.t", "n") == [1]
    rejected = iceberg.rows("db.rejected")
    assert len(rejected) == 4
    assert any("t row 2" in str(row) and '"7.9", which is no INT' in str(row) for row in rejected)


def test_names_stay_names(calve, database):
    database.sql(
        'CREATE SCHEMA "My Shop"; CREATE TABLE "My Shop"."a;b" '
        '(userid int PRIMARY KEY, "Order" text, "x"" --" text)'
    )
    columns = 'userId INT PRIMARY KEY NOT ENFORCED, `Order` STRING, `x" --` STRING'
    table = database.table("t", columns, '"My Shop"."a;b"')
    rows = calve.query(f"{table} INSERT INTO t VALUES (1, 'a'');--', '$1'); SELECT * FROM t")
    assert bag(rows) == bag([(1, "a');--", "$1")])

    query = database.table("t", "n INT", "(SELECT 1 AS n) q") + "SELECT * FROM t"
    assert "names a table or a view" in calve.run_sql(query, code=1).stderr


def test_lookups_match_as_the_server_does(calve, database):
    known = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    database.sql(
        "CREATE TABLE d (kind char(4), id int, code uuid, name text);"
        f"INSERT INTO d VALUES ('a', 1, '{known}', 'one'),"
        "('a', 1, NULL, 'uno'), ('b', 2, NULL, 'two')"
    )
    texts = [known.upper(), "no uuid", "a\0", None]
    ids = [1, 2**40, 2, 1]
    calve.write_jsonl("o", [{"id": id, "s": s} for id, s in zip(ids, texts, strict=True)])
    join = "o.id, name FROM o LEFT JOIN d FOR SYSTEM_TIME AS OF o.now ON"
    results = by_query(
        calve.query(
            f"""{files("o", "id BIGINT, s STRING, now AS PROCTIME()")}
            {database.table("d", "kind STRING, id INT, code STRING, name STRING")}
            SELECT 0 AS q, {join} d.kind = 'a' AND o.id = d.id;
            SELECT 1 AS q, {join} o.s = d.code;
            SELECT 2 AS q, {join} o.id = d.id AND name LIKE 't%';
            SELECT 3 AS q, {join} o.s = d.name"""
        )
    )
    assert bag(results[0]) == bag([(1, "one"), (1, "uno")] * 2 + [(2**40, None), (2, None)])
    assert results[1] == [(1, "one"), (2**40, None), (2, None), (1, None)]
    assert results[2] == [(1, None), (2**40, None), (2, "two"), (1, None)]
    assert results[3] == [(id, None) for id in ids]


def test_addresses_match_and_unreadable_keys_find_nothing(calve, database):
    database.sql(
        "CREATE TABLE d (ip inet, day date); INSERT INTO d VALUES "
        "('10.0.0.1', '0001-01-01'), ('10.0.0.0/8', NULL), ('::ffff:1.2.3.4', NULL)"
    )
    hits = ["10.0.0.1", "10.0.0.1/32", "10.0.0.0/8", "::FFFF:102:304/128"]
    misses = ["", "-", "10.0.0.256", "10.0.0.1/", "10.0.0.1/33", "::1/08", "::1/+8", "1" * 99]
    days = [{"day": day} for day in ("0000-12-31", "0001-01-01")]
    calve.write_jsonl("o", [{"ip": ip} for ip in hits + misses] + days)
    join = "FROM o JOIN d FOR SYSTEM_TIME AS OF o.now ON"
    results = by_query(
        calve.query(
            f"""{files("o", "ip STRING, `day` DATE, now AS PROCTIME()")}
            {database.table("d", "ip STRING, `day` DATE")}
            SELECT 0 AS q, o.ip {join} o.ip = d.ip;
            SELECT 1 AS q, d.ip {join} o.`day` = d.`day`"""
        )
    )
    assert results == {0: [(ip,) for ip in hits], 1: [("10.0.0.1",)]}


def test_a_batch_of_keys_is_one_query(calve, database):
    database.sql(
        "CREATE SEQUENCE queries; CREATE TABLE t AS SELECT n AS id FROM generate_series(1, 900) n;"
        "CREATE VIEW d AS SELECT * FROM t WHERE (SELECT nextval('queries')) > 0"
    )
    calve.write_jsonl("o", ({"id": n % 1000} for n in range(2000)))
    rows = calve.query(
        f"""{files("o", "id INT, now AS PROCTIME()")}{database.table("d", "id INT")}
        SELECT COUNT(*) AS c FROM o JOIN d FOR SYSTEM_TIME AS OF o.now ON o.id = d.id"""
    )
    assert rows == [{"c": 1800}]
    assert database.sql("SELECT last_value FROM queries") == ["1"]


PARTIAL = ", 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache."


@pytest.mark.parametrize(
    ("options", "stale"),
    [
        ("", set()),
        (PARTIAL + "max-rows' = '100'", {1, 2, 3}),
        (PARTIAL + "max-rows' = '2'", {2, 3}),
        (PARTIAL + "max-rows' = '9', 'lookup.partial-cache.cache-missing-key' = 'false'", {1, 2}),
        (PARTIAL + "expire-after-write' = '1 ms'", set()),
        (PARTIAL + "expire-after-access' = '1 ms'", set()),
        (", 'lookup.cache.max-rows' = '100', 'lookup.cache.ttl' = '1 h'", {1, 2, 3}),
    ],
)
def test_the_cache_and_a_lost_connection(calve, database, options, stale):
    database.sql(
        "CREATE TABLE d (id bigint, name text); INSERT INTO d VALUES (1, 'old'), (2, 'old')"
    )
    asker = Asker(calve, "d", database.table("d", "id BIGINT, name STRING", options=options))
    assert asker.ask([1, 2, 3]) == bag([(1, "old"), (2, "old")])
    database.sql("INSERT INTO d VALUES (3, ''); UPDATE d SET name = 'new'")
    database.cut_connections()
    expected = [(id, "old" if id in stale else "new") for id in {1, 2, 3} - (stale & {3})]
    assert asker.ask([1, 2, 3]) == bag(expected)
    asker.process.stop()


def test_the_budget_bounds_the_cache(calve, database):
    database.sql(
        "CREATE TABLE d AS SELECT n::bigint AS id, 'old' || repeat('.', 100000) AS name "
        "FROM generate_series(1, 60) n"
    )
    options = PARTIAL + "max-rows' = '1000'"
    table = database.table("d", "id BIGINT, name STRING", options=options)
    asker = Asker(calve, "d", table, arguments=("--memory", "32MiB"))
    asker.ask(range(61))
    database.sql("UPDATE d SET name = 'new'")
    assert {(id, name[:3]) for id, name in asker.ask([1, 60])} == {(1, "new"), (60, "old")}
    asker.process.stop()


def test_a_password_in_the_url_stays_out_of_sight(calve, database):
    database.sql("CREATE TABLE d AS SELECT 1 AS id")
    calve.write_jsonl("o", [{"id": 1}])
    place = f"127.0.0.1:{database.server.port}/{database.name}"

    def run(url, code):
        insert = (
            "INSERT INTO db.t SELECT d.id FROM o JOIN d FOR SYSTEM_TIME AS OF now ON o.id = d.id;"
        )
        result = calve.run_sql(
            f"""{files("o", "id INT, now AS PROCTIME()")} CREATE TABLE IF NOT EXISTS db.t (id INT);
            CREATE TABLE d (id INT) WITH ('connector' = 'jdbc', 'table-name' = 'd',
                                          'url' = '{url}');
            SHOW CREATE TABLE d; EXPLAIN {insert} {insert} INSERT INTO d VALUES (2);
            INSERT INTO db.t SELECT * FROM d; EXPLAIN ANALYZE SELECT * FROM d""",
            code=code,
            env={"CALVE_LOG": "debug"},
        )
        stored = [path.read_bytes() for path in calve.warehouse.rglob("*") if path.is_file()]
        for text in (result.stdout.encode(), result.stderr.encode(), *stored):
            assert b"word%26" not in text and b"word&" not in text and b"hunter2" not in text
        return result.stderr

    run(f"jdbc:postgresql://{place}?user={USER}&password={quote_plus(PASSWORD)}", 0)
    assert "authentication" in run(f"jdbc:postgresql://{place}?user={USER}&password=hunter2", 1)
    assert "before the host" in run(f"jdbc:postgresql://{USER}:hunter2@{place}", 1)
    assert "and not mysql" in run(f"jdbc:mysql://{place}?password=a;hunter2", 1)
    assert "and not oracle" in run(f"jdbc:oracle:thin:scott/hunter2@{place}", 1)


def test_a_password_in_the_options_stays_out_of_sight(calve, database):
    database.sql("CREATE TABLE d AS SELECT 1 AS id")
    table = database.table("d", "id INT")
    hinted = f"d /*+ OPTIONS('password' = '{PASSWORD}') */"
    insert = f"INSERT INTO db.t SELECT * FROM {hinted};"
    for code, script in [
        (0, f"{table} CREATE TABLE db.t (id INT); SHOW CREATE TABLE d; EXPLAIN {insert} {insert}"),
        (0, f"{table} EXPLAIN ANALYZE SELECT * FROM {hinted}"),
        (1, f"{table} SELECT absent FROM {hinted}"),
        (1, table.replace("'table-name'", "'table-nam'") + "TABLE d"),
        (1, table.replace("'password'", "'pasword'") + "TABLE d"),
        (1, table.replace("'password' =", "'password'")),
    ]:
        result = calve.run_sql(script, code=code, env={"CALVE_LOG": "debug"})
        stored = [path.read_bytes() for path in calve.warehouse.rglob("*") if path.is_file()]
        for text in (result.stdout.encode(), result.stderr.encode(), *stored):
            assert b"word&" not in text, script


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ("n INT", ", 'lookup.cache' = 'PARTIAL'", "a PARTIAL cache needs"),
        ("n INT", ", 'scan.partition.num' = '2'", "a partitioned scan needs"),
        ("n INT", ", 'scan.fetchsize' = '2'", "scan.fetch-size"),
        ("n INT", ", 'driver' = 'com.mysql.cj.jdbc.Driver'", "org.postgresql.Driver"),
        ("m MAP<INT, INT>", "", "cannot carry"),
    ],
)
def test_wrong_options_are_refused(calve, database, columns, options, words):
    script = calve.write("job.sql", database.table("t", columns, options=options) + "TABLE t")
    assert words in calve.run("check", script, code=1).stderr

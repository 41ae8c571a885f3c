"""Row kinds through a plan: what is passed on is right, with state or without."""

import gzip
import json
import random
from collections import Counter

import pytest

from tests.harness.changes import (
    by_id,
    canal,
    change,
    create,
    delete,
    logged_by,
    printing,
    source_table,
    update,
)

COLUMNS = "id INT, a INT, b INT"
KEY = ", PRIMARY KEY (id) NOT ENFORCED"

# Each in SQL and in Python. The divisions fail for rows that their filter turns away.
FILTERS = [
    ("TRUE", lambda id, a, b: True),
    ("a > 2", lambda id, a, b: a is not None and a > 2),
    ("(a IS NULL OR b = 1)", lambda id, a, b: a is None or b == 1),
    ("MOD(id, 2) = 0", lambda id, a, b: id % 2 == 0),
    ("id < 30 AND b <> 0 AND 12 / b > 3", lambda id, a, b: id < 30 and b != 0 and 12 // b > 3),
]
VALUES = [
    ("a", lambda id, a, b: a),
    ("COALESCE(a, -1) + id", lambda id, a, b: (-1 if a is None else a) + id),
    ("12 / b", lambda id, a, b: 12 // b),
]


def random_log(chance, whole_rows):
    """Gives the events and the rows that they leave. Without whole rows, parts are replayed."""
    rows, events = {}, []
    for _ in range(3000):
        id = chance.randrange(40)
        old = rows.pop(id, None)
        if old and chance.random() < 0.1:
            id = chance.choice([free for free in range(41) if free not in rows])
        new = {"id": id, "a": chance.choice([None, *range(6)]), "b": chance.randrange(5)}
        if old and chance.random() < 0.3:
            events.append(change("d", old if whole_rows else {"id": old["id"], "b": None}))
        else:
            shown = old if whole_rows or (old and old["id"] != id) else None
            events.append(change("u" if old else chance.choice("cr"), shown, new))
            rows[id] = new
        if not whole_rows and chance.random() < 0.02:
            events += events[-chance.randint(1, 20) :]
    return events, [tuple(row.values()) for row in rows.values()]


def random_queries(chance, rows):
    for _ in range(6):
        (inner, first), (outer, second) = chance.choices(FILTERS, k=2)
        value, compute = chance.choice(VALUES)
        outer += " AND b > 0" if "/" in value else ""
        kept = [r for r in rows if first(*r) and second(*r) and ("/" not in value or r[2] > 0)]
        query = f"""SELECT id + 100 AS id, {value} AS v
            FROM (SELECT * FROM s WHERE {inner}) WHERE {outer}"""
        yield query, sorted((row[0] + 100, compute(*row)) for row in kept)


def play(lines, keyed):
    """The rows that printed changes leave."""
    upserted, counted = {}, Counter()
    for line in lines:
        row = tuple(json.loads(line[2:]))
        counted[row] += 1 if line[0] == "+" else -1
        assert keyed or counted[row] >= 0
        upserted[row[0]] = row if line[0] == "+" else None
    return sorted(filter(None, upserted.values()) if keyed else counted.elements())


@pytest.mark.parametrize("keyed", [True, False], ids=["upserts", "retractions"])
@pytest.mark.parametrize("seed", range(3))
def test_filters_and_projections_agree_with_a_dictionary(calve, iceberg, seed, keyed):
    chance = random.Random(seed)
    events, rows = random_log(chance, whole_rows=not keyed)
    calve.write_jsonl("in.jsonl", events if keyed else [logged_by("mysql", e) for e in events])
    queries = list(random_queries(chance, rows))
    script = source_table("id INT, a INT, b INT NOT NULL" + (KEY if keyed else ""))
    for n, (query, _) in enumerate(queries):
        script += f"""
            CREATE VIEW v{n} AS {query};
            SELECT {n} AS n, * FROM v{n};
            CREATE TABLE p{n} (id INT, v INT)
                WITH ('connector' = 'print', 'print-identifier' = '{n}');
            INSERT INTO p{n} SELECT * FROM v{n};
            CREATE TABLE db.t{n} (id BIGINT, v INT{KEY});
            INSERT INTO db.t{n} SELECT * FROM v{n};"""
    lines = calve.run_sql(script, "--output", "jsonl", "--parallelism", 3).stdout.splitlines()

    final = [json.loads(line) for line in lines if line[0] == "{"]
    for n, (query, expected) in enumerate(queries):
        assert sorted((row["id"], row["v"]) for row in final if row["n"] == n) == expected, query
        assert play([line[3:] for line in lines if line[0] == str(n)], keyed) == expected, query
        assert by_id(iceberg.rows(f"db.t{n}")) == expected, query


def test_final_rows_keep_copies_and_can_be_joined(calve):
    one = {"id": 1, "a": 5}
    calve.write_jsonl("in.jsonl", [create(**one)] * 3 + [delete(**one), create(id=2), delete(id=2)])
    query = "SELECT x.id, COUNT(*) AS n FROM s x JOIN s y ON x.a = y.a GROUP BY x.id;"
    assert calve.query(source_table(COLUMNS) + query) == [{"id": 1, "n": 4}]


def test_a_retraction_of_nothing_asks_for_the_key(calve):
    calve.write_jsonl("in.jsonl", [create(id=1, a=5), delete(id=1)])
    result = calve.run_sql(source_table(COLUMNS) + "SELECT * FROM s;", code=1)
    assert "declare its PRIMARY KEY" in result.stderr


MOVES = [
    create(id=1, a=1, tags=["x", "y"]),
    create(id=2, a=1, tags=["x"]),
    change("u", {"id": 1, "a": 1, "tags": ["x", "y"]}, {"id": 1, "a": 2, "tags": ["y", "z"]}),
    delete(id=2, a=1, tags=["x"]),
]
TAGGED = source_table("id INT, a INT, tags ARRAY<STRING>, f STRING METADATA FROM 'file.name'" + KEY)


def landing(key, query):
    table = f"CREATE TABLE db.t (id INT, x STRING, PRIMARY KEY ({key}) NOT ENFORCED);"
    return f"{TAGGED}{table} INSERT INTO db.t {query};"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT id, CAST(a AS STRING) FROM s", [(1, "2")]),
        ("SELECT id, tag FROM s CROSS JOIN UNNEST(tags) AS u (tag)", [(1, "y"), (1, "z")]),
        (
            "SELECT id, 'low' FROM s WHERE a < 2 UNION ALL SELECT id, 'high' FROM s WHERE a >= 2",
            [(1, "high")],
        ),
    ],
)
def test_a_wider_key_follows_the_old_rows(calve, query, expected):
    calve.write_jsonl("in.jsonl", MOVES)
    rows = calve.query(landing("id, x", query) + "SELECT * FROM db.t;")
    assert sorted(tuple(row.values()) for row in rows) == expected


@pytest.mark.parametrize(
    ("key", "query", "expected"),
    [
        ("x", "SELECT id, CAST(a AS STRING) FROM s", [(1, "2")]),
        ("id", "SELECT id * 0, CAST(a AS STRING) FROM s", [(0, "2")]),
        ("id, x", "SELECT id, f FROM s", [(1, "in.jsonl")]),
        ("id, x", "SELECT id, CAST(a AS STRING) FROM s WHERE f > 'a'", [(1, "2")]),
        (
            "id",
            "SELECT id, 'a' FROM s WHERE a = 2 UNION ALL SELECT id, 'b' FROM s WHERE a = 1",
            [(1, "a")],
        ),
    ],
)
def test_state_makes_any_other_key_right(calve, key, query, expected):
    calve.write_jsonl("in.jsonl", MOVES)
    assert (
        "Normalize by id"
        in calve.run_sql(
            landing(key, query).replace("INSERT", "EXPLAIN INSERT") + "DROP TABLE db.t;"
        ).stdout
    )
    rows = calve.query(landing(key, query) + "SELECT * FROM db.t;")
    assert [tuple(row.values()) for row in rows] == expected


def from_postgres(*events):
    return [logged_by("postgresql", event) for event in events]


ROW = {"id": 1, "a": 5, "tags": ["x"]}
KEY_ONLY = {
    "absent": [create(**ROW), delete(id=1)],
    "nulls": [create(**ROW), delete(id=1, a=None, tags=None)],
    "update": [create(**ROW), change("u", {"id": 1}, ROW | {"a": 0, "tags": []})],
    "zeros": from_postgres(create(**ROW), delete(id=1, a=0, tags=[])),
    "defaults": from_postgres(create(**ROW), delete(id=1, a=1, tags=["new"])),
    "canal": [canal("INSERT", [ROW]), canal("DELETE", [{"id": 1}])],
}


@pytest.mark.parametrize("log", KEY_ONLY)
@pytest.mark.parametrize(
    ("source_key", "key", "query"),
    [
        ("", "id", "SELECT id, '' FROM (SELECT id, a + 1 AS b FROM s) WHERE b > 3"),
        (KEY, "id, x", "SELECT id, COALESCE(CAST(a AS STRING), '') FROM s"),
        (KEY, "id, x", "SELECT id, tag FROM s CROSS JOIN UNNEST(tags) AS u (tag)"),
    ],
    ids=["filter", "wider key", "unnest"],
)
def test_an_old_row_that_may_hold_only_its_key_is_never_lost(calve, log, source_key, key, query):
    calve.write_jsonl("in.jsonl", KEY_ONLY[log])
    format = "canal-json" if log == "canal" else "debezium-json"
    columns = "id INT, a INT, tags ARRAY<STRING>" + source_key
    script = source_table(columns, format, {"ignore-parse-errors": "true"})
    script += f"""CREATE TABLE db.t (id INT, x STRING, PRIMARY KEY ({key}) NOT ENFORCED);
        INSERT INTO db.t {query};"""
    assert "line 2: the old row may hold only its key" in calve.run_sql(script, code=1).stderr


@pytest.mark.parametrize("log", [log for log in KEY_ONLY if log != "canal"])
def test_state_stands_in_for_old_rows_on_request(calve, log):
    calve.write_jsonl("in.jsonl", [create(id=2, a=1, tags=["y"]), *KEY_ONLY[log]])
    script = "SET 'table.exec.source.cdc-events-duplicate' = 'true';"
    script += landing("id, x", "SELECT id, tag FROM s CROSS JOIN UNNEST(tags) AS u (tag)")
    assert calve.query(script + "SELECT * FROM db.t;") == [{"id": 2, "x": "y"}]


def test_old_rows_are_trusted_on_request_or_where_nothing_depends_on_them(calve):
    calve.write_jsonl("in.jsonl", from_postgres(create(id=1, a=0), delete(id=1, a=0)))
    whole = source_table(COLUMNS, options={"whole-old-rows": "true"})
    for table, where in [(whole, " WHERE a = 0"), (source_table(COLUMNS), "")]:
        result = calve.run_sql(table + printing("id INT", "SELECT id FROM s" + where), "--fresh")
        assert result.stdout == "+I[1]\n-D[1]\n"
    assert calve.query(source_table(COLUMNS) + "SELECT * FROM s WHERE a = 0;") == []


def test_the_zeros_in_a_delete_from_postgres_are_no_version(calve):
    events = from_postgres(create(id=1, a=5), create(id=2, a=5), delete(id=1, a=0))
    calve.write_jsonl("in.jsonl", events)
    script = f"""CREATE TABLE db.t ({COLUMNS}{KEY}) WITH ('write.upsert.version-column' = 'a');
        INSERT INTO db.t SELECT * FROM s; SELECT id FROM db.t;"""
    assert calve.query(source_table(COLUMNS + KEY) + script) == [{"id": 2}]


TWO_INSERTS = """INSERT INTO db.t SELECT id, '' FROM s WHERE a < 2;
    INSERT INTO db.t SELECT id, '' FROM s WHERE a > 2;"""


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (
            landing("id", "VALUES (1, '')") + f"EXECUTE STATEMENT SET BEGIN {TWO_INSERTS} END;",
            "two INSERTs",
        ),
        (
            TAGGED + "CREATE TABLE db.t (id INT); INSERT INTO db.t SELECT id FROM s;",
            "only takes inserts",
        ),
        (
            landing("id", "/*+ OPTIONS('upsert-enabled' = 'false') */ SELECT id, '' FROM s"),
            "only takes inserts",
        ),
        (
            "SET 'table.exec.source.cdc-events-duplicate' = 'true';"
            + source_table(COLUMNS)
            + "SELECT * FROM s;",
            "needs a PRIMARY KEY",
        ),
    ],
    ids=range(4),
)
def test_what_cannot_be_right_is_refused_before_data_moves(calve, iceberg, script, words):
    calve.write_jsonl("in.jsonl", MOVES)
    assert words in calve.run_sql(script, code=1).stderr
    assert not iceberg.exists("db.t")


def test_a_batch_appends_the_final_rows(calve):
    calve.write_jsonl("in.jsonl", MOVES)
    script = """CREATE TABLE db.t AS SELECT id, a FROM s; SET 'execution.runtime-mode' = 'batch';
        INSERT INTO db.t SELECT id, a + 1 FROM s; SELECT * FROM db.t ORDER BY a;"""
    assert calve.query(TAGGED + script) == [{"id": 1, "a": 2}, {"id": 1, "a": 3}]


def test_choosing_one_table_of_a_topic_ignores_the_keys_of_the_others(calve):
    events = [create(id=1, a=1), change("c", after={"id": 1, "a": 2}, table="other")]
    calve.write_jsonl("in.jsonl", events)
    table = source_table("id INT, a INT, t STRING METADATA FROM 'source.table'" + KEY)
    query = "SELECT id, a FROM s WHERE a < 2 AND t = 't'"
    result = calve.run_sql(f"{table}{query};" + printing("id INT, a INT", query), "--output", "csv")
    assert result.stdout == "id,a\n1,1\n+I[1, 1]\n"


def test_dropping_null_rows_lets_deletes_through(calve):
    calve.write_jsonl("in.jsonl", [create(id=1, a=1), create(id=2), delete(id=1)])
    script = "SET 'table.exec.sink.not-null-enforcer' = 'DROP';" + source_table(COLUMNS + KEY)
    result = calve.run_sql(script + printing("id INT, a INT NOT NULL", "SELECT id, a FROM s"))
    assert result.stdout == "+I[1, 1]\n-D[1, null]\n"


WATCHED = source_table("id INT, op INT" + KEY, path="in").replace(
    "'path'", "'source.monitor-interval' = '50 ms', 'path'"
)


def test_an_endless_query_prints_its_changes(calve):
    calve.write_jsonl("in/1.jsonl", [create(id=1, op=1), update(id=1, op=2), update(id=1, op=0)])
    job = calve.start_sql(WATCHED + "SELECT * FROM s WHERE op > 0;", "--output", "jsonl")
    job.wait_until(lambda: job.stdout.count("\n") == 3, "three changes")
    changes = [(row["_op"], row["op"]) for row in job.stop().rows]
    assert changes == [("+I", 1), ("+U", 2), ("-D", 0)]


def test_explain_shows_what_rows_mean(calve):
    def explained(key, query):
        script = landing(key, query).replace("INSERT", "EXPLAIN INSERT")
        return calve.run_sql(script + "DROP TABLE db.t;").stdout

    upserts = explained("id", "SELECT id, '' FROM s WHERE a > 1")
    assert "[upserts by id]" in upserts
    assert "Filter a > 1 [upserts, deleting what fails]" in upserts
    assert "[retractions by id, x]" in explained("id, x", "SELECT id, CAST(a AS STRING) FROM s")


@pytest.mark.parametrize("format", ["debezium-json", "json"])
def test_compressed_files_apply_in_name_order(calve, format):
    """Workers would else take on a later file while an earlier one is being decompressed."""
    wrap = update if format == "debezium-json" else dict
    for number, count in enumerate([40_000, 10]):
        rows = [wrap(id=i % 10, a=number, padding="x" * 100) for i in range(count)]
        text = "".join(json.dumps(row) + "\n" for row in rows)
        calve.write(f"in/{number}.jsonl.gz", gzip.compress(text.encode(), 1))
    script = source_table(COLUMNS + (KEY if wrap is update else ""), format, path="in")
    script += f"CREATE TABLE db.t ({COLUMNS}{KEY}); INSERT INTO db.t SELECT * FROM s;"
    rows = calve.query(script + "SELECT SUM(a) AS n FROM db.t;", "--parallelism", 4)
    assert rows == [{"n": 10}]

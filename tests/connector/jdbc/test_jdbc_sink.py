"""Writing to a real PostgreSQL, and the rows that it refuses."""

import json
import random

import pytest

from tests.connector.lookup.dimensions import files
from tests.harness.postgres import Relay

DEAD_LETTER = "SET 'dead-letter.table' = 'db.rejected';"


def test_random_changes_are_upserted_and_a_second_run_carries_on(calve, database):
    database.sql("CREATE TABLE t (a int, b text, v int, PRIMARY KEY (b, a))")
    columns = "v INT, a INT, b STRING, PRIMARY KEY (a, b) NOT ENFORCED"
    script = f"""{files("c", columns, format="debezium-json")}
        {database.table("t", columns, options=", 'sink.buffer-flush.max-rows' = '7'")}
        INSERT INTO t SELECT * FROM c"""
    generator, live, log = random.Random(3), {}, []
    for _ in range(2):
        for value in range(300):
            key = generator.randrange(8), generator.choice("xy")
            before = live.pop(key, None)
            after = {"a": key[0], "b": key[1], "v": value}
            if before and generator.random() < 0.3:
                log.append({"before": before, "op": "d"})
            else:
                log.append({"before": before, "after": after, "op": "u" if before else "c"})
                live[key] = after
        calve.write_jsonl("c", log)
        calve.run_sql(script)
        expected = ["|".join(map(str, row.values())) for row in live.values()]
        assert sorted(database.sql("TABLE t")) == sorted(expected)


def test_an_aggregate_needs_a_key_and_appends_carry_on(calve, database):
    database.sql("CREATE TABLE log (id int); CREATE TABLE sums (id int PRIMARY KEY, c bigint)")
    prelude = files("o", "id INT") + database.table("log", "id INT")
    count = "INSERT INTO sums SELECT id, COUNT(*) FROM o WHERE id IS NOT NULL GROUP BY id;"
    unkeyed = prelude + database.table("sums", "id INT, c BIGINT") + count
    assert "only takes inserts" in calve.run_sql(unkeyed, code=1).stderr

    keyed = prelude + database.table("sums", "id INT PRIMARY KEY NOT ENFORCED, c BIGINT") + count
    for length in (3, 5):
        calve.write_jsonl("o", ({"id": n % 2} for n in range(length)))
        calve.run_sql(keyed + "INSERT INTO log SELECT id FROM o")
    assert database.sql("TABLE sums ORDER BY id") == ["0|3", "1|2"]
    assert database.sql("SELECT count(*) FROM log") == ["5"]


def test_the_sink_reconnects_and_else_loses_nothing(calve, database):
    database.sql("CREATE TABLE t (id int PRIMARY KEY)")
    with Relay(database.server.port) as relay:
        options = ", 'sink.max-retries' = '1'"
        table = database.table("t", "id INT PRIMARY KEY NOT ENFORCED", None, options, relay.port)
        script = f"{files('o', 'id INT')}{table} INSERT INTO t SELECT id FROM o"
        calve.write_jsonl("o", [{"id": 1}, {"id": 2}])
        relay.trigger, relay.count = b"INSERT INTO", 2
        assert "cannot reach" in calve.run_sql(script, code=1).stderr
        relay.count = 1
        assert "trying again" in calve.run_sql(script).stderr
        assert database.sql("TABLE t ORDER BY id") == ["1", "2"]
        relay.deliver()


@pytest.mark.parametrize(
    ("remote", "value", "words"),
    [
        ("s varchar(2) PRIMARY KEY", "abc", "too long"),
        ("s int PRIMARY KEY", "7.9", "invalid input syntax"),
        ("s text PRIMARY KEY", "a\0b", "NUL character"),
        ("s code PRIMARY KEY", "abc", "too long"),
        ("s text", "a", "needs a primary key"),
    ],
)
def test_the_sink_stores_no_other_value(calve, database, remote, value, words):
    database.sql(
        f"CREATE DOMAIN short AS varchar(2); CREATE DOMAIN code AS short;CREATE TABLE t ({remote})"
    )
    calve.write("o", json.dumps({"s": value}) + "\n")
    table = database.table("t", "s STRING PRIMARY KEY NOT ENFORCED")
    script = f"{files('o', 's STRING')}{table} INSERT INTO t SELECT s FROM o"
    assert words in calve.run_sql(script, code=1).stderr
    assert database.sql("TABLE t") == []


def test_refused_rows_stop_the_job_or_are_kept(calve, database, iceberg):
    database.sql(
        "CREATE TABLE t (id smallint UNIQUE DEFERRABLE INITIALLY DEFERRED, "
        "s varchar(4) NOT NULL CHECK (s <> 'no'), whole int)"
    )
    good = [{"id": n, "s": "ok", "whole": n * 1e5} for n in range(300)]
    flaws = {
        "too long": {"s": "too long"},
        "check constraint": {"s": "no"},
        "not-null": {"s": None},
        "NUL character": {"s": "a\0"},
        "out of range": {"id": 40000},
        "duplicate key": {"id": 0},
        "invalid input syntax": {"whole": 7.5},
    }
    bad = [{"id": -1, "s": "ok", "whole": 1.0} | flaw for flaw in flaws.values()]
    calve.write_jsonl("o", good[:100] + bad[:4] + good[100:] + bad[4:])
    columns = "id INT, s STRING, whole DOUBLE"
    script = f"{files('o', columns)}{database.table('t', columns)} INSERT INTO t SELECT * FROM o"

    error = calve.run_sql(script, code=1).stderr
    assert '{"id":-1,"s":"too long"' in error and "dead-letter.table" in error
    assert database.sql("SELECT count(*) FROM t") == ["100"]

    database.sql("TRUNCATE t")
    assert "300 rows" in calve.run_sql(DEAD_LETTER + script, code=3).stderr
    calve.run_sql(DEAD_LETTER + script)
    assert database.sql("TABLE t ORDER BY id") == [f"{n}|ok|{n * 10**5}" for n in range(300)]
    kept = iceberg.rows("db.rejected")
    assert [json.loads(row["raw"]) for row in kept] == bad
    assert all(words in row["reason"] for words, row in zip(flaws, kept, strict=True))


@pytest.mark.parametrize("flush_rows", [1, 0])
def test_changes_act_as_if_sent_one_by_one(calve, database, iceberg, flush_rows):
    database.sql(
        "CREATE TABLE t (id int PRIMARY KEY, mail varchar(2) UNIQUE);"
        "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (5, 'e');"
        "CREATE TABLE child (id int REFERENCES t); INSERT INTO child VALUES (5)"
    )
    changes = [
        *[(1, "a", "x"), (2, "b", "a"), (1, "x", "b")],  # A swap, which only works in order.
        *[(3, None, "c"), (3, "c", "long")],
        *[(4, None, "d"), (4, "d", None), (4, None, "long")],
        (5, "e", None),
    ]
    calve.write_jsonl(
        "c",
        (
            {
                "before": old and {"id": id, "mail": old},
                "after": new and {"id": id, "mail": new},
                "op": "u" if old and new else "c" if new else "d",
            }
            for id, old, new in changes
        ),
    )
    columns = "id INT PRIMARY KEY NOT ENFORCED, mail STRING"
    options = f", 'sink.buffer-flush.max-rows' = '{flush_rows}'"
    calve.run_sql(
        f"""{DEAD_LETTER}{files("c", columns, format="debezium-json")}
        {database.table("t", columns, options=options)} INSERT INTO t SELECT * FROM c""",
        code=3,
    )
    assert database.sql("TABLE t ORDER BY id") == ["1|b", "2|a", "3|c", "5|e"]
    kept = iceberg.rows("db.rejected")
    assert [json.loads(row["raw"])["id"] for row in kept] == [3, 4, 5]
    assert kept[2]["reason"].startswith("deleting it")


def test_lookups_and_writes_outlast_a_restart_of_the_server(calve, database):
    database.sql("CREATE TABLE d AS SELECT 1 AS id, 'one' AS name; CREATE TABLE t (name text)")
    calve.write_jsonl("o/1", [{"id": 1}])
    patient = ", 'lookup.max-retries' = '30', 'sink.max-retries' = '30'"
    process = calve.start_sql(
        files("o", "id INT, now AS PROCTIME()", options=", 'source.monitor-interval' = '10 ms'")
        + database.table("d", "id INT, name STRING", options=patient)
        + database.table("t", "name STRING", options=patient)
        + "INSERT INTO t SELECT name FROM o JOIN d FOR SYSTEM_TIME AS OF now ON o.id = d.id"
    )
    process.wait_until(lambda: database.sql("TABLE t") == ["one"])
    database.server.stop()
    try:
        calve.write_jsonl("o/2", [{"id": 1}] * 2)
        process.wait_until(lambda: "Connection refused" in process.stderr)
    finally:
        database.server.start()
    process.wait_until(lambda: database.sql("TABLE t") == ["one"] * 3)
    assert "restarts" not in process.stop().stderr

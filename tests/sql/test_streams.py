"""How a stream is planned and delivered: its state, its sinks, and what is refused."""

import random
import re
import time

import pytest

from tests.harness.changes import (
    PLACEHOLDER,
    change,
    create,
    delete,
    logged_by,
    source_table,
    update,
)
from tests.harness.queries import ask
from tests.harness.streams import LEAVE_OPEN, NO_CACHE, Changes, printing

KEY = ", PRIMARY KEY (id) NOT ENFORCED"
EVENTS = source_table("id INT, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", "json", name="e")
KEYED = source_table("id INT, n INT, s STRING" + KEY, name="u", path="u.jsonl")
UNKEYED = source_table("id INT, n INT", name="r", path="r.jsonl")
TARGET = f"CREATE TABLE IF NOT EXISTS db.t (id INT, n BIGINT{KEY});"
SUMS = "SELECT id, SUM(n) FROM e GROUP BY id"
BY_MINUTE = """SELECT id, SUM(n) AS n
    FROM TABLE(TUMBLE(TABLE e, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
    GROUP BY id, window_start, window_end"""


def event(id, n, minute=0):
    return {"id": id, "n": n, "ts": f"2024-05-01 10:{minute:02}:00"}


def table(calve, name="db.t"):
    return sorted(ask(calve, f"SELECT * FROM {name}"))


def explain(calve, query, before=""):
    script = f"{EVENTS}{KEYED}{UNKEYED}{TARGET}{before} EXPLAIN INSERT INTO db.t {query};"
    return calve.run_sql(script).stdout


def folded(calve, tables, query, width, *arguments):
    changes = Changes()
    changes.add(calve.run_sql(tables + "".join(printing("q", query, width)), *arguments).stdout)
    return sorted(map(tuple, changes.rows("q")))


@pytest.mark.parametrize("at_once", [False, True])
def test_an_order_outlives_its_note(calve, at_once):
    script = source_table("id INT" + KEY, name="orders", path="orders.jsonl")
    script += source_table("id INT, note STRING" + KEY, name="notes", path="notes.jsonl")
    script += f"""CREATE TABLE IF NOT EXISTS db.t (id INT, note STRING{KEY});
        INSERT INTO db.t SELECT o.id, n.note FROM orders o LEFT JOIN notes n ON o.id = n.id;"""
    calve.write_jsonl("orders.jsonl", [create(id=1)])
    notes = [create(id=1, note="x"), update(id=1, note="y"), delete(id=1)]
    for count, note in list(enumerate([None, "x", "y", None]))[3 * at_once :]:
        calve.write_jsonl("notes.jsonl", notes[:count])
        calve.run_sql(script, "--parallelism", 3)
        assert table(calve) == [(1, note)]


@pytest.mark.parametrize("cache", [(), NO_CACHE], ids=["cache", "no cache"])
def test_a_key_shows_the_last_of_its_live_rows(calve, cache):
    rng = random.Random(7)
    script = f"""SET 'table.exec.sink.upsert-materialize' = 'FORCE'; {UNKEYED}{TARGET}
        INSERT INTO db.t SELECT * FROM r;"""
    events, live = [], []
    for adding in [0.9, 0.6, 0.5, 0.4, 0.3, 0.6, 0.1]:
        for _ in range(300):
            if live and rng.random() > adding:
                row = rng.choice([live[-1], rng.choice(live)])
                live.remove(row)
                events.append(logged_by("mysql", change("d", row)))
            else:
                live.append({"id": rng.randrange(12), "n": rng.randrange(15)})
                events.append(create(**live[-1]))
        calve.write_jsonl("r.jsonl", events)
        calve.run_sql(script, *cache)
        assert dict(table(calve)) == {row["id"]: row["n"] for row in live}


def test_a_retraction_reaches_a_row_from_before_the_job(calve):
    calve.write_jsonl("r.jsonl", [logged_by("mysql", delete(id=11, n=1))])
    script = f"{UNKEYED}{TARGET} INSERT INTO db.t VALUES (1, 1), (2, 2);"
    calve.run_sql(script + "INSERT INTO db.t SELECT MOD(id, 10), n FROM r;")
    assert table(calve) == [(2, 2)]


@pytest.mark.parametrize(
    ("query", "setting", "is_materialized"),
    [
        (SUMS, "AUTO", False),
        (f"{SUMS} HAVING SUM(n) > 1", "AUTO", False),
        (f"{SUMS} HAVING SUM(n) > 1", "FORCE", True),
        ("SELECT id, COUNT(*) FROM e GROUP BY id, n", "AUTO", True),
        ("SELECT id, COUNT(*) FROM e GROUP BY id, n", "NONE", False),
        ("SELECT CAST(CAST(id AS TINYINT) AS INT), SUM(n) FROM e GROUP BY id", "AUTO", True),
        ("SELECT SUM(n), id FROM e GROUP BY id", "AUTO", True),
        (BY_MINUTE, "AUTO", False),
    ],
)
def test_only_a_key_that_rows_may_share_is_materialized(calve, query, setting, is_materialized):
    plan = explain(calve, query, f"SET 'table.exec.sink.upsert-materialize' = '{setting}';")
    assert ("Materialize by id" in plan) == is_materialized


def test_old_rows_are_left_out_where_nobody_needs_them(calve):
    assert re.search(r"Aggregate .*\[upserts by id\]", explain(calve, SUMS))
    assert re.search(
        r"Aggregate .*\[retractions by id\]", explain(calve, f"{SUMS} HAVING SUM(n) > 1")
    )
    assert "{keeps" not in explain(calve, "SELECT id, n FROM u WHERE n > 1")


def test_a_null_key_is_named_or_dropped(calve):
    calve.write_jsonl("in.jsonl", [event(None, 1), event(1, 2)])
    script = f"{EVENTS}{TARGET} INSERT INTO db.t {SUMS};"
    assert re.search('NULL.*"id"|"id".*NULL', calve.run_sql(script, code=1).stderr)

    script = "SET 'table.exec.sink.not-null-enforcer' = 'DROP';" + script
    calve.run_sql(script)
    calve.write_jsonl("in.jsonl", [event(None, 1), event(1, 2), event(None, 3), event(1, 4)])
    assert re.search(r"skipped.* 1 ", calve.run_sql(script).stderr)
    assert table(calve) == [(1, 6)]


def test_a_keyed_source_bears_replays_and_placeholders(calve):
    log = [create(id=1, n=1, s="abc"), update(id=1, n=2, s=PLACEHOLDER), create(id=2, n=5, s="z")]
    calve.write_jsonl("u.jsonl", [*log, *log[1:], delete(id=2), delete(id=2), delete(id=9)])
    tables = "SET 'table.exec.source.cdc-events-duplicate' = 'true';" + KEYED
    query = "SELECT UPPER(s), SUM(n), COUNT(*) FROM u GROUP BY UPPER(s)"
    assert folded(calve, tables, query, 3) == [("ABC", 2, 1)]


def test_a_placeholder_with_no_value_behind_it_is_reported(calve):
    calve.write_jsonl("u.jsonl", [update(id=1, n=2, s=PLACEHOLDER), create(id=2, n=1, s="a")])
    script = f"{KEYED}{TARGET} INSERT INTO db.t SELECT id, COUNT(s) FROM u GROUP BY id;"
    assert 'leaves "s" out as unchanged' in calve.run_sql(script, code=1).stderr
    calve.run_sql(script, "-D", "dead-letter.table=db.bad", code=3)
    assert table(calve) == [(2, 1)]
    assert ask(calve, "SELECT COUNT(*) FROM db.bad") == [(1,)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT x, COUNT(*) FROM (SELECT RAND_INTEGER(1000) AS x FROM u) GROUP BY x",
        "SELECT id, n FROM (SELECT id, SUM(n) AS n FROM u GROUP BY id) WHERE RAND() < 0.5",
        "SELECT RAND_INTEGER(1000000), n FROM (SELECT id, SUM(n) AS n FROM u GROUP BY id)",
        "SELECT n, RAND_INTEGER(1000000) FROM (SELECT id, MAX(n) AS n FROM u GROUP BY id)",
    ],
    ids=["grouped", "filtered", "as the key", "beside a shared key"],
)
def test_random_values_are_retracted_as_they_were_given(calve, query):
    log = [create(id=i, n=i % 7) for i in range(60)]
    for more in ([], [update(id=i, n=i % 5) for i in range(60)], [delete(id=i) for i in range(60)]):
        log += more
        calve.write_jsonl("u.jsonl", log)
        calve.run_sql(f"{KEYED}{TARGET} INSERT INTO db.t {query};")
        assert bool(table(calve)) == (len(log) < 180)


APPENDED = "CREATE TABLE db.log (id INT, n BIGINT); INSERT INTO db.log"
REFUSALS = {
    f"{APPENDED} {SUMS}": r'(?s)"Aggregate .* by id" updates .*"db.log" only takes inserts.*KEY',
    f"{APPENDED} SELECT a.id, b.n FROM e a LEFT JOIN e b ON a.id = b.id": '"Left join .*" updates',
    f"{APPENDED} SELECT u.id, e.n FROM e JOIN u ON e.id = u.id": '"u" updates',
    "INSERT INTO db.t SELECT id, SUM(RAND_INTEGER(9)) FROM r GROUP BY id": "would not match",
    "INSERT INTO db.t SELECT id, n FROM r WHERE RAND() < 0.5": "would not match its row",
    f"{APPENDED} SELECT id, n FROM e UNION ALL SELECT * FROM db.t": "only to join or aggregate",
}


@pytest.mark.parametrize("insert", REFUSALS, ids=range(len(REFUSALS)))
def test_what_a_stream_cannot_do_is_refused_and_runs_as_a_batch(calve, iceberg, insert):
    for name in ("in", "u", "r"):
        calve.write(f"{name}.jsonl", "")
    script = f"{EVENTS}{KEYED}{UNKEYED}{TARGET}{insert};"
    error = calve.run_sql(script, code=1).stderr
    assert re.search(REFUSALS[insert], error)
    assert "--> job.sql" in error
    assert "'execution.runtime-mode' = 'batch'" in error
    assert not iceberg.exists("db.t")
    calve.run_sql(script, "-D", "execution.runtime-mode=batch")


def bounds(plan):
    return re.findall(r"bounded by (.*)}", plan)


def test_explain_says_what_bounds_each_state(calve):
    day = "SET 'table.exec.state.ttl' = '1 d';"
    assert bounds(explain(calve, SUMS)) == ["nothing"]
    assert bounds(explain(calve, SUMS, day)) == ["a TTL of 1 d"]
    assert bounds(explain(calve, BY_MINUTE, day)) == ["the watermark"]
    hinted = SUMS.replace("SELECT", "SELECT /*+ STATE_TTL('e' = '90 min') */")
    assert bounds(explain(calve, hinted, day)) == ["a TTL of 90 min"]

    join = """SELECT /*+ STATE_TTL('a' = '2h', 'b' = '0', 'c' = '3h') */ a.id, c.n
        FROM e AS a, e AS b, e AS c WHERE a.id = b.id AND b.n = c.n"""
    plan = explain(calve, join, day)
    assert "all pairs" not in plan
    assert bounds(plan) == [
        "a TTL of 1 d on the left and a TTL of 3 h on the right",
        "a TTL of 2 h on the left and nothing on the right",
    ]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT /*+ STATE_TTL('e' = '1d') */ * FROM e AS a", 'names "e", which is not in'),
        ("SELECT /*+ STATE_TTL('e' = 'soon') */ DISTINCT id FROM e", "soon"),
        ("SELECT /*+ STATE_TLL('e' = '1d') */ * FROM e", "Did you mean STATE_TTL?"),
        ("SELECT * FROM e /*+ STATE_TTL('e' = '1d') */", "goes after SELECT"),
    ],
)
def test_a_wrong_hint_is_an_error(calve, query, words):
    assert words in calve.run_sql(f"{EVENTS}{query};", code=1).stderr


def test_a_group_past_its_ttl_starts_again(calve):
    hinted = SUMS.replace("SELECT", "SELECT /*+ STATE_TTL('e' = '0') */")
    script = f"""SET 'table.exec.state.ttl' = '1 ms'; {EVENTS}{TARGET}
        {TARGET.replace(".t ", ".kept ")}
        EXECUTE STATEMENT SET BEGIN INSERT INTO db.t {SUMS}; INSERT INTO db.kept {hinted}; END;"""
    for rows in ([event(1, 1)], [event(1, 1), event(1, 2)]):
        calve.write_jsonl("in.jsonl", rows)
        calve.run_sql(script)
        time.sleep(0.01)
    assert (table(calve), table(calve, "db.kept")) == ([(1, 2)], [(1, 3)])


def test_a_table_with_no_position_is_read_once_in_a_jobs_life(calve):
    ask(calve, "CREATE TABLE db.rates AS SELECT * FROM (VALUES (1, 4), (1, 6), (2, 1)) r (id, x)")
    script = f"""{EVENTS}{TARGET} INSERT INTO db.t SELECT e.id, SUM(n * x)
        FROM e JOIN (SELECT id, SUM(x) AS x FROM db.rates GROUP BY id) r
        ON e.id = r.id GROUP BY e.id;"""
    for rows in ([event(1, 1)], [event(1, 1), event(1, 2), event(2, 5)]):
        calve.write_jsonl("in.jsonl", rows)
        calve.run_sql(script)
    assert table(calve) == [(1, 30), (2, 5)]


def test_a_limit_counts_across_runs(calve):
    script = f"{EVENTS}{TARGET} INSERT INTO db.t SELECT id, n FROM e LIMIT 3;"
    for count in (2, 5, 7):
        calve.write_jsonl("in.jsonl", [event(i, i) for i in range(count)])
        calve.run_sql(script)
    assert table(calve) == [(0, 0), (1, 1), (2, 2)]


def test_windows_feed_a_streaming_merge(calve):
    script = f"""{EVENTS}{TARGET} MERGE INTO db.t t USING ({BY_MINUTE}) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET n = t.n * 100 + s.n
        WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.n);"""
    rows = [event(1, 1), event(1, 2), event(1, 4, minute=1), event(1, 5, minute=1)]
    for count in (1, 3):
        calve.write_jsonl("in.jsonl", rows[:count])
        calve.run_sql(script, *LEAVE_OPEN)
    assert table(calve) == [(1, 3)]
    calve.write_jsonl("in.jsonl", rows)
    calve.run_sql(script)
    assert table(calve) == [(1, 309)]


WATCHED = EVENTS.replace("'in.jsonl'", "'in', 'source.monitor-interval' = '20 ms'")


@pytest.mark.parametrize("mode", ["streaming", "automatic"])
def test_an_endless_query_prints_its_changes(calve, mode):
    calve.write_jsonl("in/1.jsonl", [event(1, 1)])
    script = f"{WATCHED} CREATE TEMPORARY VIEW sums AS {SUMS}; SELECT * FROM sums;"
    job = calve.start_sql(script, "--output", "jsonl", "-D", f"execution.runtime-mode={mode}")
    job.wait_until(lambda: job.stdout.count("\n") == 1, "a row")
    calve.write_jsonl("in/2.jsonl", [event(1, 2)])
    job.wait_until(lambda: job.stdout.count("\n") == 3, "its update")
    changes = [tuple(row.values()) for row in job.stop().rows]
    assert changes == [("+I", 1, 1), ("-U", 1, 1), ("+U", 1, 3)]


def test_a_limit_ends_an_endless_query_of_windows(calve):
    calve.write_jsonl("in/1.jsonl", [event(1, minute + 1, minute) for minute in range(5)])
    result = calve.run_sql(f"{WATCHED}{BY_MINUTE} LIMIT 2; SELECT 7 AS n;", "--output", "jsonl")
    assert result.rows == [{"id": 1, "n": 1}, {"id": 1, "n": 2}, {"n": 7}]
    assert "never ends" not in result.stderr


def test_a_table_is_created_from_an_endless_result(calve, iceberg):
    calve.write_jsonl("in/1.jsonl", [event(1, 1), event(1, 2)])
    create_as = "CREATE TABLE db.t (PRIMARY KEY (id) NOT ENFORCED) AS"
    job = calve.start_sql(
        f"{WATCHED}{create_as} SELECT id, SUM(n) AS n FROM e GROUP BY id;",
        "-D",
        "execution.checkpointing.interval=20ms",
    )
    job.wait_until(lambda: iceberg.committed_rows("db.t"), "a commit")
    job.stop()
    assert table(calve) == [(1, 3)]


def test_check_shows_the_state_and_moves_nothing(calve):
    calve.write_jsonl("in.jsonl", [event(1, 1)])
    calve.write("job.sql", f"{EVENTS}{TARGET} INSERT INTO db.t {SUMS};")
    plan = calve.run("check", "job.sql").stdout
    assert "streaming INSERT, bounded" in plan
    assert bounds(plan) == ["nothing"]
    assert not calve.warehouse.exists()


def test_only_a_stream_has_no_total_of_nothing(calve):
    calve.write_jsonl("in.jsonl", [event(1, 1)])
    total = "SELECT COUNT(*) AS c FROM {} WHERE n > 5;"
    assert calve.query(EVENTS + total.format("e")) == []
    assert calve.query(EVENTS + total.format("e"), "-D", "execution.runtime-mode=batch") == [
        {"c": 0}
    ]
    assert calve.query(TARGET + total.format("db.t") + total.format("'in.jsonl'")) == [{"c": 0}] * 2


@pytest.mark.parametrize(
    "test",
    [
        "n > ALL (SELECT n FROM r)",
        "(SELECT COUNT(*) + COUNT(*) FILTER (WHERE n IS NULL) FROM r) = 0",
        "0 IN (SELECT COUNT(*) FROM r GROUP BY ROLLUP (id))",
    ],
)
def test_a_subquery_has_its_total_of_nothing(calve, test):
    calve.write_jsonl("in.jsonl", [event(1, 1)])
    script = f"{EVENTS}{UNKEYED}{TARGET} INSERT INTO db.t SELECT id, n FROM e WHERE {test};"
    log = [create(id=1, n=5), logged_by("mysql", delete(id=1, n=5))]
    for count, expected in enumerate([[(1, 1)], [], [(1, 1)]]):
        calve.write_jsonl("r.jsonl", log[:count])
        calve.run_sql(script)
        assert table(calve) == expected


FILES = "'connector' = 'filesystem', 'path' = 'out', 'format' = 'json'"


@pytest.mark.parametrize(
    "sink",
    [
        f"o (id INT, n BIGINT) WITH ({FILES}); INSERT INTO o",
        f"o (id INT, n BIGINT{KEY}) WITH ({FILES}); INSERT INTO o",
        f"db.o (id INT, n BIGINT{KEY}) WITH ('write.upsert.enabled' = 'false'); INSERT INTO db.o",
        f"db.o (id INT, n BIGINT{KEY}); INSERT INTO db.o /*+ OPTIONS('upsert-enabled'='false') */",
    ],
    ids=["files", "files with a key", "upserts disabled", "disabled by a hint"],
)
def test_no_sink_that_appends_is_given_updates(calve, sink):
    calve.write_jsonl("in.jsonl", [event(1, 1)])
    error = calve.run_sql(f"{EVENTS} CREATE TABLE {sink} {SUMS};", code=1).stderr
    assert "only takes inserts" in error
    assert not (calve.folder / "out").exists()

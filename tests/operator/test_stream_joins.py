"""Joins in a stream: keys of many pages, late rows, TTL, what is freed, and what is refused."""

import json
import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from tests.harness.queries import ask, ask_within, numbers
from tests.harness.streams import LEAVE_OPEN, NO_CACHE, Changes, printing

START = datetime(2024, 3, 1, 10)
COLUMNS = "id INT, k INT, v INT, pad STRING, ts TIMESTAMP(3)"


def table(name, extra="", format="json"):
    options = f"'connector' = 'filesystem', 'path' = '{name}.jsonl', 'format' = '{format}'"
    if format == "debezium-json":
        options += ", 'debezium-json.whole-old-rows' = 'true'"
    return f"CREATE TABLE {name} ({COLUMNS}{extra}) WITH ({options});\n"


def timed(name, delay=0, extra="", format="json"):
    return table(name, f"{extra}, WATERMARK FOR ts AS ts - INTERVAL '{delay}' SECOND", format)


def row(id, k=1, seconds=0, v=0, pad=""):
    return {"id": id, "k": k, "v": v, "pad": pad, "ts": str(START + timedelta(seconds=seconds))}


def change(before, after):
    return {"before": before, "after": after, "op": "u" if before and after else "cd"[not after]}


KEY = ", PRIMARY KEY (id) NOT ENFORCED"
WINDOWS = "".join(
    f"CREATE VIEW w{name} AS SELECT * FROM "
    f"TABLE(TUMBLE(TABLE {name}, DESCRIPTOR(ts), INTERVAL '1' MINUTE));\n"
    for name in "ab"
)
SAME_WINDOW = "wa.window_start = wb.window_start AND wa.window_end = wb.window_end"
NEAR = "b.ts BETWEEN a.ts AND a.ts + INTERVAL '10' SECOND"


class Job:
    """Queries of two columns over the files a and b, which grow from run to run."""

    def __init__(self, calve, prelude, *queries):
        self.calve = calve
        self.changes = Changes()
        tables, inserts = zip(
            *(printing(f"q{i}", query, 2) for i, query in enumerate(queries)), strict=True
        )
        self.script = (
            f"{prelude}{''.join(tables)}EXECUTE STATEMENT SET BEGIN\n{''.join(inserts)}END;"
        )

    def feed(self, *arguments, a=(), b=(), ends=False, code=0):
        for name, records in (("a", a), ("b", b)):
            with (self.calve.folder / f"{name}.jsonl").open("a") as out:
                out.writelines(json.dumps(record) + "\n" for record in records)
        result = self.calve.run_sql(
            self.script, *(() if ends else LEAVE_OPEN), *arguments, code=code
        )
        self.changes.add(result.stdout)
        return result.stderr

    def rows(self, number=0):
        return Counter(map(tuple, self.changes.rows(f"q{number}")))


def check_with_duckdb(job, queries, a, b, prelude=""):
    with duckdb.connect() as oracle:
        for name, records in (("a", a), ("b", b)):
            path = job.calve.write_jsonl(f"final-{name}.jsonl", records)
            oracle.execute(
                f"CREATE TABLE {name} ({COLUMNS}); COPY {name} FROM '{path}' (FORMAT JSON)"
            )
        oracle.execute(prelude or "SELECT 1")
        for number, query in enumerate(queries):
            assert job.rows(number) == Counter(oracle.execute(query).fetchall()), query


def random_row(rng, id, seconds=0):
    """Key 0 is hot, and a few of its rows fill a page."""
    k = rng.choice([0, 0, 0, None, rng.randrange(40)])
    v = rng.choice([None, *range(30)])
    return row(id, k, seconds, v, "x" * rng.choice([0, 10, 700]))


def random_changes(rng, live, count, has_key):
    for _ in range(count):
        before = live.pop(rng.randrange(len(live))) if live and rng.random() < 0.4 else None
        ids = set(range(1000)) - {held["id"] for held in live} if has_key else range(5)
        after = random_row(rng, before["id"] if before else rng.choice(sorted(ids)))
        if not has_key and live and rng.random() < 0.2:
            after = rng.choice(live)
        if before and rng.random() < 0.5:
            after = None
        live += [after] if after else []
        yield change(before, after)


# The last column makes the join hold `pad`.
PAIRS = "SELECT a.id * 1000 + COALESCE(b.id, -1), CHAR_LENGTH(CONCAT_WS('', a.pad, b.pad))"
ALONE = "SELECT a.id, CHAR_LENGTH(a.pad) FROM a WHERE"
REGULAR = [
    *(
        f"{PAIRS} FROM a {kind} JOIN b ON a.k = b.k{more}"
        for kind in ("INNER", "LEFT", "RIGHT", "FULL")
        for more in (" AND a.v = b.v", " AND a.v > b.v + 24")
    ),
    *(
        f"{ALONE} {test} (SELECT 1 FROM b WHERE a.k = b.k{more})"
        for test in ("EXISTS", "NOT EXISTS")
        for more in ("", " AND a.v > b.v + 10")
    ),
    *(
        f"{PAIRS} FROM a FULL JOIN b ON a.k = b.k AND a.v = b.v WHERE {test}"
        for test in ("a.v + 1 > 9", "b.v NOT IN (1, 2)", "b.v > 9 OR a.v > 9", "b.v IS NULL")
    ),
    f"{ALONE} v NOT IN (SELECT v FROM b WHERE k > 20)",
    f"{ALONE} v NOT IN (SELECT v FROM b WHERE a.k = b.k AND a.id < b.id + 200)",
    "SELECT id, v IN (SELECT v FROM b WHERE a.k = b.k) FROM a",
    "SELECT id, (SELECT MAX(v) FROM b WHERE a.k = b.k) FROM a",
    "SELECT a.id, t.v FROM a, "
    "LATERAL (SELECT v FROM b WHERE a.k = b.k ORDER BY v NULLS LAST LIMIT 2) AS t",
]


@pytest.mark.parametrize(
    ("left", "right", "ttl"),
    [
        ("keyed", "unkeyed", "0"),
        ("unkeyed", "keyed", "1 h"),
        ("unkeyed", "appends", "0"),
        ("appends", "keyed", "0"),
        ("appends", "appends", "0"),
        ("appends", "appends", "1 h"),
    ],
)
def test_regular_joins_agree_with_duckdb(calve, left, right, ttl):
    modes = (left, right)
    rng = random.Random(f"{modes} {ttl}")
    prelude = f"SET 'table.exec.state.ttl' = '{ttl}';\n" + "".join(
        table(name, KEY * (mode == "keyed"), "json" if mode == "appends" else "debezium-json")
        for name, mode in zip("ab", modes, strict=True)
    )
    job = Job(calve, prelude, *REGULAR)
    live = {"a": [], "b": []}
    for arguments in ((), NO_CACHE, ("--parallelism", 3)):
        fed = {}
        for name, mode in zip("ab", modes, strict=True):
            if mode == "appends":
                fed[name] = [random_row(rng, rng.randrange(400)) for _ in range(60)]
                live[name] += fed[name]
            else:
                fed[name] = list(random_changes(rng, live[name], 120, mode == "keyed"))
        job.feed(*arguments, **fed)
    check_with_duckdb(job, REGULAR, **live)


def test_timed_joins_agree_with_duckdb(calve):
    rng = random.Random(1)
    bounds = [
        NEAR,
        "a.ts - INTERVAL '3' SECOND > b.ts AND a.ts <= b.ts + INTERVAL '9' SECOND AND a.v < b.v",
        "a.ts = b.ts",
        "a.ts = b.ts + INTERVAL '2' SECOND",
        "b.ts > a.ts AND b.ts < a.ts",
    ]
    in_windows = f"wa.k = wb.k AND {SAME_WINDOW}"
    queries = [
        *(f"{PAIRS} FROM a FULL JOIN b ON a.k = b.k AND {bound}" for bound in bounds),
        f"{PAIRS} FROM a, b WHERE a.v = b.v AND {NEAR}",
        *(
            f"SELECT wa.id, wb.id + CHAR_LENGTH(wb.pad) FROM wa {kind} JOIN wb "
            f"ON {in_windows} AND wa.v > wb.v + 24 AND wa.pad <> wb.pad"
            for kind in ("INNER", "FULL")
        ),
        *(
            f"SELECT id, v FROM wa WHERE {test} (SELECT v FROM wb WHERE {in_windows}{more})"
            for test in ("EXISTS", "NOT EXISTS", "v NOT IN")
            for more in ("", " AND wa.pad > wb.pad")
        ),
    ]
    job = Job(calve, timed("a", 20) + timed("b", 20) + WINDOWS, *queries)
    a, b = ([random_row(rng, i, i // 2 + rng.randrange(15)) for i in range(450)] for _ in "ab")
    reports = job.feed(a=a[:150], b=b[:200])
    reports += job.feed(*NO_CACHE, a=a[150:350], b=b[200:300])
    reports += job.feed("--parallelism", 3, a=a[350:], b=b[300:], ends=True)
    assert "late" not in reports
    views = "".join(
        f"CREATE VIEW w{name} AS SELECT *, date_trunc('minute', ts) AS window_start, "
        f"window_start AS window_end FROM {name};"
        for name in "ab"
    )
    check_with_duckdb(job, queries, a, b, views)


def test_temporal_join_agrees_with_duckdb(calve):
    rng = random.Random(2)
    a = [row(i, rng.choice([0, 0, None, *range(9)]), i + rng.randrange(15)) for i in range(600)]
    times = sorted(range(600), key=lambda seconds: seconds + rng.randrange(15))
    b = [row(rng.choice([0, rng.randrange(8)]), 0, t, t, "x" * 300) for t in times]
    select = "SELECT a.id, b.v + CHAR_LENGTH(b.pad) FROM a"
    kinds = ("", "LEFT")
    job = Job(
        calve,
        timed("a", 20) + timed("b", 20, KEY),
        *(f"{select} {kind} JOIN b FOR SYSTEM_TIME AS OF a.ts ON a.k = b.id" for kind in kinds),
    )
    job.feed(a=a[:100], b=b[:400])
    job.feed(*NO_CACHE, a=a[100:500], b=b[400:450])
    job.feed(a=a[500:], b=b[450:], ends=True)
    on = "ON a.k = b.id AND a.ts >= b.ts"
    check_with_duckdb(job, [f"{select} ASOF {kind} JOIN b {on}" for kind in kinds], a, b)


# Each of these would take hours if a row cost as much as its key's whole state.
HOT = 100_000


def test_retractions_from_a_hot_key(calve):
    job = Job(
        calve,
        table("a", format="debezium-json") + table("b"),
        "SELECT a.id, b.id FROM a JOIN b ON a.k = b.k",
        "SELECT id, k FROM b WHERE EXISTS (SELECT id FROM a WHERE a.k = b.k)",
    )
    rows = [{"id": id, "k": 1} for id in range(HOT)]
    job.feed(a=[change(None, new) for new in rows] + [change(old, None) for old in rows[2:]])
    job.feed(b=[row(7)])
    assert (job.rows(0), job.rows(1)) == (Counter([(0, 7), (1, 7)]), Counter([(7, 1)]))


def test_a_hot_key_stays_within_the_budget(calve):
    """The row of b changes the tally of every row of a, each of which is longer than a page."""
    count = 60_000
    sql = f"""SET 'execution.runtime-mode' = 'streaming';{numbers("t", count)}{table("b")}
        CREATE VIEW a AS SELECT n, SIGN(n) AS k, REPEAT(MD5(CAST(n AS STRING)), 100) AS pad
        FROM (SELECT n FROM t GROUP BY n HAVING COUNT(*) = 1);
        CREATE TABLE db.sums (b INT, n BIGINT, PRIMARY KEY (b) NOT ENFORCED);
        INSERT INTO db.sums SELECT COALESCE(b.id, 0), SUM(CHAR_LENGTH(CONCAT_WS('', a.pad, b.pad)))
        FROM a LEFT JOIN b ON a.k = b.k AND a.n > b.v GROUP BY COALESCE(b.id, 0);
        SELECT * FROM db.sums;"""
    calve.write("b.jsonl", "")
    assert ask(calve, sql, "--name", "hot") == [(0, 3200 * count)]
    calve.write_jsonl("b.jsonl", [row(7)])
    rows = ask_within(calve, 160, sql, "--name", "hot", "--memory", "160MiB")
    assert rows == [(7, 3200 * count)]


def test_hot_keys_in_semi_and_interval_joins(calve):
    job = Job(
        calve,
        timed("a") + timed("b"),
        "SELECT id, k FROM a WHERE k NOT IN (SELECT k FROM b) OR id = 5",
        "SELECT a.id, b.id FROM a JOIN b ON a.k = b.k AND MOD(a.id + b.id, 50000) = 1\n"
        "AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND",
    )
    rows = [row(id, seconds=id) for id in range(HOT)]
    job.feed(b=rows)
    job.feed(a=rows, ends=True)
    assert job.rows(0) == Counter([(5, 1)])
    assert job.rows(1) == Counter((id, id + 1) for id in range(0, HOT, 25_000))


def test_late_rows_in_an_interval_join(calve):
    """A late row meets those that are still held. One that meets none is padded or reported."""
    job = Job(
        calve,
        timed("a") + timed("b"),
        f"SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND {NEAR}",
    )
    job.feed(a=[row(1, 1, 80), row(2, 2, 95), row(3, 3, 100)], b=[row(11, 9, 100)])
    assert job.rows() == Counter([(1, None)])

    report = job.feed(a=[row(4, 9, 92), row(5, 9, 50)], b=[row(12, 2, 96), row(13, 1, 85)])
    assert job.rows() == Counter([(1, None), (4, 11), (5, None), (2, 12)])
    assert "1 row dropped behind the watermark" in report


def test_late_rows_in_a_window_join(calve):
    query = f"SELECT wa.id, wb.id FROM wa FULL JOIN wb ON wa.k = wb.k AND {SAME_WINDOW}"
    job = Job(calve, timed("a") + timed("b") + WINDOWS, query)
    job.feed(a=[row(1, 1, 10), row(2, 2, 70)], b=[row(11, 1, 59.998)])
    assert not job.rows()
    job.feed(b=[row(12, 5, 59.999)])
    assert job.rows() == Counter([(1, 11), (None, 12)])

    report = job.feed(a=[row(3, 5, 20)], b=[row(13, 1, 30), row(14, 2, 61)], ends=True)
    assert job.rows() == Counter([(1, 11), (None, 12), (2, 14)])
    assert "2 rows dropped behind the watermark" in report


AS_OF = "SELECT a.id, b.v FROM a JOIN b FOR SYSTEM_TIME AS OF a.ts ON a.k = b.id"


def test_late_rows_in_a_temporal_join(calve):
    job = Job(calve, timed("a") + timed("b", extra=KEY), AS_OF)
    job.feed(a=[row(1, 1, 15), row(2, 1, 60)], b=[row(1, 0, t, t) for t in (10, 20, 70)])
    assert job.rows() == Counter([(1, 10), (2, 20)])

    # The version of 10 s is gone, and that of 20 s is the one in force.
    report = job.feed(a=[row(3, 1, 25), row(4, 1, 15)])
    assert job.rows() == Counter([(1, 10), (2, 20), (3, 20)])
    assert "1 row dropped behind the watermark" in report

    assert "1 row dropped" in job.feed(b=[row(1, 0, 12, 12), row(1, 0, 30, 30)])
    job.feed(a=[row(5, 1, 65)], ends=True)
    assert job.rows() == Counter([(1, 10), (2, 20), (3, 20), (5, 30)])


def test_a_late_version_does_not_undo_a_delete(calve):
    job = Job(calve, timed("a") + timed("b", extra=KEY, format="debezium-json"), AS_OF)
    version = row(1, 0, 20, 20)
    later = change(None, row(2, 0, 60))
    job.feed(a=[row(1, 9, 60)], b=[change(None, version), change(version, None), later])
    assert "1 row dropped" in job.feed(b=[change(None, row(1, 0, 10, 10))])
    job.feed(a=[row(2, 1, 70)], ends=True)
    assert not job.rows()


def test_an_update_to_an_old_left_row_meets_the_version_of_its_time(calve):
    query = AS_OF.replace("b.v", "a.v + b.v")
    job = Job(calve, timed("a", extra=KEY, format="debezium-json") + timed("b", extra=KEY), query)
    old, other = row(1, 1, 15, 100), row(2, 1, 16, 100)
    inserts = [change(None, new) for new in (old, other, row(3, 1, 60))]
    job.feed(a=inserts, b=[row(1, 0, t, t) for t in (10, 20, 70)])
    assert job.rows() == Counter([(1, 110), (2, 110), (3, 20)])

    new = old | {"v": 200}
    assert "dropped" not in job.feed(a=[change(old, new)])
    assert job.rows() == Counter([(1, 210), (2, 110), (3, 20)])

    # Retractions take back what their rows met, and not the version that has come since.
    job.feed(b=[row(1, 0, 12, 12)])
    job.feed(*NO_CACHE, a=[change(new, old), change(other, None)], ends=True)
    assert job.rows() == Counter([(1, 112), (3, 20)])


@pytest.mark.parametrize("has_key", [True, False])
def test_temporal_join_of_a_changelog_agrees_with_duckdb(calve, has_key):
    rng = random.Random(4)
    b = [row(rng.randrange(4), 0, t, t) for t in range(0, 600, 7)]
    select = "SELECT a.id, b.v + a.v FROM a"
    kinds = ("", "LEFT")
    job = Job(
        calve,
        timed("a", 100, KEY * has_key, "debezium-json") + timed("b", 0, KEY),
        *(f"{select} {kind} JOIN b FOR SYSTEM_TIME AS OF a.ts ON a.k = b.id" for kind in kinds),
    )
    job.feed(b=b)
    live, ids = [], iter(range(10**6))
    for step, arguments in enumerate([(), NO_CACHE, ("--parallelism", 3), ()], 1):
        changes = []
        for _ in range(300):
            before = live.pop(rng.randrange(len(live))) if live and rng.random() < 0.5 else None
            id = (before["id"] if before else next(ids)) if has_key else rng.randrange(2)
            k, seconds = rng.choice([None, *range(5)]), rng.randrange(0, 150 * step, 30)
            after = None if before and rng.random() < 0.3 else row(id, k, seconds, rng.randrange(2))
            live += [after] if after else []
            changes.append(change(before, after))
        job.feed(*arguments, a=changes, ends=step == 4)
    on = "ON a.k = b.id AND a.ts >= b.ts"
    check_with_duckdb(job, [f"{select} ASOF {kind} JOIN b {on}" for kind in kinds], live, b)


@pytest.mark.parametrize(
    ("time_column", "expected"),
    [
        ("ts TIMESTAMP(3) METADATA FROM 'timestamp'", [(1, 10), (2, 20), (3, None), (4, 40)]),
        # A tombstone then has no time, and removes the version before it.
        ("ts TIMESTAMP(3)", [(1, 10), (2, None), (3, None), (4, 40)]),
    ],
)
def test_a_temporal_join_with_upsert_kafka(calve, kafka, time_column, expected):
    topic = kafka.create_topic()
    for seconds in (10, 20, 30, 40):
        value = None if seconds == 30 else row(1, 0, seconds, seconds)
        stamp_ms = int(START.replace(tzinfo=UTC).timestamp() + seconds) * 1000
        kafka.produce(topic, [value], key='{"id": 1}', timestamp=stamp_ms)
    versions = f"""CREATE TABLE b (id INT, v INT, {time_column}{KEY},
        WATERMARK FOR ts AS ts - INTERVAL '1' HOUR) WITH (
        'connector' = 'upsert-kafka', 'topic' = '{topic}', 'scan.bounded.mode' = 'latest-offset',
        'properties.bootstrap.servers' = '{kafka.address}',
        'key.format' = 'json', 'value.format' = 'json');"""
    job = Job(calve, timed("a") + versions, AS_OF.replace("JOIN", "LEFT JOIN"))
    job.feed(a=[row(id, 1, 10 * id + 5) for id in (1, 2, 3, 4)], ends=True)
    assert job.rows() == Counter(expected)


def test_a_pair_whose_condition_fails_is_kept_as_a_dead_letter(calve):
    query = "SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND a.v / b.v > 0"
    job = Job(calve, table("a") + table("b"), query)
    job.feed(
        "-D", "dead-letter.table=db.rejected", a=[row(1, v=8)], b=[row(11), row(12, v=2)], code=3
    )
    assert job.rows() == Counter([(1, 12)])
    (rejected,) = calve.query("SELECT * FROM db.rejected;")
    assert "division by zero" in json.dumps(rejected)


def test_each_row_expires_by_its_own_age(calve):
    tables = table("a") + table("b")
    job = Job(calve, tables, "SELECT a.id, b.id FROM a JOIN b ON a.k = b.k")
    job.feed("-D", "table.exec.state.ttl=1h", a=[row(1), row(2, 2)], b=[row(11, 3)])
    time.sleep(3)
    began = time.time()
    job.feed("-D", "table.exec.state.ttl=1h", a=[row(3)])
    # Less than the age of the first rows, and 2.9 s more than that of the last.
    ttl_ms = int((time.time() - began + 2.9) * 1000)
    job.feed("-D", f"table.exec.state.ttl={ttl_ms}", a=[row(4, 3)], b=[row(12), row(13, 2)])
    assert job.rows() == Counter([(3, 12)])


def test_an_interval_of_processing_time(calve):
    clock = ", pt AS PROCTIME()"
    join = "SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND b.pt BETWEEN a.pt AND a.pt +"
    queries = (f"{join} INTERVAL '1' HOUR", f"{join} INTERVAL '0.1' SECOND")
    job = Job(calve, table("a", clock) + table("b", clock), *queries)
    job.feed(a=[row(1), row(2, 2)])
    time.sleep(0.2)
    job.feed(b=[row(11)], ends=True)
    assert job.rows(0) == Counter([(1, 11), (2, None)])
    assert job.rows(1) == Counter([(1, None), (2, None)])


def checkpoint_bytes(calve):
    return sum(path.stat().st_size for path in (calve.warehouse / "_calve").rglob("*"))


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT a.pad, b.pad FROM a JOIN b ON a.k = b.k AND {NEAR}",
        f"SELECT wa.pad, wb.pad FROM wa JOIN wb ON wa.k = wb.k AND {SAME_WINDOW}",
        "SELECT a.pad, b.pad FROM a JOIN b FOR SYSTEM_TIME AS OF a.ts ON a.k = b.id",
    ],
)
def test_time_frees_state(calve, query):
    rng = random.Random(3)
    job = Job(calve, timed("a", 100) + timed("b", 100, KEY) + WINDOWS, query)
    a, b = (
        [row(i % 3, k + i % 7, i / 100, pad=rng.randbytes(100).hex()) for i in range(3000)]
        for k in (10, 20)
    )
    job.feed(a=a, b=b)
    full = checkpoint_bytes(calve)
    job.feed(a=[row(0, 10, 500)], b=[row(0, 20, 500)])
    assert checkpoint_bytes(calve) < full / 5


def test_a_second_row_of_a_scalar_subquery_stops_the_job(calve):
    job = Job(calve, table("a") + table("b"), "SELECT id, (SELECT v FROM b WHERE a.k = b.k) FROM a")
    job.feed(a=[row(1), row(2, 2)], b=[row(11, v=5), row(12, 3), row(13, 3)])
    assert job.rows() == Counter([(1, 5), (2, None)])
    assert "gave more than one row" in job.feed(b=[row(14)], code=1)


def explain(calve, prelude, query, **options):
    sink, insert = printing("q", query, 2)
    result = calve.run_sql(f"{prelude}{sink}EXPLAIN {insert}", **options)
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    ("condition", "bounds"),
    [
        (NEAR, "0 s to 10 s"),
        (
            "a.ts >= b.ts - INTERVAL '1' HOUR AND b.ts >= INTERVAL '1' SECOND + a.ts",
            "1 s to 3600 s",
        ),
        ("a.ts BETWEEN TIMESTAMPADD(MINUTE, -2, b.ts) AND b.ts", "0 s to 120 s"),
        (f"{NEAR} AND b.ts < a.ts + INTERVAL '5' SECOND", "0 s to 4.999999 s"),
        ("a.ts = b.ts - INTERVAL '1' DAY", "86400 s to 86400 s"),
        ("b.ts >= a.ts", None),
        ("b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' MONTH", None),
        (f"({NEAR} OR a.v = b.v)", None),
    ],
)
def test_bounds_are_found(calve, condition, bounds):
    query = f"SELECT a.id, b.id FROM a, b WHERE a.k = b.k AND {condition}"
    plan = explain(calve, timed("a") + timed("b"), query)
    assert (f"from {bounds} after" in plan) if bounds else ("the rows of both inputs" in plan)


def test_an_outer_join_whose_nulls_are_dropped_is_an_inner_one(calve):
    query = f"SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k WHERE {NEAR}"
    assert "Inner join on k = k, with the right ts" in explain(
        calve, timed("a") + timed("b"), query
    )


@pytest.mark.parametrize(
    ("join", "key", "is_known"),
    [
        ("LEFT JOIN b ON a.k = b.id", "x", True),
        ("JOIN b ON a.k = b.k", "x, y", True),
        ("JOIN b ON a.k = b.k", "x", False),
        ("LEFT JOIN b ON a.id = b.k", "y", False),
        ("FULL JOIN b ON a.k = b.k", "x, y", False),
    ],
)
def test_keys_of_the_result(calve, join, key, is_known):
    script = f"""{table("a", KEY, "debezium-json")}{table("b", KEY, "debezium-json")}
        CREATE TABLE db.t (x INT, y INT, v INT, PRIMARY KEY ({key}) NOT ENFORCED);
        EXPLAIN INSERT INTO db.t SELECT a.id, b.id, a.v + b.v FROM a {join};"""
    assert ("Materialize" not in calve.run_sql(script).stdout) == is_known


def test_nan_and_zero_keys_and_nested_rows(calve):
    real = ", x AS CAST(pad AS DOUBLE), n AS ARRAY[ROW(v, pad)]"
    select = "SELECT CARDINALITY(a.n) * a.id, b.id FROM a LEFT JOIN b ON a.n <> b.n AND a.x"
    job = Job(
        calve,
        table("a", real, "debezium-json") + table("b", real),
        f"{select} = b.x",
        f"{select} IS NOT DISTINCT FROM b.x",
    )
    a = [row(1, pad="NaN"), row(2, pad="-0.0"), row(3, v=None, pad="0")]
    b = [row(11, v=1, pad="NaN"), row(12, v=1, pad="0.0")]
    job.feed(a=[*(change(None, new) for new in a), change(a[2], None)], b=b)
    assert job.rows(0) == Counter([(1, None), (2, 12)])
    assert job.rows(1) == Counter([(1, 11), (2, 12)])


def test_the_plan_outlasts_the_growth_of_a_table(calve):
    calve.run_sql(
        "CREATE TABLE db.small (k INT, name STRING); INSERT INTO db.small VALUES (1, 'x')"
    )
    job = Job(calve, table("a"), "SELECT a.id, s.name FROM db.small AS s JOIN a ON a.k = s.k")
    job.feed(a=[row(1)])
    calve.run(
        "sql",
        "-e",
        "CREATE TEMPORARY TABLE many (k INT, name STRING) WITH ('connector' = 'datagen', "
        "'number-of-rows' = '1100000', 'rows-per-second' = '100000000', 'fields.k.min' = '5', "
        "'fields.name.length' = '1'); INSERT INTO db.small SELECT * FROM many",
    )
    job.feed(a=[row(2)])
    assert job.rows() == Counter([(1, "x"), (2, "x")])


@pytest.mark.parametrize(
    ("prelude", "query", "words"),
    [
        (timed("a") + timed("b"), AS_OF, "the whole key of its versioned table"),
        (timed("a") + timed("b", extra=KEY), AS_OF.replace("b.id", "b.k"), "the whole key"),
        (
            timed("a") + timed("c") + "CREATE VIEW b AS SELECT * FROM (SELECT *, ROW_NUMBER() OVER "
            "(PARTITION BY id ORDER BY ts DESC) AS n FROM c) WHERE n = 1 AND v > 0;\n",
            AS_OF,
            "would hide versions",
        ),
        (
            table("a") + table("b"),
            "SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND RAND() < a.v + b.v",
            "reads a clock or random numbers",
        ),
    ],
)
def test_refusals(calve, prelude, query, words):
    assert words in explain(calve, prelude, query, code=1)

"""TUMBLE, HOP, CUMULATE and SESSION in a stream: late rows, the clock, and state."""

import json
import random
from collections import defaultdict
from datetime import datetime, timedelta

import pytest

from tests.harness.streams import LEAVE_OPEN, NO_CACHE, Changes, printing

DELAY = 3
CALLS = "COUNT(*), SUM(n), MAX(CAST(n AS STRING)), LAST_VALUE(n)"
SOURCE = f"""
    SET 'table.local-time-zone' = 'UTC';
    CREATE TABLE events (
      k INT, n INT, second BIGINT, ts AS TO_TIMESTAMP_LTZ(second, 0), arrival AS PROCTIME(),
      WATERMARK FOR ts AS ts - INTERVAL '{DELAY}' SECOND
    ) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json');
"""


def window(kind, *seconds, time="ts"):
    lengths = ", ".join(f"INTERVAL '{length}' SECOND" for length in seconds)
    keys = " PARTITION BY k" if kind == "SESSION" else ""
    return f"{kind}(TABLE events{keys}, DESCRIPTOR({time}), {lengths})"


def grouped(windows, calls, condition="TRUE"):
    return f"""
        SELECT k, UNIX_TIMESTAMP(CAST(window_start AS STRING)),
          UNIX_TIMESTAMP(CAST(window_end AS STRING)), {calls}
        FROM {windows} WHERE {condition} GROUP BY k, window_start, window_end"""


def job(queries, width, source=SOURCE):
    tables, inserts = zip(*(printing(*query, width) for query in queries.items()), strict=True)
    return f"{source}{''.join(tables)}EXECUTE STATEMENT SET BEGIN {''.join(inserts)} END;"


def with_watermarks(runs):
    """Each row with the watermark that it meets, which moves between runs."""
    watermark = -(10**9)
    for rows in runs:
        yield from ((row, watermark) for row in rows)
        watermark = max(watermark, *(row["second"] - DELAY for row in rows))


def windows_of(second, kind, step, size, offset=0):
    if kind == "CUMULATE":
        start = second - (second - offset) % size
        return [(start, end) for end in range(start + step, start + size + 1, step) if end > second]
    starts = range(second - size + 1, second + 1)
    return [(start, start + size) for start in starts if (start - offset) % step == 0]


def fixed_model(runs, *shape):
    """A row counts in those of its windows that are open."""
    groups, late = defaultdict(list), 0
    for row, watermark in with_watermarks(runs):
        own = windows_of(row["second"], *shape)
        late += bool(own) and own[-1][1] <= watermark
        for start, end in own:
            if end > watermark:
                groups[row["k"], start, end].append(row["n"])
    return groups, late


def session_model(runs, gap):
    """As Flink does it: a row merges the open sessions that it touches."""
    groups, late = {}, 0
    for row, watermark in with_watermarks(runs):
        start, end = row["second"], row["second"] + gap
        touched = [
            (k, first, last)
            for k, first, last in groups
            if k == row["k"] and last > watermark and first <= end and start <= last
        ]
        if not touched and end <= watermark:
            late += 1
            continue
        bounds = [start, end, *(bound for key in touched for bound in key[1:])]
        values = [n for key in touched for n in groups.pop(key)]
        groups[row["k"], min(bounds), max(bounds)] = [*values, row["n"]]
    return groups, late


def random_runs(seed):
    rng = random.Random(seed)
    now, runs = -60, []
    for _ in range(12):
        now += rng.choice([1, 2, 5, 11, 45])
        runs.append(
            [
                {"k": rng.choice([1, 1, 2, None]), "n": rng.randrange(12), "second": second}
                for second in (now - int(rng.expovariate(1 / 9)) for _ in range(14))
            ]
        )
    return runs


def feed(calve, sql, runs, *arguments):
    """Gives the changes, and how many rows were reported as late."""
    changes, late = Changes(), 0
    for number, rows in enumerate([*runs, []]):
        with (calve.folder / "in").open("a") as out:
            out.writelines(json.dumps(row) + "\n" for row in rows)
        options = (*arguments, "--parallelism", 1 + number % 3, *(LEAVE_OPEN if rows else ()))
        result = calve.run_sql(sql, *options)
        changes.add(result.stdout)
        summary = result.stderr.partition("  late      ")[2]
        late += int(summary.split()[0]) if summary else 0
    return changes, late


def in_order(rows):
    return sorted(rows, key=str)


SHAPES = {
    "tumble": ("TUMBLE", 7, 7, 2),
    "few slices": ("HOP", 2, 8),
    "many slices": ("HOP", 1, 30),
    "uneven slices": ("HOP", 4, 38, -1),
    "gaps": ("HOP", 9, 4),
    "cumulate": ("CUMULATE", 2, 24, 5),
}


@pytest.mark.parametrize(("seed", "arguments"), [(1, ()), (2, NO_CACHE), (3, ())])
def test_a_row_counts_in_the_windows_that_are_still_open(calve, seed, arguments):
    runs = random_runs(seed)
    queries, expected, dropped = {}, {}, 0
    for name, (kind, *lengths) in SHAPES.items():
        windows = window(kind, *lengths[kind == "TUMBLE" :])
        groups, late = fixed_model(runs, kind, *lengths)
        queries[name] = grouped(windows, CALLS)
        expected[name] = [
            [*key, len(ns), sum(ns), max(map(str, ns)), ns[-1]] for key, ns in groups.items()
        ]
        queries[f"{name} distinct"] = grouped(windows, "COUNT(DISTINCT n), SUM(DISTINCT n), 0, 0")
        expected[f"{name} distinct"] = [
            [*key, len(set(ns)), sum(set(ns)), 0, 0] for key, ns in groups.items()
        ]
        dropped += 2 * late

    changes, late = feed(calve, job(queries, 7), runs, *arguments)
    for name, rows in expected.items():
        assert in_order(changes.rows(name)) == in_order(rows), name
    assert late == dropped > 0


@pytest.mark.parametrize(("seed", "arguments"), [(1, ()), (2, NO_CACHE), (3, ())])
def test_a_row_behind_the_watermark_joins_a_session_that_is_open(calve, seed, arguments):
    runs = random_runs(seed)
    sessions = window("SESSION", 4)
    queries = {
        "aggregate": grouped(sessions, "COUNT(*), SUM(n)"),
        "rows": grouped(sessions, "COUNT(*), SUM(n)", "n >= 0"),
    }
    groups, dropped = session_model(runs, 4)
    changes, late = feed(calve, job(queries, 5), runs, *arguments)
    for name in queries:
        expected = [[*key, len(ns), sum(ns)] for key, ns in groups.items()]
        assert in_order(changes.rows(name)) == in_order(expected), name
    assert late == 2 * dropped > 0


@pytest.mark.parametrize("kind", ["TUMBLE", "SESSION"])
def test_late_rows_and_rows_with_no_time_are_kept_as_dead_letters(calve, kind):
    sql = job({"counts": grouped(window(kind, 10), "SUM(n)")}, 4)
    calve.write_jsonl("in/1", [{"k": 1, "n": 1, "second": 5}, {"k": 1, "n": 2, "second": 100}])
    calve.run_sql(sql, *LEAVE_OPEN)
    calve.write_jsonl("in/2", [{"k": 7, "n": 4, "second": 6}, {"k": 8, "n": 8}])
    assert "time is NULL" in calve.run_sql(sql, code=1).stderr

    changes = Changes()
    changes.add(calve.run_sql(sql, "-D", "dead-letter.table=db.rejected", code=3).stdout)
    assert changes.rows("counts") == [[1, 100, 110, 2]]
    kept = calve.run(
        "sql",
        "--output",
        "jsonl",
        "-e",
        "SELECT CAST(raw AS STRING) AS raw, reason FROM db.rejected",
    ).rows
    reasons = {json.loads(row["raw"])["k"]: row["reason"] for row in kept}
    assert len(kept) == 2
    assert "the watermark was already 1970-01-01 00:01:37" in reasons[7]
    assert "time is NULL" in reasons[8]


def test_nothing_is_kept_once_windows_have_closed(calve):
    calls = "COUNT(DISTINCT n), LISTAGG(CAST(n AS STRING))"
    shapes = [("TUMBLE", 5), ("HOP", 2, 30), ("CUMULATE", 2, 20), ("SESSION", 4)]
    queries = {shape[0]: grouped(window(*shape), calls) for shape in shapes}
    queries["sums"] = grouped(window("HOP", 1, 30), "SUM(n), 0")
    queries["rows"] = grouped(window("SESSION", 4), calls, "n >= 0")
    sql = job(queries, 5, SOURCE.replace("events", "all_events"))
    sql = sql.replace(
        "EXECUTE", "CREATE VIEW events AS SELECT * FROM all_events WHERE n IS NOT NULL; EXECUTE"
    )

    def state_bytes():
        newest = max(calve.warehouse.rglob("state-*/checkpoint-*.json"))
        files = json.loads(newest.read_text().split("\n", 1)[1])["state"]["files"]
        return sum(file["bytes"] for file in files.values())

    rows = ({"k": n // 4, "n": n, "second": n // 1000 + n % 4 * 3} for n in range(8000))
    calve.write_jsonl("in/1", rows)
    calve.run_sql(sql, *LEAVE_OPEN, "-D", "state.shards=1")
    assert state_bytes() > 10**6
    calve.write_jsonl("in/2", [{"second": 1000}])
    calve.run_sql(sql, *LEAVE_OPEN)
    assert state_bytes() < 1000


def test_a_long_session_in_batch_mode(calve):
    seconds = [*range(20_000), *range(20_010, 20_020)]
    calve.write_jsonl("in", ({"k": 1, "second": second} for second in reversed(seconds)))
    rows = calve.query(
        f"""SET 'execution.runtime-mode' = 'batch'; {SOURCE}
        SELECT COUNT(*) AS n, MIN(second) AS least FROM {window("SESSION", 1)}
        GROUP BY window_start ORDER BY least"""
    )
    assert rows == [{"n": 20_000, "least": 0}, {"n": 10, "least": 20_010}]


def test_a_query_over_many_windows_copies_no_rows_and_finds_none_late(calve):
    calve.write_jsonl("in", ({"k": 1, "second": second} for second in range(99_999, -1, -1)))
    hops = window("HOP", 60, 86_400).replace("TABLE events", "(TABLE events LIMIT 1000000)")
    rows = calve.query(
        f"{SOURCE} SELECT SUM(n) AS n FROM ({grouped(hops, 'COUNT(*) AS n')})", "--memory", "64MiB"
    )
    assert rows == [{"n": 100_000 * 1440}]


def test_times_with_microseconds(calve):
    source = SOURCE.replace("TO_TIMESTAMP_LTZ(second, 0)", "CAST(text AS TIMESTAMP(6))")
    source = source.replace("second BIGINT", "text STRING").replace(f"'{DELAY}'", "'0'")
    first = f"""(SELECT k, window_time AS ts, SUM(n) AS n FROM {window("TUMBLE", 1)}
        GROUP BY k, window_start, window_end, window_time)"""
    queries = {"twice": grouped(window("TUMBLE", 2).replace("TABLE events", first), "SUM(n)")}
    times = ["01.999100", "01.999900", "02.000000"]
    runs = [[{"k": 1, "n": 1, "text": f"1970-01-01 00:00:{time}"}] for time in times]
    changes, late = feed(calve, job(queries, 4, source), runs)
    assert (in_order(changes.rows("twice")), late) == ([[1, 0, 2, 2], [1, 2, 4, 1]], 0)


@pytest.mark.parametrize(
    ("query", "copies", "length_ms"),
    [
        (f"FROM {window('TUMBLE', 0.2, time='arrival')} GROUP BY window_start, window_end", 1, 200),
        (
            f"FROM {window('HOP', 0.1, 0.3, time='arrival')} GROUP BY window_start, window_end",
            3,
            300,
        ),
        ("FROM events GROUP BY SESSION(arrival, INTERVAL '0.1' SECOND)", 1, 100),
        ("FROM events GROUP BY TUMBLE(PROCTIME(), INTERVAL '0.1' SECOND)", 1, 100),
    ],
)
def test_the_clock_closes_windows_while_no_row_comes(calve, query, copies, length_ms):
    start, end = "window_start", "window_end"
    if "window_end" not in query:
        start, end = (
            query.split("BY ")[1].replace("(", f"_{edge}(", 1) for edge in ("START", "END")
        )
    source = SOURCE.replace("'in',", "'in', 'source.monitor-interval' = '20 ms',")
    (calve.folder / "in").mkdir()
    sql = f"{source} SELECT {start} AS s, {end} AS e, SUM(n) AS n {query}"
    process = calve.start_sql(sql, "--output", "jsonl")

    def results():
        return [json.loads(line) for line in process.stdout.split("\n")[:-1]]

    for sent in (1, 2):
        calve.write_jsonl("next", [{"n": 1, "file": sent}]).rename(calve.folder / f"in/{sent}")
        process.wait_until(lambda sent=sent: len(results()) == sent * copies)
    assert len(process.stop().rows) == 2 * copies
    for row in results():
        length = datetime.fromisoformat(row["e"]) - datetime.fromisoformat(row["s"])
        assert (length, row["n"]) == (timedelta(milliseconds=length_ms), 1)


@pytest.mark.parametrize(
    ("query", "line"),
    [
        (
            grouped(window("HOP", 1, 60), "SUM(n + 1)", "n > 0") + " HAVING window_end > NOW()",
            "by k in HOP(1 min every 1 s, in UTC) {keeps a row for each key and open slice; "
            "bounded by the watermark}",
        ),
        (grouped(window("SESSION", 5), "SUM(n)"), "by k in SESSION(5 s, in UTC) {keeps a row"),
        (grouped(window("TUMBLE", 5, time="arrival"), "SUM(n)"), "bounded by the clock"),
    ],
)
def test_an_aggregate_takes_the_place_of_its_windows(calve, query, line):
    calve.write("in", "")
    table, insert = printing("counts", query, 4)
    plan = calve.run_sql(f"{SOURCE}{table}EXPLAIN {insert}").stdout
    assert line in plan
    assert "Windows" not in plan


def by_clock(size):
    return f"""{SOURCE} CREATE TABLE IF NOT EXISTS db.t
        (since TIMESTAMP(3), n BIGINT, PRIMARY KEY (since) NOT ENFORCED);
        INSERT INTO db.t SELECT TUMBLE_START(arrival, {size}), SUM(n)
        FROM events GROUP BY TUMBLE(arrival, {size});"""


def test_a_later_run_waits_out_a_short_window_of_the_clock(calve):
    for n in (1, 2, 4):
        calve.write_jsonl(f"in/{n}", [{"n": n}])
        calve.run_sql(by_clock("INTERVAL '0.5' SECOND"))
    assert calve.query("SELECT SUM(n) AS n FROM db.t;") == [{"n": 7}]


def test_a_later_run_cannot_replace_the_result_of_a_long_one(calve):
    script = by_clock("INTERVAL '100000' DAY(6)")
    calve.write_jsonl("in/1", [{"n": 1}])
    for _ in range(2):
        calve.run_sql(script)
    calve.write_jsonl("in/2", [{"n": 2}])
    assert "after 2243-10-17 00:00:00.000 UTC" in calve.run_sql(script, code=1).stderr
    assert calve.query("SELECT n FROM db.t;") == [{"n": 1}]


def test_the_copies_of_a_slice_need_not_fit_in_memory(calve):
    calve.write_jsonl("in/1", [{"k": 1, "n": 1, "second": 10**6 + i % 2} for i in range(3000)])
    query = grouped(window("HOP", 1, 1000), "COUNT(*) FILTER (WHERE window_end > ts)")
    changes = Changes()
    changes.add(calve.run_sql(job({"q": query}, 4), "--memory", "64MiB").stdout)
    assert sorted(row[3] for row in changes.rows("q")) == [1500] * 2 + [3000] * 999

"""OVER in a stream: long frames, many peers, late rows, TTL, and what is refused."""

import random
import re
import time
from datetime import datetime, timedelta

import duckdb
import pytest

from tests.harness.streams import NO_CACHE
from tests.operator.fed_job import FedJob, as_multiset, table

COLUMNS = "id INT, k INT, n BIGINT, s STRING, ts TIMESTAMP(3)"


def events(delay=0, format="json"):
    times = f"pt AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '{delay}' SECOND"
    return table(f"{COLUMNS}, {times}", format)


def row(id, seconds=0, k=1, n=None, s=None):
    time_text = str(datetime(2024, 3, 1) + timedelta(seconds=seconds))
    return {"id": id, "k": k, "n": id if n is None else n, "s": s, "ts": time_text}


def over(window, *calls):
    columns = ", ".join(f"{call} OVER w" for call in calls)
    return f"SELECT id, {columns} FROM t WINDOW w AS ({window})", 1 + len(calls)


def count_late(result):
    found = re.search(r"(\d+) rows? dropped behind the watermark", result.stderr)
    return int(found[1]) if found else 0


def last(seconds):
    return f"RANGE BETWEEN INTERVAL '{seconds}' SECOND PRECEDING AND CURRENT ROW"


BY_KEY = "PARTITION BY k ORDER BY ts"
CALLS = [
    "COUNT(*)",
    "SUM(n)",
    "MIN(n)",
    "MAX(s)",
    "COUNT(DISTINCT s)",
    "SUM(n) FILTER (WHERE n > 9)",
]
BY_TIME = [
    over(f"{BY_KEY} {last(40)}", *CALLS),
    over(f"ORDER BY ts {last(2)}", "COUNT(*)"),
    over(f"{BY_KEY} RANGE CURRENT ROW", "SUM(n)"),
    over(BY_KEY, *CALLS, "RANK()", "DENSE_RANK()"),
]
# DuckDB must be told how to order rows of one time.
BY_ROWS = [
    over(f"{BY_KEY} ROWS 700 PRECEDING", *CALLS, "FIRST_VALUE(id)", "LAST_VALUE(id)"),
    over(f"{BY_KEY} ROWS 2 PRECEDING", "ARRAY_AGG(id)", "MAX(n)"),
    over(f"{BY_KEY} ROWS UNBOUNDED PRECEDING", *CALLS),
    over(BY_KEY, "ROW_NUMBER()", "LAG(s)", "LAG(id, 600, -1)", "LEAD(id, -2)"),
]
SEVERAL = (
    f"""SELECT id, SUM(n) OVER ({BY_KEY} {last(9)}), RANK() OVER ({BY_KEY}),
      MAX(n) OVER (PARTITION BY s ORDER BY ts), COUNT(*) OVER ({BY_KEY} {last(30)}),
      MIN(id) OVER ({BY_KEY} {last(9)}) FROM t""",
    6,
)


def test_each_frame_agrees_with_duckdb(calve):
    """One time has more rows than a call brings, and one gap empties a long RANGE at once."""
    rng = random.Random(1)
    rows, now = [], 0
    for id in range(16000):
        is_burst = 3000 <= id < 12000
        now += 45 if id == 13000 else not is_burst and rng.random() < 0.05
        k = rng.choice([0] * 12 + [None, rng.randrange(50)])
        s = rng.choice([None, f"word {rng.randrange(400)}"])
        rows.append(row(id, now - (0 if is_burst else rng.randrange(3)), k, rng.randrange(99), s))
    queries = [*BY_TIME, SEVERAL, *BY_ROWS]
    job = FedJob(calve, events(3), *queries)
    job.feed(rows[:5000])
    job.feed(rows[5000:12500], *NO_CACHE)
    job.feed(rows[12500:], "--parallelism", 3, ends=True)

    with duckdb.connect() as oracle:
        oracle.execute(
            f"CREATE TABLE t ({COLUMNS}); COPY t FROM '{calve.folder}/t.jsonl' (FORMAT JSON)"
        )
        for number, (query, width) in enumerate(queries):
            text = query.replace("BY ts", "BY ts, id") if (query, width) in BY_ROWS else query
            assert as_multiset(job.rows(number)) == as_multiset(oracle.execute(text).fetchall()), (
                query
            )


def test_peers_keep_their_order_and_share_a_list(calve):
    job = FedJob(calve, events(), over(f"{BY_KEY} {last(1)}", "LISTAGG(s)"))
    rows = [row(id, id // 50, id % 2, s=str(id // 50)) for id in range(150)]
    printed = job.feed(rows, ends=True).stdout
    lists = [",".join(times) for times in ("0" * 25, "0" * 25 + "1" * 25, "1" * 25 + "2" * 25)]
    assert as_multiset(job.rows()) == as_multiset([id, lists[id // 50]] for id in range(150))
    ids = [int(line.split("[[")[1].split(",")[0]) for line in printed.splitlines()]
    assert [id for id in ids if id % 2] == list(range(1, 150, 2))


@pytest.mark.parametrize(
    ("frame", "taken"),
    [
        ("ROWS 5 PRECEDING", [[4, 8], [5, 13], [6, 6]]),
        (last(99), [[4, 8], [5, 13], [6, 6]]),
        ("ROWS UNBOUNDED PRECEDING", []),
        ("", []),
    ],
)
def test_a_bounded_frame_takes_a_late_row_that_is_the_latest_of_its_partition(calve, frame, taken):
    job = FedJob(calve, events(), over(f"{BY_KEY} {frame}", "SUM(n)"))
    job.feed([row(1, 10), row(3, 20), row(9, 50, k=9)])
    late = [row(7, 15), row(8, 20), row(5, 40), row(4, 30), row(6, 5, k=2)]
    assert count_late(job.feed(late, ends=True)) == len(late) - len(taken)
    assert job.rows() == sorted([[1, 1], [3, 4], [9, 9], *taken])


def test_a_range_is_freed_once_it_has_passed(calve):
    """A late row shows it: only a partition that is gone can take one before its last."""
    job = FedJob(calve, events(), over(f"{BY_KEY} {last(10)}", "COUNT(*)", "MAX(n)"))
    job.feed([*(row(id, 100) for id in range(20000)), row(-1, 110, k=2)])
    assert count_late(job.feed([row(-2, 99), row(-3, 117, k=3)])) == 1
    job.feed([row(-4, 99), row(-5, 109, k=2)])
    assert [found for found in job.rows() if found[0] < -1] == [[-3, 1, -3], [-4, 1, -4]]


def test_no_row_gets_part_of_a_range_that_the_end_of_input_closed(calve):
    job = FedJob(calve, events(), over(f"{BY_KEY} {last(10)}", "SUM(n)"))
    job.feed([row(1, 100)], ends=True)
    assert count_late(job.feed([row(2, 110), row(3, 111), row(4, 120)], ends=True)) == 1
    assert job.rows() == [[1, 1], [3, 3], [4, 7]]


def test_a_range_on_the_clock(calve):
    window = "PARTITION BY k ORDER BY pt RANGE INTERVAL {} PRECEDING"
    short, long = (over(window.format(length), "SUM(n)") for length in ("'0.2' SECOND", "'1' HOUR"))
    job = FedJob(calve, events(), short, long)
    job.feed([row(1), row(2)])
    time.sleep(0.25)
    job.feed([row(4)])
    assert (job.rows(0), job.rows(1)) == ([[1, 1], [2, 3], [4, 4]], [[1, 1], [2, 3], [4, 7]])


def test_a_query_over_bounded_input_also_takes_rows_as_they_came(calve):
    calve.write_jsonl("t.jsonl", [row(4), row(1), row(2)])
    hour = "RANGE INTERVAL '1' HOUR PRECEDING"
    calls = f"SUM(n) OVER w AS a, RANK() OVER w AS b, MIN(n) OVER (w {hour}) AS c"
    found = calve.query(f"{events()}SELECT {calls} FROM t WINDOW w AS (ORDER BY pt)")
    assert [list(result.values()) for result in found] == [[4, 1, 4], [5, 2, 1], [7, 3, 1]]


def test_a_range_on_a_computed_instant(calve):
    query = over(f"ORDER BY lt {last(1.5)}", "SUM(n)")
    prelude = table("id INT, n BIGINT, lt AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR lt AS lt")
    job = FedJob(calve, prelude, query)
    job.feed([row(1), row(2), row(4)], ends=True)
    assert job.rows() == [[1, 1], [2, 3], [4, 4]]


def test_under_a_ttl_a_partition_lives_or_goes_whole(calve_with_faults):
    """Key 1 is never idle, though the first rows of its frame are far older than the TTL."""
    window = "PARTITION BY k ORDER BY pt ROWS 1500 PRECEDING"
    query = over(window, "SUM(n)", "MIN(n)", "COUNT(DISTINCT n)", "LAG(n, 1400)")
    job = FedJob(calve_with_faults, "SET 'table.exec.state.ttl' = '1 h';\n" + events(), query)
    job.feed([*(row(id) for id in range(1500)), row(-1, k=2)])
    for turn, minutes in enumerate((25, 50, 105, 130, 160)):
        id = 1500 + turn
        records = [row(id), row(-2, k=2)] if minutes == 160 else [row(id)]
        job.feed(records, env={"CALVE_CLOCK_AHEAD_MS": str(minutes * 60_000)})
    results = {found[0]: found[1:] for found in job.rows()}
    assert results[id] == [sum(range(id - 1500, id + 1)), id - 1500, 1501, id - 1400]
    assert results[-2] == [-2, -2, 1, None]


def test_what_a_stream_cannot_do_is_refused(calve):
    refusals = {
        f"LEAD(n) OVER ({BY_KEY})": "LEAD cannot read rows that are still to come",
        f"NTILE(2) OVER ({BY_KEY})": "NTILE needs the size of its partition",
        "SUM(n) OVER (ORDER BY n)": "must be ordered by one time attribute",
        "SUM(n) OVER (ORDER BY ts DESC)": "must be ordered by one time attribute",
        "SUM(n) OVER (ORDER BY ts, id)": "must be ordered by one time attribute",
        "SUM(n) OVER (PARTITION BY k)": "must be ordered by one time attribute",
        f"SUM(n) OVER ({BY_KEY} ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)": "end at the current",
        f"SUM(n) OVER ({BY_KEY} RANGE INTERVAL '1' MONTH PRECEDING)": "cannot be in months",
        f"APPROX_COUNT_DISTINCT(n) OVER ({BY_KEY} ROWS 3 PRECEDING)": "cannot take rows back",
    }
    for call, words in refusals.items():
        job = FedJob(calve, events(), (f"SELECT {call} FROM t", 1))
        assert words in job.feed([], code=1).stderr

    updates = events(format="debezium-json")
    job = FedJob(calve, updates, over(BY_KEY, "SUM(n)"))
    assert "OVER takes only inserts" in job.feed([], code=1).stderr

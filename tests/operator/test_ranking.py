"""Top-N, deduplication and sorting in a stream, beyond what Flink's cases can show."""

import json
import random
import time
from datetime import datetime, timedelta

import pytest

from tests.harness.streams import LEAVE_OPEN, NO_CACHE, Changes, printing


def table(columns="", format="json"):
    whole = ", 'debezium-json.whole-old-rows' = 'true'" * (format == "debezium-json")
    return f"""CREATE TABLE t (id INT, k INT, v INT {columns})
        WITH ('connector' = 'filesystem', 'path' = 't.jsonl', 'format' = '{format}' {whole});\n"""


TIMED = table(", ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '10' SECOND")
WINDOWS = "TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))"


def at(seconds):
    return str(datetime(2024, 5, 1) + timedelta(seconds=seconds))


def ranked(columns, order, test, function="ROW_NUMBER", source="t", partition="k"):
    window = f"{function}() OVER (PARTITION BY {partition} ORDER BY {order})"
    return f"SELECT {columns} FROM (SELECT *, {window} AS rn FROM {source}) WHERE {test}"


def dead_letters(calve):
    sql = "SELECT reason, CAST(raw AS STRING) AS raw FROM dead"
    rows = calve.run("sql", "-e", sql, "--output", "jsonl").rows
    return [(row["reason"], json.loads(row["raw"])) for row in rows]


class Job:
    """Queries of two columns each, as one job that is run again as its input grows."""

    def __init__(self, calve, prelude, queries):
        self.calve = calve
        self.changes = Changes()
        tables, inserts = zip(*(printing(*named, 2) for named in queries.items()), strict=True)
        self.sql = f"{prelude}{''.join(tables)}EXECUTE STATEMENT SET BEGIN\n{''.join(inserts)}END;"

    def feed(self, records, *arguments, **options):
        with (self.calve.folder / "t.jsonl").open("a") as out:
            out.writelines(json.dumps(record) + "\n" for record in records)
        result = self.calve.run_sql(self.sql, *arguments, **options)
        self.changes.add(result.stdout)
        return result

    def rows(self, name):
        return sorted(self.changes.rows(name), key=str)


# Each is a function, a test of the rank in SQL and in Python, and whether the rank is shown.
TOPS = [
    ("ROW_NUMBER", "rn = 1", lambda rank: rank == 1, False),
    ("ROW_NUMBER", "rn <= 5", lambda rank: rank <= 5, True),
    ("ROW_NUMBER", "NOT rn > 5", lambda rank: rank <= 5, False),
    ("ROW_NUMBER", "rn IN (2, 3, 7)", lambda rank: rank in (2, 3, 7), False),
    ("ROW_NUMBER", "rn = 3 OR rn = 4", lambda rank: rank in (3, 4), False),
    ("ROW_NUMBER", "rn < 1", lambda rank: False, True),
    ("ROW_NUMBER", "rn <= 300", lambda rank: rank <= 300, False),
    ("ROW_NUMBER", "rn BETWEEN 280 AND 300", lambda rank: 280 <= rank <= 300, True),
    ("RANK", "rn = 1", lambda rank: rank == 1, True),
    ("RANK", "rn BETWEEN 3 AND 40", lambda rank: 3 <= rank <= 40, True),
    ("RANK", "rn < 9", lambda rank: rank < 9, False),
    ("DENSE_RANK", "rn <= 3", lambda rank: rank <= 3, True),
    ("DENSE_RANK", "rn = 2", lambda rank: rank == 2, False),
]


def expected_top(live, function, wanted, shown):
    """`live` is in the order of arrival, which settles ties. NULL is the least."""
    rows = []
    for key in {row["k"] for row in live}:
        members = [row for row in live if row["k"] == key]
        members.sort(key=lambda row: 1 if row["v"] is None else -row["v"])
        first_places = {}
        for place, row in enumerate(members, 1):
            first = first_places.setdefault(row["v"], place)
            rank = {"ROW_NUMBER": place, "RANK": first, "DENSE_RANK": len(first_places)}[function]
            if wanted(rank):
                rows.append([row["id"], rank if shown else row["v"]])
    return sorted(rows, key=str)


@pytest.mark.parametrize("source", ["appends", "retractions", "upserts"])
def test_a_top_follows_random_changes(calve, source):
    chance = random.Random(source)
    key = ", PRIMARY KEY (id) NOT ENFORCED" * (source == "upserts")
    queries = {
        str(number): ranked("id, rn" if shown else "id, v", "v DESC", test, function)
        for number, (function, test, _, shown) in enumerate(TOPS)
    }
    job = Job(calve, table(key, "json" if source == "appends" else "debezium-json"), queries)
    live, ids = [], iter(range(10**6))

    def change(leaving):
        """One key is hot. Without a primary key, whole rows repeat."""
        row = {
            "id": chance.randrange(40) if source == "retractions" else next(ids),
            "k": chance.choice([0, 0, 0, 0, 0, None, chance.randrange(30)]),
            "v": chance.choice([None, *range(25)]),
        }
        if source == "appends" or not live or chance.random() > leaving:
            live.append(row)
            return row if source == "appends" else {"op": "c", "after": row}
        before = chance.choice(live)
        live.remove(before)
        if chance.random() < 0.7:
            return {"op": "d", "before": before}
        row |= {"id": before["id"], "v": (before["v"] or 0) + 1}
        live.append(row)
        return {"op": "u", "before": before, "after": row}

    steps = [(20, 0.3), (2500, 0.1), (5, 0.5), (1500, 0.5), (2200, 0.95), (300, 0.2)]
    for number, (count, leaving) in enumerate(steps):
        arguments = NO_CACHE if number % 3 == 1 else ("--parallelism", 1 + number % 3)
        job.feed([change(leaving) for _ in range(count)], *arguments)
        for name, (function, test, wanted, shown) in zip(queries, TOPS, strict=True):
            assert job.rows(name) == expected_top(live, function, wanted, shown), (number, test)


def test_rows_of_one_time_are_sorted_however_many_they_are(calve):
    chance = random.Random(1)
    rows = [
        {"id": number, "v": chance.randrange(500), "ts": at(chance.choice([1, 2, 2, 2, 2, 3, 7]))}
        for number in range(9000)
    ]
    job = Job(calve, TIMED, {"sorted": "SELECT id, v FROM t ORDER BY ts, v DESC"})
    assert job.feed(rows[:4000], *LEAVE_OPEN).stdout == ""
    printed = job.feed(rows[4000:], "--parallelism", 3).stdout.splitlines()
    rows.sort(key=lambda row: (row["ts"], -row["v"]))
    assert printed == [f"sorted> +I[[{row['id']},{row['v']}]]" for row in rows]


LATE = {
    "window": (
        ranked("id, k", "v", "rn <= 2", source=WINDOWS, partition="window_start, window_end"),
        [[1, 1], [2, 2], [4, 4]],
    ),
    "sort": ("SELECT id, k FROM t ORDER BY ts", [[1, 1], [2, 2], [4, 4]]),
}


@pytest.mark.parametrize("name", LATE)
def test_a_late_row_goes_to_the_dead_letter_table(calve, name):
    query, expected = LATE[name]
    job = Job(calve, f"SET 'dead-letter.table' = 'dead';\n{TIMED}", {name: query})
    rows = [{"id": n, "k": n, "v": n, "ts": at(s)} for n, s in enumerate([5, 100, 20, 95], 1)]
    job.feed(rows[:2], *LEAVE_OPEN)
    assert job.rows(name) == expected[:1]
    job.feed(rows[2:])
    assert job.rows(name) == expected
    [(reason, row)] = dead_letters(calve)
    assert "the watermark was already 2024-05-01 00:01:30" in reason
    assert row["id"] == 3


def test_the_first_row_by_time_is_late_only_if_its_key_gave_a_later_one(calve):
    prelude = f"SET 'dead-letter.table' = 'dead';\n{TIMED}"
    job = Job(calve, prelude, {"first": ranked("id, k", "ts", "rn = 1")})
    rows = [(1, 5), (2, 100), (1, 4), (1, 5), (1, 6), (2, 20), (3, 30), (3, 29)]
    rows = [{"id": n, "k": k, "ts": at(s)} for n, (k, s) in enumerate(rows, 1)]
    job.feed(rows[:2], *LEAVE_OPEN)
    job.feed(rows[2:], *LEAVE_OPEN)
    assert job.rows("first") == [[1, 1], [6, 2], [8, 3]]
    job.feed([])
    assert job.rows("first") == [[1, 1], [6, 2], [8, 3]]
    assert [row["id"] for _, row in dead_letters(calve)] == [3]


def test_the_last_row_and_a_top_take_rows_behind_the_watermark(calve):
    queries = {"last": ranked("id, k", "ts DESC", "rn = 1"), "top": ranked("id, k", "v", "rn = 1")}
    job = Job(calve, TIMED, queries)
    job.feed([{"id": 1, "k": 1, "v": 5, "ts": at(5)}, {"id": 2, "k": 2, "v": 5, "ts": at(100)}])
    job.feed([{"id": 3, "k": 1, "v": 4, "ts": at(6)}, {"id": 4, "k": 2, "v": 6, "ts": at(7)}])
    assert job.rows("last") == job.rows("top") == [[2, 2], [3, 1]]


@pytest.mark.parametrize(("ttl", "forgets"), [("1 ms", True), ("1 h", False)])
def test_a_key_starts_afresh_after_its_ttl(calve, ttl, forgets):
    orders = {"first": "pt", "earliest": "ts", "latest": "ts DESC", "top": "v"}
    queries = {name: ranked("id, k", order, "rn = 1") for name, order in orders.items()}
    job = Job(calve, f"SET 'table.exec.state.ttl' = '{ttl}';\n{TIMED}", queries)
    job.feed([{"id": 1, "k": 1, "v": 1, "ts": at(1)}])
    time.sleep(0.01)
    job.feed([{"id": 2, "k": 1, "v": 2, "ts": at(2)}])
    for name in orders:
        kept = [[2 if name == "latest" else 1, 1]]
        assert job.rows(name) == ([[1, 1], [2, 1]] if forgets else kept), name


@pytest.mark.parametrize("last", [2, 300])
def test_the_retraction_of_a_forgotten_row_is_ignored(calve, last):
    prelude = "SET 'table.exec.state.ttl' = '1 ms';\n" + table(format="debezium-json")
    job = Job(calve, prelude, {"top": ranked("id, k", "v", f"rn <= {last}")})
    old, new = {"id": 1, "k": 1, "v": 1}, {"id": 2, "k": 1, "v": 2}
    job.feed([{"op": "c", "after": old}])
    time.sleep(0.01)
    job.feed([{"op": "c", "after": new}, {"op": "d", "before": old}])
    assert job.rows("top") == [[1, 1], [2, 1]]


def test_the_latest_change_of_a_changelog_leads_by_processing_time(calve):
    source = table(", pt AS PROCTIME(), PRIMARY KEY (id) NOT ENFORCED", "debezium-json")
    job = Job(calve, source, {"latest": ranked("id, v", "pt DESC", "rn = 1")})
    rows = [{"id": number, "k": 1, "v": 0} for number in range(3)]
    job.feed({"op": "c", "after": row} for row in rows)
    assert job.rows("latest") == [[2, 0]]
    job.feed([{"op": "u", "after": rows[0] | {"v": 1}}])
    assert job.rows("latest") == [[0, 1]]
    job.feed([{"op": "d", "before": {"id": 0}}])
    assert job.rows("latest") == [[2, 0]]


def test_a_bounded_query_ranks_by_arrival_at_any_parallelism(calve):
    calve.write_jsonl("t.jsonl", ({"id": n, "k": n % 2, "ts": at(0)} for n in range(100_000)))
    orders = {"pt": [0, 1], "pt DESC": [99_998, 99_999], "ts DESC": [99_998, 99_999]}
    for order, expected in orders.items():
        rows = calve.query(TIMED + ranked("id", order, "rn = 1"), "--parallelism", 3)
        assert sorted(row["id"] for row in rows) == expected, order


SUMS = "(SELECT k, id, SUM(v) AS v FROM t GROUP BY k, id)"
UPSERTS = {
    "last row": (ranked("k, id, v", "ts DESC", "rn = 1"), "a", [(1, 3, 7), (2, 4, 1)]),
    "best row": (ranked("k, id, v", "v DESC", "rn = 1"), "a", [(1, 2, 9), (2, 4, 1)]),
    "by rank": (
        ranked("k, rn, id", "v DESC", "rn <= 2"),
        "a, b",
        [(1, 1, 2), (1, 2, 3), (2, 1, 4)],
    ),
    "by the input's key": (
        ranked("k, id, v", "v DESC", "rn <= 2", source=SUMS),
        "a, b",
        [(1, 2, 9), (1, 3, 7), (2, 4, 1)],
    ),
}


@pytest.mark.parametrize("name", UPSERTS)
def test_a_result_lands_by_its_key_with_no_materialiser(calve, name):
    query, key, expected = UPSERTS[name]
    target = f"CREATE TABLE best (a BIGINT, b BIGINT, c BIGINT, PRIMARY KEY ({key}) NOT ENFORCED);"
    rows = [(1, 1, 5), (2, 1, 9), (3, 1, 7), (4, 2, 1)]
    for count in (1, 2, 4):
        records = [{"id": n, "k": k, "v": v, "ts": at(n)} for n, k, v in rows[:count]]
        calve.write_jsonl("t.jsonl", records)
        calve.run_sql(f"{TIMED}{target} INSERT INTO best {query}")
    found = calve.run("sql", "-e", "SELECT * FROM best", "--output", "jsonl").rows
    assert sorted(tuple(row.values()) for row in found) == expected

    plan = calve.run("sql", "-e", f"{TIMED} EXPLAIN INSERT INTO best {query}").stdout
    assert "for each k" in plan
    assert "Materialize" not in plan


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        (ranked("id", "ts", "rn = 1"), None),
        (ranked("id", "pt", "rn <= 3"), None),
        (ranked("id", "v", "rn < 3", source=WINDOWS, partition="window_start, window_end"), None),
        ("SELECT id FROM t ORDER BY pt, v LIMIT 0", None),
        (ranked("id", "pt DESC", "rn = 1"), '"Keep the last row by arrival for each k" updates'),
        (ranked("id", "v", "rn <= 3"), "updates and deletes rows"),
        ("SELECT id FROM t ORDER BY v", "a stream can be sorted only by rising time"),
        ("SELECT id FROM t ORDER BY ts DESC", "a stream can be sorted only by rising time"),
        ("SELECT id FROM t ORDER BY ts OFFSET 2", "this OFFSET needs a limit"),
        (
            ranked(
                "id", "v", "rn < 3", "RANK", WINDOWS.replace("ts", "pt"), "window_start, window_end"
            ),
            '"Top 2 of RANK by v for each window_start, window_end" updates',
        ),
    ],
)
def test_what_a_table_that_only_appends_can_take(calve, query, complaint):
    calve.write("t.jsonl", "")
    sql = f"{TIMED} CREATE TABLE log (id INT); INSERT INTO log {query}"
    assert (complaint or "") in calve.run_sql(sql, code=1 if complaint else 0).stderr

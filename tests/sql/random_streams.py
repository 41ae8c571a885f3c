"""Random changes, and random queries over them for calve and DuckDB.

Every relation has the columns (k INT, v BIGINT, s STRING), so any operator can stand on any other.
"""

import datetime
from dataclasses import dataclass

from tests.harness.changes import PLACEHOLDER, change, source_table

COLUMNS = "id INT, k INT, v BIGINT, s STRING"
DELAY_SECONDS = 6
TIMED = f"{COLUMNS}, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '{DELAY_SECONDS}' SECOND"
TABLES = (
    source_table(TIMED, "json", name="a", path="a.jsonl")
    + source_table(TIMED, "json", name="b", path="b.jsonl")
    + source_table(TIMED, "json", name="c", path="c.jsonl")
    + source_table(COLUMNS, name="r", path="r.jsonl")
    + source_table(f"{COLUMNS}, PRIMARY KEY (id) NOT ENFORCED", name="u", path="u.jsonl")
)


def values(rng):
    return {
        "k": rng.choice([None, 0, 1, 1, 2, 3, 4, 5]),
        "v": rng.choice([None, *range(-3, 9)]),
        "s": rng.choice([None, "", "x", "y", "a rather longer text"]),
    }


def appends(rng, count):
    """Out of order, never late, and with no two at one time."""
    seconds = sorted(rng.sample(range(3 * count), count), key=lambda s: s + rng.uniform(0, 5))
    start = datetime.datetime(2024, 5, 1)
    rows = [
        {"id": i, **values(rng), "ts": str(start + datetime.timedelta(seconds=second))}
        for i, second in enumerate(seconds)
    ]
    return rows, rows


def versions(rng, count):
    """In order, since a deduplication gives no version that is older than the one it holds."""
    rows = sorted(appends(rng, count)[0], key=lambda row: row["ts"])
    return rows, rows


def retractions(rng, count):
    """With equal rows, and with whole old ones."""
    events, live = [], []
    for _ in range(count):
        op = rng.choice("cccuud") if live else "c"
        before = live.pop(rng.randrange(len(live))) if op != "c" else None
        after = rng.choice(live) if live and rng.random() < 0.2 else {"id": 0, **values(rng)}
        if op != "d":
            live.append(after)
        events.append(logged_whole(change(op, before, after if op != "d" else None)))
    return events, live


def logged_whole(event):
    return event | {"source": event["source"] | {"connector": "mysql"}}


def upserts(rng, count):
    """With no old rows, and with replays, placeholders and deletes of keys that are absent."""
    events, live = [], {}
    while len(events) < count:
        key = rng.randrange(count // 3)
        if rng.random() < 0.2:
            live.pop(key, None)
            event = change("d", before={"id": key})
        elif key in live and rng.random() < 0.3:
            live[key] = {"id": key, **values(rng), "s": live[key]["s"]}
            event = change("u", after=live[key] | {"s": PLACEHOLDER})
        else:
            live[key] = {"id": key, **values(rng)}
            event = change(rng.choice("cu"), after=live[key])
        events += [event] * rng.choice([1, 1, 1, 2])
    return events, list(live.values())


SOURCES = {"a": appends, "b": appends, "c": versions, "r": retractions, "u": upserts}


@dataclass(frozen=True)
class Query:
    ours: str
    theirs: str


def fill(template, *inputs):
    """A template is one text, or calve's and then DuckDB's."""
    ours, theirs = (template, template) if isinstance(template, str) else template
    return Query(
        ours.format(*(f"({query.ours})" for query in inputs)),
        theirs.format(*(f"({query.theirs})" for query in inputs)),
    )


def seconds(count):
    return f"INTERVAL '{count}' SECOND"


def windows(kind, table):
    """The table's rows with their windows, of 20 seconds at most."""
    if kind == "SESSION":
        gap = f"ts - LAG(ts) OVER (PARTITION BY k ORDER BY ts) > {seconds(12)}"
        number = "COUNT(*) FILTER (gap) OVER (PARTITION BY k ORDER BY ts)"
        return (
            f"TABLE(SESSION(TABLE {table} PARTITION BY k, DESCRIPTOR(ts), {seconds(12)}))",
            f"(SELECT *, MIN(ts) OVER w AS window_start, MAX(ts) OVER w + {seconds(12)} window_end "
            f"FROM (SELECT *, {number} AS n FROM (SELECT *, {gap} AS gap FROM {table})) "
            "WINDOW w AS (PARTITION BY k, n))",
        )
    whole, step = (f"time_bucket({seconds(size)}, ts)" for size in (20, 5))
    sizes, start, end = {
        "TUMBLE": (seconds(20), whole, f"{whole} + {seconds(20)}"),
        "HOP": (
            f"{seconds(5)}, {seconds(20)}",
            f"{step} - i * {seconds(5)}",
            f"{step} + (4 - i) * {seconds(5)}",
        ),
        "CUMULATE": (f"{seconds(5)}, {seconds(20)}", whole, f"{whole} + (i + 1) * {seconds(5)}"),
    }[kind]
    return (
        f"TABLE({kind}(TABLE {table}, DESCRIPTOR(ts), {sizes}))",
        f"(SELECT {table}.*, {start} AS window_start, {end} AS window_end "
        f"FROM {table}, range({1 if kind == 'TUMBLE' else 4}) AS steps (i) WHERE ts < {end})",
    )


JOINS = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
PAIRED = "COALESCE(x.k, y.k) AS k, COALESCE(x.v, 20) - COALESCE(y.v, 10) AS v, y.s AS s"
IN_ORDER = "ORDER BY v DESC, s, k"


def timed_relation(rng):
    """A query that goes by the times of its rows."""
    table = rng.choice("ab")
    kind = rng.choice(["TUMBLE", "HOP", "CUMULATE", "SESSION"])
    one = windows(kind, table)
    left, right = (windows("TUMBLE" if kind == "SESSION" else kind, name) for name in "ab")
    bounds = "window_start, window_end"
    ending = "CAST(SECOND(window_end) AS STRING) AS s"
    frame = rng.choice(["ROWS BETWEEN 2", "ROWS BETWEEN UNBOUNDED", f"RANGE BETWEEN {seconds(20)}"])
    over = f"OVER (PARTITION BY k ORDER BY ts {frame} PRECEDING AND CURRENT ROW)"
    join = rng.choice(JOINS)

    def spellings(side):
        numbered = "SELECT k, v, s FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY"
        return [
            f"SELECT k, SUM(v) AS v, {ending} FROM {one[side]} GROUP BY k, {bounds}",
            f"SELECT k, COUNT(DISTINCT s) AS v, {ending} FROM {one[side]} GROUP BY {bounds}, k",
            f"{numbered} {bounds} {IN_ORDER}) AS n FROM {left[side]}) WHERE n <= 2",
            f"{numbered} k ORDER BY ts) AS n FROM {table}) WHERE n = 1",
            f"{numbered} k ORDER BY ts DESC) AS n FROM {table}) WHERE n = 1",
            f"SELECT k, SUM(v) {over} AS v, MAX(s) {over} AS s FROM {table}",
            f"SELECT {PAIRED} FROM a AS x {join} b AS y "
            f"ON x.k = y.k AND y.ts BETWEEN x.ts - {seconds(9)} AND x.ts + {seconds(4)}",
            f"SELECT {PAIRED} FROM (SELECT * FROM {left[side]}) AS x "
            f"{join} (SELECT * FROM {right[side]}) AS y ON x.k = y.k "
            "AND x.window_start = y.window_start AND x.window_end = y.window_end",
            f"SELECT {PAIRED} FROM a AS x "
            + [
                "LEFT JOIN latest FOR SYSTEM_TIME AS OF x.ts AS y ON x.k = y.k",
                "ASOF LEFT JOIN c AS y ON x.k = y.k AND x.ts >= y.ts",
            ][side],
        ]

    return Query(*rng.choice(list(zip(spellings(0), spellings(1), strict=True))))


VIEWS = """CREATE TEMPORARY VIEW latest AS SELECT k, v, s, ts FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM c) WHERE n = 1;
"""

RANKED = f"(SELECT *, ROW_NUMBER() OVER (PARTITION BY k {IN_ORDER}) AS n FROM {{}})"
UNARY = [
    "SELECT * FROM {} WHERE v > 1 OR s = 'x'",
    "SELECT CAST(MOD(v, 4) AS INT) AS k, CAST(k AS BIGINT) AS v, UPPER(s) AS s FROM {}",
    "SELECT DISTINCT k, v, s FROM {}",
    "SELECT k, SUM(v) AS v, MAX(s) AS s FROM {} GROUP BY k",
    "SELECT k, COUNT(DISTINCT v) AS v, MIN(s) AS s FROM {} GROUP BY k HAVING COUNT(*) > 1",
    "SELECT MAX(k) AS k, COUNT(*) FILTER (WHERE v > 0) AS v, s FROM {} GROUP BY s",
    "SELECT k, MIN(v) AS v, s FROM {} GROUP BY GROUPING SETS ((k), (k, s), (s))",
    "SELECT CAST(COUNT(s) AS INT) AS k, SUM(v) AS v, MIN(s) AS s FROM {} HAVING COUNT(*) > 0",
    f"SELECT k, v, s FROM {RANKED} WHERE n = 1",
    f"SELECT k, v, s FROM {RANKED} WHERE n <= 3",
    f"SELECT k, v * 10 + n AS v, s FROM {RANKED} WHERE n BETWEEN 2 AND 3",
    f"SELECT * FROM {{}} {IN_ORDER} LIMIT 4",
    (
        "SELECT k, item AS v, s FROM {} AS t CROSS JOIN UNNEST(ARRAY[v, v + 1]) AS items (item)",
        "SELECT k, UNNEST([v, v + 1]) AS v, s FROM {}",
    ),
]
BINARY = [
    *(
        f"SELECT {PAIRED} FROM {{}} AS x {join} {{}} AS y ON x.k = y.k AND x.s = y.s"
        for join in JOINS
    ),
    *(
        f"SELECT {PAIRED} FROM {{}} AS x {join} {{}} AS y ON x.v = y.v AND x.k < y.k"
        for join in JOINS
    ),
    "SELECT x.k, y.v, x.s FROM {} AS x LEFT JOIN "
    "(SELECT k, MAX(v) AS v FROM {} GROUP BY k) AS y ON x.k = y.k",
    "SELECT y.k, x.v, y.s FROM (SELECT k, SUM(v) AS v FROM {} GROUP BY k) AS x JOIN "
    "(SELECT k, MAX(s) AS s FROM {} GROUP BY k) AS y ON x.k IS NOT DISTINCT FROM y.k",
    "SELECT * FROM {} WHERE v IN (SELECT v FROM {} WHERE k > 2)",
    "SELECT * FROM {} WHERE v NOT IN (SELECT v FROM {} WHERE k = 2)",
    "SELECT * FROM {} AS x WHERE EXISTS (SELECT 1 FROM {} AS y WHERE y.k = x.k AND y.v > x.v)",
    "SELECT * FROM {} AS x WHERE NOT EXISTS (SELECT 1 FROM {} AS y WHERE y.k = x.k AND y.s = x.s)",
    "SELECT * FROM {} WHERE v > ALL (SELECT v FROM {} WHERE k = 3 AND s = 'x')",
    "SELECT * FROM {} WHERE v = (SELECT COUNT(*) FROM {} WHERE k = 3 AND s = 'x')",
    "SELECT * FROM {} WHERE v < (SELECT MAX(v) FROM {} WHERE k = 3)",
    *(
        f"SELECT * FROM {{}} {operator} SELECT * FROM {{}}"
        for operator in ["UNION ALL", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]
    ),
]


def relation(rng, depth):
    if depth == 0:
        if rng.random() < 0.25:
            return timed_relation(rng)
        return fill(f"SELECT k, v, s FROM {rng.choice('abrruu')}")
    if rng.random() < 0.55:
        return fill(rng.choice(UNARY), relation(rng, depth - 1))
    inputs = [relation(rng, depth - 1), relation(rng, rng.randrange(depth))]
    return fill(rng.choice(BINARY), *rng.sample(inputs, 2))

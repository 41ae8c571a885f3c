"""In whatever steps its changes come, a stream ends with DuckDB's rows over the final input."""

import json
import os
import random
from collections import Counter

import pytest

from tests.harness.oracle import connect
from tests.harness.queries import ask_each
from tests.harness.streams import LEAVE_OPEN, NO_CACHE, Changes, printing
from tests.sql.random_streams import COLUMNS, SOURCES, TABLES, VIEWS, fill, relation

SEEDS = range(int(os.environ.get("STREAM_SEEDS", "3")))
EVENTS, RUNS, PRINTED, LANDED = 45, 8, 30, 8


def with_key(query):
    """Where the result may have a key of its own, the planner is left to find it."""
    if "GROUP BY" in query.ours or "PARTITION BY" in query.ours:
        return fill("SELECT * FROM {} WHERE k IS NOT NULL", query)
    return fill("SELECT COALESCE(k, -1) AS k, v, s FROM {}", query)


def make_inputs(rng, database):
    events = {}
    for name, make in SOURCES.items():
        events[name], rows = make(rng, EVENTS)
        columns = f"{COLUMNS}, ts TIMESTAMP" if name in "abc" else COLUMNS
        database.execute(f"CREATE TABLE {name} ({columns})")
        marks = ", ".join("?" * len(rows[0]))
        database.executemany(f"INSERT INTO {name} VALUES ({marks})", [[*r.values()] for r in rows])
    return events


def make_script(printed, landed):
    pairs = [printing(f"q{i}", query.ours, 3) for i, query in enumerate(printed)]
    pairs += [
        (
            f"CREATE TABLE IF NOT EXISTS db.t{i} "
            "(k INT, v BIGINT, s STRING, PRIMARY KEY (k) NOT ENFORCED);\n",
            f"INSERT INTO db.t{i} {query.ours};\n",
        )
        for i, query in enumerate(landed)
    ]
    tables, inserts = ("".join(part) for part in zip(*pairs, strict=True))
    return f"{TABLES}{VIEWS}{tables}EXECUTE STATEMENT SET BEGIN\n{inserts}END;\n"


def feed(calve, rng, script, events):
    """Each run finds a few more lines in each input, and restores what the one before left."""
    changes = Changes()
    ends = {name: [*sorted(rng.choices(range(EVENTS), k=RUNS - 1)), None] for name in events}
    for run in range(RUNS):
        for name, lines in events.items():
            calve.write_jsonl(f"{name}.jsonl", lines[: ends[name][run]])
        arguments = ["--parallelism", rng.choice([1, 2, 3])]
        arguments += LEAVE_OPEN if run < RUNS - 1 else ()
        arguments += NO_CACHE if rng.random() < 0.2 else ()
        changes.add(calve.run_sql(script, *arguments).stdout)
    return changes


def as_multiset(rows):
    return Counter(json.dumps(list(row)) for row in rows)


@pytest.mark.parametrize("seed", SEEDS)
def test_folded_changes_equal_duckdb(calve, seed):
    rng = random.Random(seed)
    database = connect()
    events = make_inputs(rng, database)
    printed = [relation(rng, i % 4) for i in range(PRINTED)]
    landed = [with_key(relation(rng, rng.randint(1, 2))) for _ in range(LANDED)]
    changes = feed(calve, rng, make_script(printed, landed), events)

    answers = [database.execute(query.theirs).fetchall() for query in printed]
    assert sum(map(bool, answers)) > PRINTED / 2
    batches = ask_each(calve, TABLES + VIEWS, [query.ours for query in printed])
    for i, (query, expected) in enumerate(zip(printed, answers, strict=True)):
        assert as_multiset(batches[i]) == as_multiset(expected), query.ours
        assert as_multiset(changes.rows(f"q{i}")) == as_multiset(expected), query.ours

    # Of the rows that share a key, a table shows the one that came last.
    tables = ask_each(calve, "", [f"SELECT * FROM db.t{i}" for i in range(LANDED)])
    for query, rows in zip(landed, tables, strict=True):
        expected = database.execute(query.theirs).fetchall()
        assert sorted(row[0] for row in rows) == sorted({row[0] for row in expected}), query.ours
        assert set(map(tuple, rows)) <= set(expected), query.ours

"""COLLECT and PERCENTILE, over more values than their states hold without summing up."""

import random
import statistics
from collections import Counter, defaultdict

import pytest

from tests.harness.changes import create, delete, source_table
from tests.harness.queries import ask
from tests.harness.streams import NO_CACHE, Changes, printing

SOURCE = source_table("id INT, k INT, n INT, PRIMARY KEY (id) NOT ENFORCED", name="t")
QUERY = "SELECT k, COLLECT(CAST(n AS STRING)), PERCENTILE(n, 0.5) FROM t GROUP BY k"


def tallies(live):
    groups = defaultdict(list)
    for k, n in live.values():
        groups[k].append(n)
    return {k: [Counter(map(str, ns)), statistics.median(ns)] for k, ns in groups.items()}


def test_a_stream_and_a_batch_count_the_live_rows(calve):
    rng = random.Random(5)
    log, live, changes = [], {}, Changes()
    for adding, arguments in [(0.9, ()), (0.5, NO_CACHE), (0.3, ())]:
        for _ in range(3000):
            if live and rng.random() > adding:
                log.append(delete(id=(gone := rng.choice(list(live)))))
                del live[gone]
            else:
                k = rng.randrange(3)
                live[len(log)] = (k, n := rng.randrange(-5, 40**k))
                log.append(create(id=len(log), k=k, n=n))
        calve.write_jsonl("in.jsonl", log)
        changes.add(calve.run_sql(SOURCE + "".join(printing("q", QUERY, 3)), *arguments).stdout)
        assert {k: rest for k, *rest in changes.rows("q")} == tallies(live)
    rows = calve.query(f"{SOURCE}{QUERY};", "--parallelism", 3)
    assert {k: rest for k, *rest in map(dict.values, rows)} == tallies(live)


def test_a_multiset_is_stored_as_a_map(calve):
    ask(calve, "CREATE TABLE db.t (a MULTISET<STRING>, b DOUBLE MULTISET)")
    values = "(VALUES ('b', 0e0), ('a', -0e0), ('b', NULL)) v (s, x)"
    ask(calve, f"INSERT INTO db.t SELECT COLLECT(s), COLLECT(x) FROM {values}")
    assert ask(calve, "SELECT a, MAP_VALUES(b) FROM db.t") == [({"a": 1, "b": 2}, [2])]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("PERCENTILE(n, 50)", "from 0 to 1"),
        ("PERCENTILE(n, n)", "must be a constant"),
        ("COLLECT(REPEAT(CAST(n AS STRING), 30000000))", "take more than 64 MiB"),
    ],
)
def test_what_cannot_be_counted_is_named(calve, call, words):
    values = ", ".join(f"({n})" for n in range(1, 5))
    assert words in calve.run_sql(f"SELECT {call} FROM (VALUES {values}) v (n);", code=1).stderr

"""GROUP BY in a stream: large groups over retractions, exact sums, TTL, and what is refused."""

import math
import random
import re
import statistics
import time
from fractions import Fraction

import duckdb
import pytest

from tests.harness.streams import NO_CACHE
from tests.operator.fed_job import FedJob, as_multiset, table

COLUMNS = "k INT, n BIGINT, x DOUBLE, s STRING"
INSERTS = table(COLUMNS)
CHANGES = table(COLUMNS, "debezium-json")


def row(k=1, n=None, x=None, s=None):
    return {"k": k, "n": n, "x": x, "s": s}


def insert(**values):
    return {"before": None, "after": row(**values), "op": "c"}


def delete(**values):
    return {"before": row(**values), "after": None, "op": "d"}


def random_row(rng):
    """Key 0 is hot, so its values take many pages."""
    k = rng.choice([0, 0, 0, None, rng.randrange(300)])
    n = rng.choice([None, rng.randrange(5), rng.randrange(-2000, 2000)])
    s = rng.choice([None, f"{rng.randrange(900)}{'é' * rng.choice([0, 2, 150])}"])
    return row(k, n, rng.randrange(-999, 999) / 8, s)


def random_changes(rng, live, count, share_of_deletes):
    for _ in range(count):
        if live and rng.random() < share_of_deletes:
            yield delete(**live.pop(rng.randrange(len(live))))
        else:
            live.append(random_row(rng))
            yield insert(**live[-1])


QUERIES = [
    ("SELECT k, MIN(n), MAX(n), MIN(s), MAX(s), MIN(x), MAX(x) FROM t GROUP BY k", 7),
    (
        "SELECT k, COUNT(*), COUNT(s), SUM(n), SUM(x), SUM(n) FILTER (WHERE x > 0) "
        "FROM t GROUP BY k",
        6,
    ),
    (
        "SELECT k, COUNT(DISTINCT s), SUM(DISTINCT n), "
        + ", ".join(f"COUNT(DISTINCT n) FILTER (WHERE x > {bound})" for bound in range(-50, 50, 10))
        + " FROM t GROUP BY k",
        13,
    ),
    ("SELECT COUNT(DISTINCT s), MIN(n), COUNT(DISTINCT x) FROM t", 3),
    (
        "SELECT c, MAX(m), COUNT(*) "
        "FROM (SELECT COUNT(*) AS c, MIN(s) AS m FROM t GROUP BY n) GROUP BY c",
        3,
    ),
    ("SELECT k, n, MAX(x) FROM t GROUP BY CUBE (k, n) HAVING COUNT(*) > 2", 3),
    ("SELECT DISTINCT k, x > 0 FROM t", 2),
]


@pytest.mark.parametrize("retracts", [False, True])
def test_large_groups_agree_with_duckdb(calve, retracts):
    rng = random.Random(1)
    job = FedJob(calve, CHANGES if retracts else INSERTS, *QUERIES)
    live = []
    for share, arguments in [(0.1, ()), (0.5, NO_CACHE), (0.85, ("--parallelism", 3))]:
        changes = list(random_changes(rng, live, 5000, share if retracts else 0))
        job.feed(changes if retracts else [change["after"] for change in changes], *arguments)
        with duckdb.connect() as oracle:
            path = calve.write_jsonl("live.jsonl", live)
            oracle.execute(f"CREATE TABLE t ({COLUMNS}); COPY t FROM '{path}' (FORMAT JSON)")
            for number, (query, _) in enumerate(QUERIES):
                expected = oracle.execute(query).fetchall()
                assert as_multiset(job.rows(number)) == as_multiset(expected), query


def test_a_retraction_takes_the_earliest_copy_of_its_value(calve):
    rng = random.Random(2)
    calls = "FIRST_VALUE(s), LAST_VALUE(s), LISTAGG(s, '|'), ARRAY_AGG(s)"
    job = FedJob(calve, CHANGES, (f"SELECT {calls} FROM t", 4))
    held = []
    for share in (0.2, 0.5, 0.6):
        changes = list(random_changes(rng, [], 1500, share))
        for change in changes:
            if change["after"]:
                held.append(change["after"]["s"])
            else:
                held.remove(change["before"]["s"])
        job.feed(changes)
        words = [word for word in held if word]
        assert job.rows() == [[words[0], words[-1], "|".join(words), held]]


def test_floating_results_keep_nothing_of_a_value_that_has_left(calve):
    rng = random.Random(3)
    calls = ", ".join(f"CAST({name}(x) AS STRING)" for name in ("SUM", "AVG", "VAR_POP", "MAX"))
    job = FedJob(calve, CHANGES, (f"SELECT k, {calls} FROM t GROUP BY k", 5))
    groups = [
        [0.1, 0.2, 0.3],
        [5e-324, 1e-310, -3e-320],
        [1e9 + 0.25, 1e9 + 0.5, 1e9 + 1],
        [-1e150, 1e150, -0.7],
        [0.0],
        *([rng.uniform(-1, 1) * 10 ** rng.randrange(-30, 30) for _ in range(9)] for _ in range(30)),
    ]
    guests = [1e308, 1e308, -1e300, 1e17, "Infinity", "-Infinity", "NaN"]
    job.feed(insert(k=k, x=x) for k, values in enumerate(groups) for x in guests + values)
    assert {tuple(result[1:]) for result in job.rows()} == {("NaN",) * 4}

    job.feed(delete(k=k, x=x) for k in range(len(groups)) for x in guests[-2:])
    assert {(result[1], result[3]) for result in job.rows()} == {("Infinity", "NaN")}

    job.feed(delete(k=k, x=x) for k in range(len(groups)) for x in guests[:-2])
    assert len(job.rows()) == len(groups)
    for k, *texts in job.rows():
        total, mean, variance, most = map(float, texts)
        values = groups[k]
        assert (total, mean, most) == (math.fsum(values), total / len(values), max(values))
        exact = float(statistics.pvariance(map(Fraction, values)))
        assert variance == pytest.approx(exact, rel=1e-15, abs=0)


def test_nested_values_and_both_zeros(calve):
    calls = "MIN(ARRAY[n, k]), MAX(ARRAY[s]), COUNT(DISTINCT n, s), LAST_VALUE(MAP[s, n])"
    job = FedJob(calve, CHANGES, (f"SELECT CAST(x AS STRING), {calls} FROM t GROUP BY x", 5))
    job.feed([insert(x=-0.0, n=1, s="z"), insert(x=0.0, n=2, s="b"), insert(x=0.0, n=3, s="a")])
    job.feed([delete(x=-0.0, n=1, s="z")])
    assert job.rows() == [["0.0", [2, 1], ["b"], 2, {"a": 3}]]


def test_the_zeros_are_told_apart_when_the_best_value_leaves(calve):
    query = "SELECT CAST(MIN(x) AS STRING), CAST(MAX(x) AS STRING) FROM t"
    job = FedJob(calve, CHANGES, (query, 2))
    job.feed([*(insert(x=x) for x in (0.0, -0.0, 1, -1)), delete(x=1), delete(x=-1)])
    assert job.rows() == [["-0.0", "0.0"]]


def test_only_a_result_that_changed_is_sent(calve):
    job = FedJob(calve, CHANGES, ("SELECT k, MAX(n) FROM t GROUP BY k", 2))
    assert job.feed([insert(n=5), insert(n=3)]).stdout == "q0> +I[[1,5]]\n"
    assert job.feed([insert(n=4), delete(n=3), insert(k=2), delete(k=2)]).stdout == ""
    assert job.feed([delete(n=5)]).stdout == "q0> -U[[1,5]]\nq0> +U[[1,4]]\n"
    assert job.feed([delete(n=4), delete(n=9), delete(k=3)]).stdout == "q0> -D[[1,4]]\n"
    assert job.feed([insert(n=1)]).stdout == "q0> +I[[1,1]]\n"


def test_groups_that_empty_leave_no_state(calve):
    calls = "MIN(s), SUM(x), COUNT(DISTINCT n), COUNT(DISTINCT n) FILTER (WHERE x > 0), LISTAGG(s)"
    job = FedJob(calve, CHANGES, (f"SELECT k, {calls} FROM t GROUP BY k", 6))
    rng = random.Random(4)
    rows = [random_row(rng) for _ in range(3000)]
    changes = [insert(**values) for values in rows] + [delete(**values) for values in rows]
    log = job.feed(changes, env={"CALVE_LOG": "debug"}).stderr
    assert job.rows() == []
    assert int(re.findall(r"holds (\d+) bytes of state", log)[-1]) < 1000


def test_a_sum_that_overflows_stops_the_job(calve):
    job = FedJob(calve, CHANGES, ("SELECT SUM(n) FROM t", 1))
    job.feed([insert(n=-5), insert(n=2**63 - 1), insert(n=5)])
    assert job.rows() == [[2**63 - 1]]
    assert "the result of SUM does not fit BIGINT" in job.feed([delete(n=-5)], code=1).stderr


def test_an_idle_group_starts_again_after_its_ttl(calve):
    query = "SELECT k, COUNT(*), COUNT(DISTINCT n), MIN(n), FIRST_VALUE(n) FROM t GROUP BY k"
    kept = query.replace("SELECT", "SELECT /*+ STATE_TTL('t' = '1 h') */")
    job = FedJob(calve, "SET 'table.exec.state.ttl' = '200 ms';\n" + CHANGES, (query, 5), (kept, 5))
    job.feed([insert(n=1), insert(n=2), insert(k=2, n=7)])
    time.sleep(0.5)
    printed = job.feed([delete(k=2, n=7), delete(n=1), insert(n=2)]).stdout
    assert [line for line in printed.splitlines() if "q0" in line] == ["q0> +I[[1,1,1,2,2]]"]
    assert job.rows(1) == [[1, 2, 1, 2, 2]]


def test_a_group_that_a_forgotten_row_emptied_counts_its_values_anew(calve):
    query = ("SELECT COUNT(DISTINCT n) FROM t", 1)
    job = FedJob(calve, "SET 'table.exec.state.ttl' = '1 h';\n" + CHANGES, query)
    job.feed([insert(n=2), delete(n=1)])
    job.feed([insert(n=2)])
    assert job.rows() == [[1]]


def test_an_estimate_takes_inserts_and_is_refused_updates(calve):
    query = ("SELECT APPROX_COUNT_DISTINCT(n), LISTAGG(s) FROM t", 2)
    job = FedJob(calve, INSERTS, query)
    for first, word in [(0, "a"), (300, "b"), (3000, "c")]:
        job.feed([row(s=word), *(row(n=n) for n in range(first, 300 + 9 * first))])
    assert job.rows() == [[pytest.approx(27300, rel=0.03), "a,b,c"]]

    refusal = FedJob(calve, CHANGES, query).feed([], "--fresh", code=1).stderr
    assert "APPROX_COUNT_DISTINCT cannot take rows back" in refusal
    assert "Use COUNT(DISTINCT" in refusal

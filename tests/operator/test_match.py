"""MATCH_RECOGNIZE, beyond what Flink's cases can show."""

import json
import random
import re
from pathlib import Path

import pytest

from tests.harness.streams import LEAVE_OPEN, NO_CACHE, Case, CaseStream
from tests.operator.test_ranking import TIMED, Job, at, dead_letters, table
from tests.sql.test_errors import check_error

DEAD_LETTERS = "SET 'dead-letter.table' = 'dead';\n"


def matching(
    pattern, define, measures="FIRST(id) AS x, LAST(id) AS y", skip="PAST LAST ROW", **more
):
    return f"""SELECT x, y FROM t MATCH_RECOGNIZE (
        PARTITION BY k ORDER BY {more.get("order", "ts")} MEASURES {measures}
        AFTER MATCH SKIP {skip} PATTERN {pattern} DEFINE {define})"""


def ticks(values, first=0):
    return [{"id": n, "k": 1, "v": v, "ts": at(n)} for n, v in enumerate(values, first)]


def test_random_patterns_give_flinks_answer_across_restores(calve):
    case = Case(Path(__file__).parents[1] / "sql" / "cases" / "match-generated")
    stream = CaseStream(calve, case, "restored")
    lines = (case.folder / "input.jsonl").read_text().splitlines(keepends=True)
    for end in range(40, len(lines), 13):
        (stream.folder / "input.jsonl").write_text("".join(lines[:end]))
        stream.run(*LEAVE_OPEN, *NO_CACHE * (end % 2))
    (stream.folder / "input.jsonl").write_text("".join(lines))
    stream.run()
    assert sorted(stream.rows) == sorted(list(row.values()) for row in case.expected)


def test_long_matches_of_a_hot_key_are_those_of_a_regular_expression(calve):
    """With conditions that exclude one another, the two agree. No run's starts are all kept."""
    chance = random.Random(3)
    runs = [chance.choice([0, 1, 40, 700]) for _ in range(30)] + [120_000]
    text = "".join("1" * length + chance.choice("02") for length in runs) + "112"
    text = text.replace("1" * 120_000 + "0", "1" * 120_000 + "2")
    define = "A AS v = 1, B AS v = 2"
    queries = {"runs": matching("(A{2,} B)", define, "FIRST(A.id, 1) AS x, SUM(A.id) AS y")}
    job = Job(calve, TIMED, queries)
    rows = ticks(map(int, text))
    for first, end in [(0, 777), (777, 5000), (5000, 60_000)]:
        job.feed(rows[first:end], *LEAVE_OPEN, *NO_CACHE * (first % 2))
    job.feed(rows[60_000:])
    spans = [found.span(1) for found in re.finditer("(11+)2", text)]
    assert job.rows("runs") == sorted(([a + 1, sum(range(a, b))] for a, b in spans), key=str)


def test_within_frees_a_match_with_no_further_row_of_its_key(calve):
    pattern = "(A B*? C) WITHIN INTERVAL '30' SECOND"
    measures = "A.id AS x, CAST(MATCH_ROWTIME(ts) AS STRING) AS y"
    job = Job(calve, TIMED, {"held": matching(pattern, "C AS C.v = A.v", measures)})
    job.feed([*ticks([9, 1, 1]), {"id": 3, "k": 2, "v": 0, "ts": at(39)}], *LEAVE_OPEN)
    assert job.rows("held") == []
    job.feed([{"id": 4, "k": 3, "v": 0, "ts": at(40)}], *LEAVE_OPEN)
    assert job.rows("held") == [[1, "2024-05-01 00:00:30.000"]]


@pytest.mark.parametrize("order", ["pt", "pt, id"])
def test_by_processing_time_rows_are_taken_as_they_come(calve, order):
    measures = "A.id AS x, MATCH_PROCTIME() > TIMESTAMP '2024-01-01 00:00:00' AS y"
    pattern = "(A B) WITHIN INTERVAL '1' HOUR"
    job = Job(calve, TIMED, {"rises": matching(pattern, "B AS B.v > A.v", measures, order=order)})
    rows = [row | {"ts": at(1000 - 100 * row["id"])} for row in ticks([5, 3, 4, 1, 2])]
    job.feed(rows[:2], *LEAVE_OPEN)
    job.feed(rows[2:], *LEAVE_OPEN)
    assert job.rows("rises") == [[1, True], [3, True]]


def test_a_batch_needs_no_watermark(calve):
    calve.write_jsonl("t.jsonl", ticks([5, 3, 4, 1, 2])[::-1])
    query = table(", ts TIMESTAMP(3)") + matching("(A B)", "B AS B.v > A.v")
    rows = calve.query(f"SET 'execution.runtime-mode' = 'batch';\n{query} ORDER BY x")
    assert rows == [{"x": 1, "y": 2}, {"x": 3, "y": 4}]


def test_a_bounded_query_matches_the_final_rows_of_an_aggregate(calve):
    calve.write_jsonl("t.jsonl", ticks([5, 3, 4]) + ticks([0, 9, 0]))
    sums = "(SELECT k, id, ts, SUM(v) AS v FROM t GROUP BY k, id, ts)"
    query = matching("(A B)", "B AS B.v > A.v").replace("FROM t", f"FROM {sums}")
    assert calve.query(TIMED + query) == [{"x": 0, "y": 1}]


@pytest.mark.parametrize("order", ["ts", "ts, v"])
def test_a_late_row_goes_to_the_dead_letter_table(calve, order):
    job = Job(calve, DEAD_LETTERS + TIMED, {"pairs": matching("(A B)", "A AS TRUE", order=order)})
    job.feed([*ticks([1]), *ticks([1], 50)], *LEAVE_OPEN)
    job.feed(ticks([1], 20))
    assert job.rows("pairs") == [[0, 50]]
    [(reason, row)] = dead_letters(calve)
    assert "the watermark was already" in reason
    assert row["id"] == 20


@pytest.mark.parametrize("test", ["6 / B.v > 1", "A.v / B.v >= 0", "SUM(6 / B.v) > 1"])
def test_a_condition_fails_only_a_row_that_it_is_asked_about(calve, test):
    queries = {"pairs": matching("(A B)", f"A AS v = 9, B AS {test}")}
    job = Job(calve, DEAD_LETTERS + TIMED, queries)
    job.feed(ticks([0, 9, 0, 3, 0]), code=3)
    assert job.rows("pairs") == [[1, 3]]
    assert [(reason, row["id"]) for reason, row in dead_letters(calve)] == [("division by zero", 2)]


def test_a_measure_that_fails_costs_only_its_match(calve):
    queries = {"pairs": matching("(A B)", "A AS TRUE", "A.id AS x, SUM(6 / v) AS y")}
    job = Job(calve, DEAD_LETTERS + TIMED, queries)
    job.feed(ticks([1, 2, 0, 1, 3, 3]), code=3)
    assert job.rows("pairs") == [[0, 9], [4, 4]]
    assert [(reason, row["id"]) for reason, row in dead_letters(calve)] == [("division by zero", 3)]


def test_a_pattern_that_blows_up_stops_the_job(calve):
    calve.write_jsonl("t.jsonl", ticks([1] * 40))
    query = matching("(A B*? C*? D*? E*? F*? G*? H*? Z)", "Z AS Z.v > A.v")
    stderr = calve.run_sql(TIMED + query, code=1).stderr
    assert "more than 100000 partial matches" in stderr


@pytest.mark.parametrize(
    ("skip", "complaint"),
    [("TO FIRST A", "is where a match began"), ("TO LAST B", "has no row in a match")],
)
def test_a_skip_that_leads_nowhere_stops_the_job(calve, skip, complaint):
    calve.write_jsonl("t.jsonl", ticks([1, 1]))
    query = matching("(A B* C)", "B AS v = 2", skip=skip)
    assert complaint in calve.run_sql(TIMED + query, code=1).stderr


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (table(", ts TIMESTAMP(3)"), "must be ordered by a time attribute"),
        (table(", ts AS PROCTIME()"), "MATCH_ROWTIME needs an order by event time"),
        (table(", ts TIMESTAMP(3), WATERMARK FOR ts AS ts", "canal-json"), "takes only inserts"),
    ],
)
def test_a_stream_that_cannot_be_matched_is_refused(calve, source, complaint):
    query = matching("(A B)", "A AS TRUE", "A.id AS x, MATCH_ROWTIME() AS y")
    assert complaint in Job(calve, source, {"no": query}).feed([], code=1).stderr


def marked(measure="A.id", pattern="(A B)", define="A AS TRUE", between="", order="ts"):
    return (
        "SELECT * FROM (SELECT *, LOCALTIMESTAMP AS ts FROM (SELECT id FROM orders)) "
        f"MATCH_RECOGNIZE (ORDER BY {order} MEASURES {measure} AS m {between} "
        f"PATTERN {pattern} DEFINE {define})"
    )


MISTAKES = [
    ({"between": "«ALL ROWS PER MATCH»"}, "ALL ROWS PER MATCH is not supported"),
    ({"between": "AFTER MATCH SKIP «NEXT» ROW"}, "PAST LAST ROW, TO NEXT ROW"),
    ({"between": "AFTER MATCH SKIP TO «C»"}, 'PATTERN has no variable "C"'),
    ({"order": "«id»"}, "must start with a rising time"),
    ({"order": "«ts» DESC"}, "must start with a rising time"),
    ({"pattern": "(A «|» B)"}, "a pattern with alternatives"),
    ({"pattern": "(«(A B)+» C)"}, "a quantifier on a group"),
    ({"pattern": "(«PERMUTE»(A, B))"}, "PERMUTE is not supported"),
    ({"pattern": "(A «{-» B -} C)"}, "a pattern with {- -}"),
    ({"pattern": "(«^»A B)"}, "a pattern with ^ or $"),
    ({"pattern": "(A B) «SUBSET» U = (A, B)"}, "SUBSET is not supported"),
    ({"pattern": "(A «B+»)"}, "a greedy quantifier at the end"),
    ({"pattern": "(A+ «B*» C)"}, "an optional variable after a greedy one"),
    ({"pattern": "(A «B??» C)"}, "a reluctant optional variable"),
    ({"pattern": "(«A»? B*?)"}, "a pattern that can match no rows"),
    ({"pattern": "(A «B{3,2}» C)"}, "allows no rows"),
    ({"pattern": "(A B{«1.5»} C)"}, "whole number"),
    ({"pattern": "(A B «A»)"}, 'PATTERN has "A" twice'),
    ({"pattern": "(A B) WITHIN «INTERVAL '1' MONTH»"}, "WITHIN needs a positive interval"),
    ({"define": "«C» AS TRUE"}, 'PATTERN has no variable "C"'),
    ({"define": "A AS TRUE, «A» AS FALSE"}, 'DEFINE has "A" twice'),
    ({"define": "A AS «A.id»"}, "must be BOOLEAN"),
    ({"define": "B AS id > «PREV(B.id)»"}, "PREV of the variable that is being defined"),
    ({"define": "B AS id > «NEXT(id)»"}, "NEXT() is not supported"),
    ({"define": "B AS id > «(SELECT 1)»"}, "a subquery cannot stand"),
    ({"measure": "«CLASSIFIER()»"}, "CLASSIFIER() is not supported"),
    ({"measure": "«COUNT(DISTINCT A.id)»"}, "DISTINCT in MATCH_RECOGNIZE"),
    ({"measure": "«SUM(A.id + B.id)»"}, "must all be of one variable"),
    ({"measure": "SUM(«LAST(A.id)»)"}, "LAST cannot stand inside SUM"),
    ({"measure": "«LAST(A.id, id)»"}, "LAST takes a value, and perhaps a number of rows"),
    ({"measure": "«C».id"}, 'PATTERN has no variable "C"'),
    ({"measure": "«A.di»"}, 'there is no column "di"'),
]


@pytest.mark.parametrize(("parts", "phrase"), MISTAKES, ids=lambda value: json.dumps(value)[:40])
def test_a_mistake_is_pointed_at(calve, parts, phrase):
    check_error(calve, marked(**parts), [phrase])


def test_further_keys_order_many_rows_of_one_time(calve):
    chance = random.Random(5)
    rows = [
        {"id": number, "k": number % 3, "v": chance.randrange(10**6), "ts": at(number // 9000 * 6)}
        for number in range(45_000)
    ]
    job = Job(calve, TIMED, {"pairs": matching("(A B)", "A AS TRUE", order="ts, v DESC")})
    job.feed(rows[:30_000], *LEAVE_OPEN, "--parallelism", 3)
    job.feed(rows[30_000:], "--parallelism", 2)
    ids = [row["id"] for row in sorted(rows, key=lambda row: (row["k"], row["ts"], -row["v"]))]
    assert job.rows("pairs") == sorted((ids[i : i + 2] for i in range(0, len(ids), 2)), key=str)

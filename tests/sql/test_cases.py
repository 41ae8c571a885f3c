"""calve gives Flink's own answer to each script under cases/."""

import json
from pathlib import Path

import pytest

from tests.harness.streams import NO_CACHE, Case, CaseStream

CASES = [Case(script.parent) for script in sorted(Path(__file__).parent.glob("cases/*/job.sql"))]
QUERIES = [case for case in CASES if case.is_also_a_query]
STREAMS = [case for case in CASES if case.streams]


def name_of(case):
    return case.folder.name


def in_order(rows):
    """As text, because Python holds 1, 1.0 and true to be equal."""
    return sorted(json.dumps(row, ensure_ascii=False) for row in rows)


def check(stream):
    """JSON_ARRAY, through which a stream's rows come, sorts the keys of a map."""
    expected = [list(row.values()) for row in stream.case.expected]
    found, wanted = (
        json.loads(json.dumps(rows, sort_keys=True)) for rows in (stream.rows, expected)
    )
    assert in_order(found) == in_order(wanted), stream.name


@pytest.mark.parametrize("case", QUERIES, ids=name_of)
def test_as_a_query(calve, case):
    for parallelism in (1, 3):
        arguments = ("--output", "jsonl", "--parallelism", parallelism)
        result = calve.run("run", "job.sql", *arguments, cwd=case.folder)
        assert in_order(result.rows) == in_order(case.expected), parallelism


@pytest.mark.parametrize("case", [case for case in STREAMS if not case.has_late_rows], ids=name_of)
def test_as_a_stream(calve, case):
    ways = {"one": ("--parallelism", 1), "three": ("--parallelism", 3), "no-cache": NO_CACHE}
    for name, arguments in ways.items():
        stream = CaseStream(calve, case, name)
        stream.run(*arguments)
        check(stream)


@pytest.mark.parametrize("case", STREAMS, ids=name_of)
def test_with_a_restore_after_each_line(calve, case):
    stream = CaseStream(calve, case, "restored")
    stream.run_line_by_line()
    check(stream)

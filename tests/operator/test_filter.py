"""A filter copies only the fields of a ROW that are read further on."""

import pytest

RECORDS = [
    {"id": n, "r": None if n % 5 == 0 else {"a": n, "s": f"s{n}", "inner": {"b": n % 4}}}
    for n in range(60)
]
SOURCE = """
    CREATE TABLE t (id INT, r ROW<a INT, s STRING, `inner` ROW<b INT>>)
      WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json');
    CREATE VIEW few AS SELECT * FROM t WHERE MOD(id, 3) = 0;
"""


def field(record, name):
    return record["r"] and record["r"][name]


@pytest.mark.parametrize(
    ("value", "condition", "compute", "passes"),
    [
        ("r.s", "TRUE", lambda x: field(x, "s"), lambda x: True),
        ("r.s", "r.a > 20", lambda x: field(x, "s"), lambda x: x["r"] and x["id"] > 20),
        ("r.a", "r.`inner`.b = 1", lambda x: x["id"], lambda x: x["r"] and x["id"] % 4 == 1),
        ("r.`inner`", "r IS NOT NULL", lambda x: field(x, "inner"), lambda x: x["r"]),
        ("IF(r.a > 0, r, r)", "id > 9", lambda x: x["r"], lambda x: x["id"] > 9),
    ],
)
def test_fields_above_two_filters(calve, value, condition, compute, passes):
    calve.write_jsonl("in", RECORDS)
    rows = calve.query(f"{SOURCE} SELECT {value} AS v FROM few WHERE {condition}")
    assert [row["v"] for row in rows] == [compute(x) for x in RECORDS[::3] if passes(x)]

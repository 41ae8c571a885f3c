"""What a lookup join gives, against DuckDB's ordinary join, and what it refuses."""

import json
import random
import re

import duckdb
import pyarrow
import pyarrow.parquet
import pytest

from tests.connector.lookup.dimensions import ON_DISK, bag, by_query, files
from tests.harness.streams import Changes, printing

ORDERS = files("o", "n INT, id BIGINT, tag STRING, now AS PROCTIME()")
USERS = files("d", "id INT, tag STRING, name STRING, score INT, twice AS score * 2")
CONDITIONS = [
    "o.id = d.id",
    "o.id = d.id AND o.tag = d.tag",
    "d.tag = 'b' AND o.id = d.id",
    "o.id = d.id AND d.score > o.n % 100 AND o.tag <> 'a'",
    "o.id + 1 = d.twice AND d.name LIKE '%1%'",
    "UPPER(o.tag) = UPPER(d.tag) AND o.id = d.id AND (d.score < 30 OR d.name IS NULL)",
    "o.id = d.id AND o.tag IS NOT DISTINCT FROM d.tag",
    "d.id = 7 AND d.score > 50",
]


def maybe(generator, value):
    return None if generator.random() < 0.1 else value


@pytest.mark.parametrize("hint", ["", ON_DISK])
def test_joins_agree_with_duckdb_and_keep_the_order(calve, hint):
    generator = random.Random(5)
    orders = [
        {
            "n": n,
            "id": maybe(generator, generator.randrange(-5, 300)),
            "tag": maybe(generator, generator.choice(["", "a", "b", "B"])),
        }
        for n in range(2500)
    ]
    users = [
        {
            "id": maybe(generator, generator.randrange(-5, 250)),
            "tag": maybe(generator, generator.choice(["", "a", "b", "B"])),
            "name": maybe(generator, "user" * generator.randrange(1, 40) + str(n % 50)),
            "score": maybe(generator, generator.randrange(100)),
        }
        for n in range(600)
    ]
    users += users[:50]
    calve.write_jsonl("o", orders)
    calve.write_jsonl("d", users)
    oracle = duckdb.connect()
    oracle.register("o", pyarrow.Table.from_pylist(orders))
    oracle.register("u", pyarrow.Table.from_pylist(users))
    oracle.sql("CREATE VIEW d AS SELECT *, score * 2 AS twice FROM u")

    queries = [
        f"SELECT {number} AS q, o.n, d.id, d.name, COALESCE(d.twice, -1) AS t FROM o {kind} JOIN d "
        f"@ ON {condition}"
        for number, (kind, condition) in enumerate(
            (kind, condition) for kind in ("INNER", "LEFT") for condition in CONDITIONS
        )
    ]
    script = ";\n".join(queries).replace("@", f"{hint} FOR SYSTEM_TIME AS OF o.now")
    results = by_query(calve.query(ORDERS + USERS + script, "--parallelism", 3))
    for number, query in enumerate(queries):
        expected = [row[1:] for row in oracle.sql(query.replace("@", "")).fetchall()]
        assert expected
        assert bag(results[number]) == bag(expected), query
        assert [row[0] for row in results[number]] == sorted(row[0] for row in expected)


def test_a_key_with_more_rows_than_a_batch(calve):
    calve.write_jsonl("o", [{"n": n, "id": id} for n, id in enumerate([2, 1, 1, 3, 1])])
    calve.write_jsonl("d", [{"id": 1, "score": n} for n in range(5000)] + [{"id": 3, "score": 3}])
    join = "FROM o LEFT JOIN d FOR SYSTEM_TIME AS OF o.now ON o.id = d.id"
    results = by_query(
        calve.query(
            f"""{ORDERS}{USERS}
            SELECT 0 AS q, n, COUNT(*) AS c, SUM(score) AS s {join} GROUP BY n ORDER BY n;
            SELECT 1 AS q, n, score {join} AND score = n * n * n * 624 + 1"""
        )
    )
    total = sum(range(5000))
    assert results[0] == [
        (0, 1, None),
        *((n, 5000, total) for n in (1, 2)),
        (3, 1, 3),
        (4, 5000, total),
    ]
    assert results[1] == [(0, None), (1, 625), (2, 4993), (3, None), (4, None)]


def test_every_type_as_a_value_and_as_a_key(calve):
    values = {
        "BOOLEAN": [True, False],
        "TINYINT": [-128, 127],
        "BIGINT": [-(2**63), 2**63 - 1],
        "DECIMAL(38, 0)": [1 - 10**38, 10**38 - 1],
        "FLOAT": [1.5, -2.25],
        "DOUBLE": [1e300, 0.0],
        "STRING": ["", "é" * 200],
        "BYTES": ["AAE=", ""],
        "DATE": ["1969-12-31", "9999-12-31"],
        "TIMESTAMP(6)": ["1900-01-01 00:00:00.000001", "2024-05-01 08:00:00"],
        "ARRAY<STRING>": [["a", None], []],
        "MAP<STRING, INT>": [{"z": 1, "a": None}, {}],
        "ROW<a DOUBLE, b ARRAY<INT>>": [{"a": -0.0, "b": [1]}, {"a": None, "b": None}],
    }
    rows = [{f"c{i}": each[row] for i, each in enumerate(values.values())} for row in (0, 1)]
    calve.write_jsonl("t", [{"n": n, **row} for n, row in enumerate([*rows, {}])])
    columns = "n INT, " + ", ".join(f"c{i} {type}" for i, type in enumerate(values))
    join = "FROM (SELECT *, PROCTIME() AS now FROM t) o JOIN t FOR SYSTEM_TIME AS OF o.now AS d"
    on_all = " AND ".join(f"o.c{i} = d.c{i}" for i in range(10))
    results = by_query(
        calve.query(
            files("t", columns)
            + f"SELECT 0 AS q, * FROM t; SELECT 1 AS q, d.* {join} ON o.n = d.n;"
            f"SELECT 2 AS q, d.* {join} ON {on_all}"
        )
    )
    assert repr(results[1]) == repr(results[0])
    assert repr(results[2]) == repr(results[0][:2])


def test_keys_of_other_types_match_as_in_an_ordinary_join(calve):
    values = {"b": [1, 2**32 + 1, 0], "x": [0.0, "NaN", 0.5], "c": [1, 0.5001, 0.5]}
    calve.write_jsonl("o", ({name: each[n] for name, each in values.items()} for n in range(3)))
    calve.write_jsonl("d", [{"i": 1, "f": -0.0, "e": 1}, {"i": 0, "f": "NaN", "e": 0.5}])
    expected = {
        "b = i": [(1, 1), (0, 0)],
        "c = e": [(1, 1), (0, 0)],
        "c = i": [(1, 1)],
        "x = f": [(1, 1)],
        "CAST(x AS FLOAT) = f": [(1, 1)],
        "x = e": [(0, 0)],
    }
    script = files("o", "b BIGINT, x DOUBLE, c DECIMAL(20, 4), now AS PROCTIME()")
    script += files("d", "i INT, f FLOAT, e DECIMAL(5, 2)")
    for q, on in enumerate(expected):
        script += f"SELECT {q} AS q, b, i FROM o JOIN d FOR SYSTEM_TIME AS OF now ON {on};"
    assert by_query(calve.query(script)) == dict(enumerate(expected.values()))


def test_views_parquet_and_a_merge(calve, iceberg):
    calve.write_jsonl("o", [{"n": n, "id": n} for n in range(4)])
    for zone, ids in {"east": [1, 2], "west": [2, 3]}.items():
        (calve.folder / f"p/zone={zone}").mkdir(parents=True)
        table = pyarrow.table({"id": ids, "size": [10 * id for id in ids]})
        pyarrow.parquet.write_table(table, calve.folder / f"p/zone={zone}/0.parquet")
    calve.run_sql(
        f"""{ORDERS}
        CREATE TABLE p (id BIGINT, size BIGINT, zone STRING) PARTITIONED BY (zone)
        WITH ('connector' = 'filesystem', 'path' = 'p', 'format' = 'parquet');
        CREATE TEMPORARY VIEW v AS SELECT id, zone || '!' AS place FROM p WHERE size > 10;
        CREATE TABLE db.t (n INT, place STRING);
        MERGE INTO db.t t USING (SELECT n, place FROM o JOIN v FOR SYSTEM_TIME AS OF o.now
                                 ON o.id = v.id AND place <> 'east!') s
        ON t.n = s.n WHEN NOT MATCHED THEN INSERT VALUES (s.n, s.place);"""
    )
    assert bag(iceberg.rows("db.t")) == bag([(2, "west!"), (3, "west!")])


def test_only_a_row_that_is_asked_for_can_fail_and_its_record_is_kept(calve, iceberg):
    calve.write_jsonl("o", [{"n": 0, "id": 9}, {"n": 1, "id": 1}, {"n": 2, "id": 2}])
    calve.write_jsonl("d", [{"id": 1, "score": 5}, {"id": 2, "score": 0}, {"id": 3, "score": 0}])
    script = f"""{ORDERS}{files("d", "id BIGINT, score INT, share AS 100 / score")}
        SET 'dead-letter.table' = 'db.rejected';
        CREATE TABLE IF NOT EXISTS db.t (n INT, share INT);
        INSERT INTO db.t SELECT n, share FROM o LEFT JOIN d FOR SYSTEM_TIME AS OF o.now
        ON o.id = d.id;"""
    calve.run_sql(script, code=3)
    assert bag(iceberg.rows("db.t")) == bag([(0, None), (1, 20)])
    (rejected,) = iceberg.rows("db.rejected")
    assert "line 3" in str(rejected) and "division by zero" in str(rejected)

    # The job has no state: it carries on from its tables alone.
    calve.write_jsonl("o", [{"n": 0, "id": 9}, {"n": 1, "id": 1}, {"n": 2, "id": 2}, {"id": 1}])
    for checkpoint in calve.warehouse.glob("_calve/jobs/**/*.json"):
        checkpoint.unlink()
    calve.run_sql(script)
    assert bag(iceberg.rows("db.t")) == bag([(0, None), (1, 20), (None, 20)])


def change(before, after):
    operation = "u" if before and after else "c" if after else "d"
    return json.dumps({"before": before, "after": after, "op": operation}) + "\n"


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (n) NOT ENFORCED"])
def test_a_retraction_takes_back_what_its_row_found(calve, key):
    script = files("o", f"n INT, id INT, now AS PROCTIME(){key}", format="debezium-json")
    script += files("d", "id INT, name STRING")
    for kind in ("INNER", "LEFT"):
        join = f"o {kind} JOIN d FOR SYSTEM_TIME AS OF o.now ON o.id = d.id AND name <> 'x' || n"
        script += "".join(printing(kind, f"SELECT n, name FROM {join}", 2))
    rows = [{"n": n, "id": n} for n in range(4)]
    printed = Changes()

    log = "".join(change(None, row) for row in rows)
    calve.write("o", log)
    names = [(0, "a"), (0, "b"), (1, "c"), (3, "d"), (3, "x3")]
    calve.write_jsonl("d", [{"id": id, "name": name} for id, name in names])
    printed.add(calve.run_sql(script).stdout)
    assert bag(printed.rows("LEFT")) == bag([*names[:4], (2, None)])

    log += change(rows[0], {"n": 0, "id": 2}) + change(rows[1], None) + change(rows[2], None)
    calve.write("o", log)
    calve.write_jsonl("d", [{"id": 2, "name": "new"}])
    printed.add(calve.run_sql(script).stdout)
    assert bag(printed.rows("LEFT")) == bag(printed.rows("INNER")) == bag([(0, "new"), (3, "d")])


def test_upserts_pass_with_no_state(calve, iceberg):
    script = f"""
        {files("o", "n INT PRIMARY KEY, tag STRING, now AS PROCTIME()", format="debezium-json")}
        {files("d", "tag STRING PRIMARY KEY, name STRING")}
        CREATE TABLE db.t (n INT PRIMARY KEY, name STRING NOT NULL);
        @ INSERT INTO db.t SELECT n, name FROM o JOIN d FOR SYSTEM_TIME AS OF o.now
        ON o.tag = d.tag;""".replace("PRIMARY KEY", "PRIMARY KEY NOT ENFORCED")
    calve.write_jsonl("d", [{"tag": "a", "name": "Ann"}, {"tag": "b", "name": "Bo"}])
    calve.write(
        "o",
        "".join(change(None, {"n": n, "tag": "a"}) for n in range(4))
        + change({"n": 0}, None)
        + change({"n": 1}, {"n": 1, "tag": "unknown"})
        + change({"n": 2}, {"n": 2, "tag": "b"}),
    )
    plan = calve.run_sql(script.replace("@", "EXPLAIN") + script[script.index("@") + 1 :]).stdout
    assert "keeps a copy of (tag, name)" in plan
    assert not re.search("Normalize|Recall|Materialize", plan)
    assert bag(iceberg.rows("db.t")) == bag([(2, "Bo"), (3, "Ann")])


JOIN = "FROM o JOIN d FOR SYSTEM_TIME AS OF o.now ON o.id = d.id"


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (f"SELECT n {JOIN.replace('=', '<')}", "needs a key to look up"),
        (
            f"SELECT n {JOIN.replace('JOIN d', 'JOIN g').replace('d.id', 'g.id')}",
            "cannot be looked",
        ),
        (f"SELECT n {JOIN.replace('JOIN d', 'JOIN c').replace('d.id', 'c.id')}", "of changes"),
        (f"SELECT n {JOIN.replace('JOIN d', 'JOIN v').replace('d.id', 'v.id')}", "only a table"),
        (f"SELECT /*+ LOOKUP('table' = 'x') */ n {JOIN}", "names no table"),
        (f"SELECT /*+ LOOKUP('table' = 'd', 'max-attempts' = '2') */ n {JOIN}", "retry-predicate"),
        (
            "SELECT n " + JOIN.replace(" d ", " d /*+ OPTIONS('lookup.memory-sise' = '1') */ "),
            "-size",
        ),
    ],
)
def test_refusals_come_before_data_moves(calve, query, words):
    script = calve.write(
        "job.sql",
        f"""{ORDERS}{USERS}{files("c", "id INT", format="debezium-json")}
        CREATE TABLE g (id INT) WITH ('connector' = 'datagen');
        CREATE TEMPORARY VIEW v AS SELECT DISTINCT id FROM d;\n{query};""",
    )
    error = calve.run("check", script, code=1).stderr
    assert words in error
    assert re.search(r"job.sql:\d+:\d+", error)


def test_a_bad_record_or_a_crowded_key_stops_the_load(calve):
    calve.write_jsonl("o", [{"id": 1}])
    calve.write("d", '{"id": 1}\n{"id": "one"}\n')
    script = f"{ORDERS}{USERS} SELECT n, name {JOIN}"
    assert "d line 2" in calve.run_sql(script, code=1).stderr

    calve.write_jsonl("d", [{"id": 2, "name": "x" * 100_000}] * 60 + [{"id": 1, "name": "one"}])
    small = ("--memory", "32MiB", "--parallelism", 2)
    assert "the rows of one key" in calve.run_sql(script, *small, code=1).stderr
    assert calve.query(script + " AND d.id <> 2", *small) == [{"n": None, "name": "one"}]

"""The local copy follows its table: across runs, beside the steps, and through crashes."""

import random
import signal

import pyarrow
import pytest
from pyiceberg.types import StringType

from tests.connector.lookup.dimensions import (
    DEBUG,
    OFTEN,
    ON_DISK,
    Asker,
    bag,
    changes_applied,
    files,
    loads,
)
from tests.connector.scan.java_tables import JavaTable, field
from tests.harness.proxy import status

IDS = 400
NEVER = "/*+ OPTIONS('lookup.full-cache.periodic-reload.interval' = '1 d') */"
SCRIPT = f"""{files("o", "id BIGINT, now AS PROCTIME()")}
    SELECT o.id, d.name FROM o JOIN db.d {ON_DISK} FOR SYSTEM_TIME AS OF o.now AS d
    ON o.id = d.id AND d.name <> 'hidden'"""


def rows(pairs):
    schema = pyarrow.schema([("id", pyarrow.int64()), ("name", pyarrow.string())])
    return pyarrow.Table.from_pylist([{"id": id, "name": name} for id, name in pairs], schema)


def new_table(iceberg):
    iceberg.warehouse.mkdir(exist_ok=True)
    iceberg.catalog.create_namespace("db")
    table = iceberg.catalog.create_table("db.d", rows([]).schema)
    table.append(rows((id, f"first {id}") for id in range(IDS // 2)))
    return table


def look_up_all(calve, reader, **options):
    """Checks one run against the table, and gives its log."""
    calve.write_jsonl("o", ({"id": id} for id in range(IDS)))
    result = calve.run_sql(SCRIPT, "--output", "jsonl", env=DEBUG, **options)
    expected = [row for row in reader.rows("db.d") if row["id"] < IDS and row["name"] != "hidden"]
    assert bag(result.rows) == bag(expected)
    return result.stderr


def test_random_history_by_pyiceberg_never_needs_a_reload(calve, iceberg):
    generator = random.Random(11)
    table = new_table(iceberg)
    assert loads(look_up_all(calve, iceberg)) == 1
    assert "lookups" not in look_up_all(calve, iceberg)

    def some_rows(count):
        return rows(
            (generator.randrange(IDS), generator.choice(["a", "b", "hidden"])) for _ in range(count)
        )

    def some_ids():
        first = generator.randrange(IDS)
        return f"id >= {first} AND id < {first + generator.choice([3, 40])}"

    def roll_back():
        target = generator.choice(table.snapshots()).snapshot_id
        table.manage_snapshots().set_current_snapshot(snapshot_id=target).commit()

    actions = [
        lambda: table.append(some_rows(generator.choice([2, 300]))),
        lambda: table.delete(some_ids()),
        lambda: table.overwrite(some_rows(5), some_ids()),
        roll_back,
    ]
    for step in range(12):
        actions[step % len(actions)]()
        if step % 3 == 0:
            generator.choice(actions)()
        assert loads(look_up_all(calve, iceberg)) == 0

    table.append(rows((id, "grown" * 20) for id in range(IDS, 5000)))
    assert loads(look_up_all(calve, iceberg)) == 0
    table.overwrite(some_rows(1))
    assert loads(look_up_all(calve, iceberg)) == 0


def test_deletes_and_compaction_by_spark(calve, spark):
    spark.sql(
        "CREATE TABLE db.d (id BIGINT, name STRING) TBLPROPERTIES "
        "('write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read')"
    )
    spark.sql("INSERT INTO db.d SELECT id, 'first' FROM range(0, 300, 1, 2)")
    look_up_all(calve, spark)
    spark.sql("UPDATE db.d SET name = 'second' WHERE id % 100 = 1")
    spark.sql("CALL system.rewrite_data_files('db.d', options => map('rewrite-all', 'true'))")
    spark.sql("DELETE FROM db.d WHERE id IN (1, 2)")
    assert changes_applied(look_up_all(calve, spark)) == [3 + 3 + 2]


def test_equality_deletes_as_flink_writes_them_and_their_rollback(calve, spark):
    spark.sql("CREATE TABLE db.d (id BIGINT, name STRING)")
    table, generator = JavaTable(spark, "db.d"), random.Random(2)
    columns = [field("id", pyarrow.int64(), 1), field("name", pyarrow.string(), 2)]

    def upsert():
        ids = generator.sample(range(30), 12)
        added = [{"id": id, "name": generator.choice("abc")} for id in ids[:9]]
        table.commit([(columns, added, None)], [(columns[:1], [{"id": id} for id in ids], None)])
        return table.table.currentSnapshot().snapshotId()

    upsert()
    look_up_all(calve, spark)
    fork, *_ = (upsert() for _ in range(3))
    assert loads(look_up_all(calve, spark)) == 0
    table.table.manageSnapshots().rollbackTo(fork).commit()
    upsert()
    assert loads(look_up_all(calve, spark)) == 0


@pytest.mark.parametrize("version", [2, 3])
def test_upserts_compaction_and_expiry_by_calve(calve, duckdb, version):
    def run(statement):
        calve.run("sql", "-e", statement)

    def expire():
        run("CALL system.expire_snapshots('db.d', older_than => TIMESTAMP '2200-01-01 00:00:00')")

    values = ", ".join(f"({id}, 'first')" for id in range(100))
    run(
        "CREATE TABLE db.d (id BIGINT PRIMARY KEY NOT ENFORCED, name STRING) WITH "
        f"('format-version' = '{version}', 'history.expire.min-snapshots-to-keep' = '1');"
        f"INSERT INTO db.d VALUES {values}"
    )
    look_up_all(calve, duckdb)
    run(
        "INSERT INTO db.d VALUES (1, 'b'), (200, 'b'); INSERT INTO db.d VALUES (2, 'c'), (200, 'c')"
    )
    assert changes_applied(look_up_all(calve, duckdb)) == [5]
    run("CALL system.rewrite_data_files('db.d', options => MAP['rewrite-all', 'true'])")
    assert changes_applied(look_up_all(calve, duckdb)) == [0]

    run("INSERT INTO db.d VALUES (300, 'only an append')")
    expire()
    assert loads(look_up_all(calve, duckdb)) == 0
    run("DELETE FROM db.d WHERE id = 5; INSERT INTO db.d VALUES (6, 'past a gap')")
    expire()
    assert loads(look_up_all(calve, duckdb)) == 1


def test_a_damaged_copy_is_made_again(calve, iceberg):
    new_table(iceberg)
    look_up_all(calve, iceberg)
    next(calve.warehouse.glob("_calve/lookups/*/MANIFEST*")).write_text("damaged")
    assert loads(look_up_all(calve, iceberg)) == 1

    run = min(calve.warehouse.glob("_calve/lookups/*/*.sst"))
    run.write_bytes(b"\xff" * 20 + run.read_bytes()[20:])
    assert "The next start makes a new one" in calve.run_sql(SCRIPT, code=1).stderr
    assert loads(look_up_all(calve, iceberg)) == 1


@pytest.mark.parametrize("action", ["crash", "error"])
def test_a_fault_leaves_one_snapshot_or_none(calve_with_faults, iceberg, action):
    calve, table = calve_with_faults, new_table(iceberg)
    look_up_all(calve, iceberg)
    # Many changes replace the base, and few are laid over it.
    for count, point in [(2, "run_written"), (2, "landed"), (99, "emptied"), (99, "landed")]:
        table.append(rows((id, point) for id in range(count)))
        assert calve.run_sql(SCRIPT, fault=f"lookup.{point}:1:{action}", code=None).code != 0
        look_up_all(calve, iceberg)


@pytest.mark.parametrize("memory", ["0", "1MiB"])
def test_a_running_job_sees_whole_snapshots(calve, iceberg, memory):
    table = new_table(iceberg)
    asker = Asker(calve, f"db.d /*+ OPTIONS({OFTEN}, 'lookup.memory-size' = '{memory}') */")
    before = bag(iceberg.rows("db.d"))
    assert asker.ask(range(IDS)) == before
    # The third is too large for memory.
    for ids in (range(0, IDS, 90), range(IDS), range(60_000), range(3)):
        with table.transaction() as transaction:
            transaction.overwrite(rows((id, f"one of {len(ids)} rows") for id in ids))
        after = bag(iceberg.rows("db.d", f"id < {IDS}"))
        asker.wait_for(range(IDS), after, before)
        before = after
    assert loads(asker.process.stop().stderr) == 1


def test_a_tag_stays_and_a_dropped_column_stops_the_job(calve, iceberg):
    table = new_table(iceberg)
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "then").commit()
    table.append(rows([(IDS - 1, "later")]))
    calve.write_jsonl("o", [{"id": 1}, {"id": IDS - 1}])
    tagged = SCRIPT.replace(ON_DISK, "/*+ OPTIONS('tag' = 'then') */")
    assert bag(calve.query(tagged)) == bag([(1, "first 1")])

    asker = Asker(calve, f"db.d /*+ OPTIONS({OFTEN}) */")
    assert asker.ask([IDS - 1]) == bag([(IDS - 1, "later")])
    table.update_schema().delete_column("name").commit()
    assert '"name" has been dropped' in asker.wait_for_failure()


def test_new_files_are_added_and_changed_ones_replace(calve):
    def put(name, pairs):
        records = ({"id": id, "name": name} for id, name in pairs)
        calve.write_jsonl(".next", records).replace(calve.folder / "d" / name)

    (calve.folder / "d").mkdir()
    put("1", [(1, "a")])
    asker = Asker(calve, f"d {ON_DISK}", files("d", "id BIGINT, name STRING", options=f", {OFTEN}"))
    assert asker.ask([1, 2]) == bag([(1, "a")])
    put("2", [(1, "b"), (2, "b")])
    asker.wait_for([1, 2], bag([(1, "a"), (1, "b"), (2, "b")]))
    assert loads(asker.process.stderr) == 1
    put("1", [(2, "c")])
    asker.wait_for([1, 2], bag([(1, "b"), (2, "b"), (2, "c")]))
    (calve.folder / "d/2").unlink()
    asker.wait_for([1, 2], bag([(2, "c")]))
    asker.process.stop()


def test_a_refresh_that_keeps_failing_stops_the_job(calve):
    calve.write_jsonl("d/1", [{"id": 1, "name": "a"}])
    asker = Asker(calve, "d", files("d", "id BIGINT, name STRING", options=f", {OFTEN}"))
    assert asker.ask([1]) == bag([(1, "a")])
    calve.write(".next", '{"id": "two"}\n').replace(calve.folder / "d/2")
    log = asker.wait_for_failure()
    assert log.count("will try again") == 3
    assert "d/2 line 1" in log


def retrying(delay, attempts=9000):
    return (
        "/*+ LOOKUP('table' = 'd', 'retry-predicate' = 'lookup_miss', 'retry-strategy' = "
        f"'fixed_delay', 'fixed-delay' = '{delay}', 'max-attempts' = '{attempts}') */"
    )


def test_a_miss_is_retried_until_the_row_comes(calve, iceberg):
    table = new_table(iceberg)
    asker = Asker(calve, f"db.d {NEVER}", select_hint=retrying("20 ms"))
    assert asker.ask([1]) == bag([(1, "first 1")])
    asker.send([1, IDS])
    table.append(rows([(IDS, "late")]))
    assert asker.receive() == bag([(1, "first 1"), (IDS, "late")])
    asker.process.stop()


def test_a_signal_ends_a_long_wait_and_loses_no_match(calve, iceberg):
    table = new_table(iceberg)
    calve.write_jsonl("o", [{"id": IDS}])
    script = f"""{files("o", "id BIGINT, now AS PROCTIME()")}
        CREATE TABLE IF NOT EXISTS db.t (id BIGINT, name STRING);
        INSERT INTO db.t SELECT {retrying("20 ms")} o.id, name
        FROM o LEFT JOIN db.d FOR SYSTEM_TIME AS OF o.now AS d ON o.id = d.id"""
    process = calve.start_sql(script, env=DEBUG)
    process.wait_until(lambda: loads(process.stderr))
    table.append(rows([(IDS + 1, "another")]))
    process.wait_until(lambda: changes_applied(process.stderr), "a retry")
    assert "waiting for a match" in process.stop(code=1).stderr
    table.append(rows([(IDS, "late")]))
    calve.run_sql(script)
    assert bag(iceberg.rows("db.t")) == bag([(IDS, "late")])


def test_retries_do_not_use_up_the_refreshes_that_may_fail(calve):
    calve.write_jsonl("d/1", [{"id": 1, "name": "a"}])
    dimension = files("d", "id BIGINT, name STRING")
    asker = Asker(calve, f"d {NEVER}", dimension, retrying("1 ms", 10))
    assert asker.ask([1]) == bag([(1, "a")])
    calve.write("d/2", '{"id": 2, "na')
    assert asker.ask([1, 2]) == bag([(1, "a")])
    calve.write_jsonl("d/2", [{"id": 2, "name": "b"}])
    assert asker.ask([2]) == bag([(2, "b")])
    assert asker.process.stop().stderr.count("will try again") == 1


def test_a_copy_is_not_taken_up_when_the_folders_mean_something_else(calve):
    calve.write_jsonl("o", [{"id": 1}])
    calve.write("d/a=0/z=0/1", "1,x,y\n")
    plain = files("d", "id BIGINT, a STRING, name STRING, z STRING", format="csv")
    for column, name in [("a", "x"), ("z", "y")]:
        dimension = plain.replace(" WITH", f" PARTITIONED BY ({column}) WITH")
        assert bag(calve.query(dimension + SCRIPT.replace("db.d", "d"))) == bag([(1, name)])


@pytest.mark.parametrize("lake", ["rest+s3"], indirect=True)
def test_two_jobs_share_a_table_on_s3_in_a_rest_catalog(calve, lake, rest_on_s3, s3):
    env, catalog = s3.environment(s3.endpoint), lake.iceberg.catalog
    catalog.create_namespace("db")
    table = catalog.create_table("db.d", rows([]).schema)
    table.append(rows([(1, "a"), (1, "a"), (2, "b"), (None, "nobody")]))
    first = table.current_snapshot().snapshot_id
    hint = f"/*+ OPTIONS({OFTEN}, 'lookup.memory-size' = '0') */"
    asker = Asker(calve, f"db.d {hint}", lake.use(), env=env)
    calve.write_jsonl("o", ({"id": id} for id in range(4)))
    query = lake.use() + SCRIPT.replace(" AND d.name <> 'hidden'", "")

    def both_see(*pairs):
        asker.wait_for(range(4), bag(pairs))
        assert bag(calve.query(query, env=env)) == bag(pairs)

    both_see((1, "a"), (1, "a"), (2, "b"))
    assert len(list(calve.warehouse.glob("_calve/lookups/*-[01]"))) == 2
    rest_on_s3.proxy.inject(status(418), "GET", "tables/d$", times=2)
    asker.process.wait_until(lambda: asker.process.stderr.count("will try again") == 2)
    table.update_schema().add_column("more", StringType()).commit()
    table.overwrite(rows([(3, "c")]), "id = 1")
    both_see((2, "b"), (3, "c"))
    table.manage_snapshots().set_current_snapshot(snapshot_id=first).commit()
    both_see((1, "a"), (1, "a"), (2, "b"))
    assert loads(asker.process.stderr) == 1

    catalog.create_table("db.next", rows([]).schema).append(rows([(0, "new")]))
    asker.process.signal(signal.SIGSTOP)
    catalog.drop_table("db.d")
    catalog.rename_table("db.next", "db.d")
    asker.process.signal(signal.SIGCONT)
    assert "dropped and made again" in asker.wait_for_failure()
    assert bag(calve.query(query, env=env)) == bag([(0, "new")])


def test_a_table_larger_than_memory(calve, iceberg):
    count = 1_500_000
    ids = pyarrow.array(range(IDS, count), pyarrow.int64())
    new_table(iceberg).append(pyarrow.table({"id": ids, "name": ids.cast(pyarrow.string())}))
    wanted = [*range(IDS, count, 997), count]
    calve.write_jsonl("o", ({"id": id} for id in wanted))
    small = ("--memory", "32MiB", "--parallelism", 16, "--output", "jsonl")
    result = calve.run_sql(SCRIPT.replace(ON_DISK, ""), *small, env=DEBUG)
    assert "on disk" in result.stderr
    assert bag(result.rows) == bag((id, str(id)) for id in wanted[:-1])

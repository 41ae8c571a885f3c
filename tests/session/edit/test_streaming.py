"""A streaming MERGE applies each source row once, in order."""

import json
import random
import shutil
import signal
import threading
import time
from collections import Counter

import pytest

from tests.harness.pipeline import topic_options
from tests.harness.queries import TINY, ask, numbers
from tests.session.scripts import file_table, sql

TOTALS = """CREATE TABLE IF NOT EXISTS db.totals (
    id BIGINT, total BIGINT, latest BIGINT, PRIMARY KEY (id) NOT ENFORCED);"""
# A row that came twice, late or never would show in the total.
COUNT = """MERGE INTO db.totals t USING source s ON t.id = s.id
    WHEN MATCHED AND s.n > t.latest THEN UPDATE SET total = total + s.n, latest = s.n
    WHEN MATCHED THEN UPDATE SET total = -1000000000
    WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.n, s.n);"""
KEYS = 37


def script(endless=False, interval="30 ms", merge=COUNT):
    options = {"source.monitor-interval": "20 ms"} if endless else {}
    return f"""SET 'execution.checkpointing.interval' = '{interval}';
        {file_table("source", "in", "id BIGINT, n BIGINT", **options)} {TOTALS} {merge}"""


def send(calve, counted, *more):
    calve.write_jsonl(".part", [*({"id": n % KEYS, "n": n} for n in counted), *more])
    (calve.folder / "in").mkdir(exist_ok=True)
    (calve.folder / ".part").rename(calve.folder / f"in/{counted[0]:08}.jsonl")


def totals(reader):
    rows = reader.rows("db.totals") if reader.exists("db.totals") else []
    return sorted((row["id"], row["total"]) for row in rows if row["id"] >= 0)


def expected(count):
    sums = Counter()
    for n in range(count):
        sums[n % KEYS] += n
    return sorted(sums.items())


def test_a_bounded_job_merges_only_new_input(calve, reader):
    send(calve, range(100))
    assert "37 rows inserted, 63 updated" in calve.run_sql(script()).stderr
    assert "Nothing new" in calve.run_sql(script()).stderr
    send(calve, range(100, 150))
    assert "0 rows inserted, 50 updated" in calve.run_sql(script()).stderr
    assert totals(reader) == expected(150)


def test_a_table_can_be_the_stream(calve, iceberg):
    sql(
        calve, "CREATE TABLE db.log (id BIGINT, n BIGINT); INSERT INTO db.log VALUES (1, 1), (1, 2)"
    )
    hints = "'streaming' = 'true', 'monitor-interval' = '20 ms', 'starting-strategy' = "
    source = f"db.log /*+ OPTIONS({hints} 'TABLE_SCAN_THEN_INCREMENTAL') */"
    process = calve.start_sql(
        f"SET 'execution.checkpointing.interval' = '30 ms'; {TOTALS}"
        + COUNT.replace("source", source)
    )
    process.wait_until(lambda: totals(iceberg) == [(1, 3)])
    sql(calve, "INSERT INTO db.log VALUES (1, 4), (2, 5)")
    process.wait_until(lambda: totals(iceberg) == [(1, 7), (2, 5)])
    process.stop()


def test_too_many_target_rows_for_one_key_are_refused(calve):
    send(calve, [0])
    sql(calve, f"{numbers('many', 100_001)} CREATE TABLE db.t AS SELECT n * 0 AS id FROM many")
    merge = "MERGE INTO db.t USING source s ON t.id = s.id WHEN MATCHED AND n > 0 THEN DELETE"
    assert "more than 100,000 rows" in calve.run_sql(script(merge=merge), code=1).stderr


def test_keys_with_more_rows_than_a_batch_or_than_memory(calve):
    view = "SELECT CASE WHEN MOD(n, 40) = 0 THEN MOD(n, 80) ELSE n END AS id, n FROM counted"
    calve.run_sql(
        f"{numbers('counted', 200_000)} CREATE VIEW source AS {view}; {TOTALS} {COUNT}", *TINY
    )
    assert ask(calve, "SELECT COUNT(*), SUM(total) FROM db.totals") == [
        (195_002, sum(range(200_001)))
    ]


def test_an_epoch_that_changes_nothing_is_still_passed(calve, iceberg):
    merge = "MERGE INTO db.totals t USING source s ON t.id = s.id WHEN MATCHED THEN DELETE"
    send(calve, range(5))
    calve.run_sql(script(merge=merge))
    sql(calve, "INSERT INTO db.totals VALUES (1, 1, 1)")
    shutil.rmtree(calve.warehouse / "_calve")
    calve.run_sql(script(merge=merge))
    assert totals(iceberg) == [(1, 1)]


def test_kafka_is_merged_until_a_signal_commits_the_rest(calve, iceberg, kafka):
    topic = kafka.create_topic(partitions=1)
    kafka.produce(topic, (f'{{"id": {n % KEYS}, "n": {n}}}' for n in range(500)))
    process = calve.start_sql(
        f"""SET 'execution.checkpointing.interval' = '100 ms';
        CREATE TABLE source (id BIGINT, n BIGINT)
          WITH ({topic_options(kafka.address, topic)}, 'format' = 'json'); {TOTALS} {COUNT}"""
    )
    process.wait_until(lambda: totals(iceberg) == expected(500))
    assert "37 rows inserted, 463 updated, 0 deleted" in process.stop().stderr


def test_kills_lost_checkpoints_and_another_writer(calve, iceberg):
    chance, ending, count = random.Random(7), threading.Event(), 0
    sql(calve, TOTALS)

    def disturb():
        other = "db.totals t USING (VALUES -1) s (id) ON t.id = s.id"
        while not ending.wait(0.05):
            sql(
                calve,
                f"""MERGE INTO {other} WHEN MATCHED THEN DELETE
                  WHEN NOT MATCHED THEN INSERT (id) VALUES (id);
                CALL system.rewrite_data_files('db.totals',
                  options => map('rewrite-all', 'true'))""",
                code=None,
            )

    other = threading.Thread(target=disturb)
    other.start()
    try:
        for _ in range(12):
            process = calve.start_sql(script(endless=True), "--parallelism", chance.randint(1, 3))
            for _ in range(chance.randint(1, 8)):
                send(calve, range(count, count + 50))
                count += 50
                time.sleep(chance.uniform(0, 0.08))
            assert process.kill().code in (-signal.SIGKILL, 1)
            if chance.random() < 0.3:
                shutil.rmtree(calve.warehouse / "_calve/jobs/job", ignore_errors=True)
    finally:
        ending.set()
        other.join()
    calve.run_sql(script())
    assert totals(iceberg) == expected(count)


def test_every_fault_point_of_an_epoch(calve_with_faults, iceberg):
    calve, count = calve_with_faults, 50
    send(calve, range(count))
    calve.run_sql(script(interval="1 h"))
    before = len(calve.fault_points_reached())
    send(calve, range(count, count := count + 50))
    calve.run_sql(script(interval="1 h"))
    points = sorted(set(calve.fault_points_reached()[before:]))
    assert {"merge.written", "checkpoint.published", "committer.committed"} <= set(points)

    for point in points:
        for action in ("crash", "error"):
            send(calve, range(count, count := count + 50))
            calve.run_sql(script(interval="1 h"), fault=f"{point}:1:{action}", code=None)
    calve.run_sql(script())
    assert totals(iceberg) == expected(count)


def test_a_second_copy_merges_nothing_twice(calve_with_faults, iceberg):
    calve = calve_with_faults
    send(calve, range(50))
    zombie = calve.start_sql(script(endless=True), fault="merge.written:1:pause")
    zombie.wait_until_paused()
    send(calve, range(50, 100))
    calve.run_sql(script())
    zombie.resume()
    assert "another copy" in zombie.wait(code=1).stderr
    assert totals(iceberg) == expected(100)


def test_the_job_keeps_its_table_up(calve, iceberg):
    merge = "MERGE INTO db.totals t USING source s ON t.id = s.n WHEN NOT MATCHED THEN INSERT"
    process = calve.start_sql(script(endless=True, merge=f"{merge} VALUES (n, 0, 0)"))
    sent = []

    def has_compacted():
        send(calve, [len(sent)])
        sent.append(len(sent))
        snapshots = iceberg.table("db.totals").snapshots() if iceberg.exists("db.totals") else []
        return any(snapshot.summary.operation.value == "replace" for snapshot in snapshots)

    process.wait_until(has_compacted)
    process.wait_until(lambda: len(totals(iceberg)) == len(sent))
    assert "worked out again" not in process.stop().stderr


def test_a_null_key_is_a_rejected_record_and_a_failing_clause_can_be_mended(calve, iceberg):
    calve.write_jsonl("in/0.jsonl", [{"id": 1, "n": 4}, {"n": 2}, {"id": 1, "n": 0}])
    merge = """SET 'dead-letter.table' = 'db.rejected';
        MERGE INTO db.totals t USING source s ON t.id = s.id
        WHEN MATCHED {} THEN UPDATE SET total = total / s.n
        WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.n, s.n)"""
    error = calve.run_sql(script(merge=merge.format("")), code=1).stderr
    assert "division by zero" in error
    assert "the key is id = 1" in error
    assert totals(iceberg) == []

    calve.run_sql(script(merge=merge.format("AND s.n <> 0")), code=None)
    assert totals(iceberg) == [(1, 4)]
    assert set(iceberg.column("db.rejected", "raw")) == {b'{"n": 2}'}


def test_a_new_column_stops_the_job_and_is_not_lost(calve, iceberg):
    send(calve, range(KEYS))
    process = calve.start_sql(script(endless=True))
    process.wait_until(lambda: totals(iceberg) == expected(KEYS))
    sql(calve, "ALTER TABLE db.totals ADD note STRING; UPDATE db.totals SET note = 'kept'")
    send(calve, range(KEYS, 2 * KEYS))
    assert "columns or format changed" in process.wait(code=1).stderr

    calve.run_sql(script(merge=COUNT.replace("s.n, s.n)", "s.n, s.n, NULL)")))
    assert totals(iceberg) == expected(2 * KEYS)
    assert set(iceberg.column("db.totals", "note")) == {"kept"}


START = "MERGE INTO db.totals t USING source s ON t.id = s.id"
REFUSALS = {
    f"{START} WHEN NOT MATCHED BY SOURCE THEN DELETE": "cannot have WHEN NOT MATCHED BY SOURCE",
    f"{START} WHEN MATCHED AND s.n IN (SELECT 1) THEN DELETE": "cannot have a subquery",
    f"{START} WHEN MATCHED THEN UPDATE SET id = s.n": "cannot do without a key",
    f"{START} WHEN NOT MATCHED THEN INSERT (id) VALUES (s.n)": "cannot do without a key",
    f"{START} WHEN MATCHED THEN UPDATE SET total = t._pos": "cannot read _file",
    f"{START} AND s.n > 0 WHEN NOT MATCHED THEN INSERT (id) VALUES (id)": "same primary key",
    "MERGE INTO db.totals t USING (SELECT id, SUM(n) AS n FROM source GROUP BY id) s ON t.id = s.id"
    " WHEN MATCHED AND s.n > 0 THEN DELETE": "a result that changes its rows",
    "CREATE TABLE cdc (id BIGINT, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'filesystem',"
    " 'path' = 'in', 'format' = 'debezium-json');"
    " MERGE INTO db.totals t USING cdc s ON t.id = s.id WHEN MATCHED THEN DELETE": "a changelog",
}


@pytest.mark.parametrize("merge", REFUSALS)
def test_what_would_depend_on_epochs_is_refused_and_runs_as_a_batch(calve, merge):
    (calve.folder / "in").mkdir()
    error = calve.run_sql(script(merge=merge), code=1).stderr
    assert REFUSALS[merge] in error
    assert "'execution.runtime-mode' = 'batch'" in error
    calve.run_sql(script(merge=merge), "-D", "execution.runtime-mode=batch")


def test_an_endless_merge_runs_beside_inserts_into_other_tables(calve, iceberg):
    log = "CREATE TABLE db.log (id BIGINT, n BIGINT); INSERT INTO db.log SELECT * FROM source;"
    send(calve, range(80))
    process = calve.start_sql(script(endless=True, merge=COUNT + log))
    process.wait_until(lambda: iceberg.committed_rows("db.log") == 80)
    assert "db.totals: 37 rows inserted, 43 updated" in process.stop().stderr
    assert totals(iceberg) == expected(80)
    assert "share its target" in calve.run_sql(script(True, merge=COUNT * 2), code=1).stderr


def test_a_value_that_the_source_computes_fails_into_the_dead_letter_table(calve, iceberg):
    calve.write_jsonl("in/0.jsonl", [{"id": 1, "n": 4}, {"id": 1, "n": 0}, {"id": 1, "n": 2}])
    merge = COUNT.replace("source", "(SELECT id, 8 / n AS n FROM source)")
    calve.run_sql(script(merge=f"SET 'dead-letter.table' = 'db.rejected'; {merge}"), code=None)
    assert totals(iceberg) == [(1, 6)]
    assert iceberg.column("db.rejected", "raw") == [b'{"id": 1, "n": 0}']


def test_debezium_records_are_merged_as_plain_json(calve, iceberg, kafka):
    def record(op, before=None, after=None):
        return json.dumps({"op": op, "before": before, "after": after})

    one, two = {"id": 1, "total": 10}, {"id": 2, "total": 20}
    topic = kafka.create_topic(partitions=1)
    kafka.produce(
        topic,
        [
            record("r", after=one),
            record("c", after=two),
            record("u", after=one | {"total": 11}),
            record("d", before={"id": 2}),
            None,
            record("d", before={"id": 3}),
            record("m"),
        ],
    )
    calve.run_sql(
        f"""CREATE TABLE log (op STRING, before ROW<id BIGINT>, after ROW<id BIGINT, total BIGINT>)
          WITH ({topic_options(kafka.address, topic)}, 'format' = 'json',
                'scan.bounded.mode' = 'latest-offset'); {TOTALS}
        MERGE INTO db.totals t
        USING (SELECT op, COALESCE(after.id, before.id) AS id, after.total FROM log
               WHERE op IN ('r', 'c', 'u', 'd')) s ON t.id = s.id
        WHEN MATCHED AND op = 'd' THEN DELETE
        WHEN MATCHED THEN UPDATE SET total = s.total
        WHEN NOT MATCHED AND op <> 'd' THEN INSERT (id, total) VALUES (s.id, s.total)"""
    )
    assert totals(iceberg) == [(1, 11)]


def test_a_crash_between_the_sinks_of_one_epoch(calve_with_faults, iceberg):
    calve, count = calve_with_faults, 0
    logs = [
        f"""CREATE TABLE IF NOT EXISTS db.{name} (id BIGINT, n BIGINT);
        INSERT INTO db.{name} SELECT * FROM source;"""
        for name in ("first", "last")
    ]
    job = script(True, merge=f"SET 'dead-letter.table' = 'db.rejected'; {logs[0]}{COUNT}{logs[1]}")
    crashes = ["checkpoint.published:1", "merge.written:1"]
    crashes += [f"epoch.sink_committed:{sinks}" for sinks in (1, 2, 3)]
    for number, crash in enumerate(crashes, 1):
        send(calve, range(count, count := count + 50), {"id": "bad"})
        calve.start_sql(job, fault=f"{crash}:crash").wait(code=None)
        process = calve.start_sql(job)
        process.wait_until(lambda count=count: iceberg.committed_rows("db.last") == count)
        process.stop(code=None)
        assert totals(iceberg) == expected(count)
        assert iceberg.committed_rows("db.first") == count
        assert iceberg.committed_rows("db.rejected") == number

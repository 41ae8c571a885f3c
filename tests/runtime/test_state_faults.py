"""A job with state lands every row once, whatever happens to it (invariants 5 to 8)."""

import json
import random
import re
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.harness import pipeline
from tests.runtime import stateful
from tests.runtime.stateful import KILLED, PAIRS, TOTALS
from tests.runtime.test_exactly_once import SOURCES, Feeder

MERGE = f"""
    CREATE TABLE source (id BIGINT) WITH ({pipeline.FILES}, 'format' = 'json');
    CREATE TABLE db.totals (k BIGINT, n BIGINT, total BIGINT);
    MERGE INTO db.totals t
    USING (SELECT b.id, MOD(b.id, 7) AS k FROM source a JOIN source b ON a.id + 30 = b.id) s
    ON t.k = s.k
    WHEN MATCHED THEN UPDATE SET n = t.n + 1, total = t.total + s.id
    WHEN NOT MATCHED THEN INSERT VALUES (s.k, 1, s.id);
"""


def assert_merged_once(job):
    assert job.rows("db.totals") == stateful.totals(stateful.pairs(range(job.count)))


def fail_at_every_hit(job, action, points):
    """Each run meets one fault, on top of what the run before it left. Returns the points met."""

    def run_traced():
        before = len(job.calve.fault_points_reached())
        job.advance()
        return Counter(job.calve.fault_points_reached()[before:])

    job.advance()
    usual = run_traced()
    job.crash("checkpoint.published:1")
    recovering = run_traced()

    met = [point for point in recovering if point.startswith(points)]
    for point in met:
        hits = range(1, recovering[point] + 1)
        # An error leaves a loop by the same way at any hit, and the last has the most to undo.
        for hit in hits if action == "crash" else sorted({usual[point], hits[-1]} & set(hits)):
            if hit > usual[point]:
                job.crash("checkpoint.published:1")
            job.add_input()
            result = job.calve.run_sql(job.sql, fault=f"{point}:{hit}:{action}", code=None)
            assert result.code == (KILLED if action == "crash" else 1), (point, hit, result.stderr)
            job.run()
    return set(met)


@pytest.mark.parametrize("action", ["crash", "error"])
def test_a_fault_at_every_point_of_a_checkpoint(faulty_job, action):
    job = faulty_job
    met = fail_at_every_hit(job, action, ("saved.", "epoch.", "checkpoint.", "recovery."))
    job.assert_exact()
    job.assert_tidy()

    sources = "".join(path.read_text() for path in (SOURCES / "runtime").rglob("*.c"))
    assert set(re.findall(r'fault_point\("(saved\.[^"]+)"', sources)) <= met


@pytest.mark.parametrize("action", ["crash", "error"])
def test_a_merge_from_a_join_applies_each_row_once(faulty_job, action):
    job = faulty_job
    job.sql = MERGE
    points = ("saved.spool", "merge.", "checkpoint.", "epoch.sink", "recovery.")
    assert {"saved.spool_stored", "merge.written"} <= fail_at_every_hit(job, action, points)
    assert_merged_once(job)
    job.assert_tidy()


def test_a_merge_is_finished_from_the_checkpoint_without_its_input(faulty_job):
    job = faulty_job
    job.sql = MERGE
    job.advance()
    job.crash("checkpoint.published:1")
    max((job.calve.folder / "in").iterdir()).unlink()
    assert "finished the commit" in job.run().stderr
    assert_merged_once(job)


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_a_damaged_spool_sends_a_merge_back_to_the_checkpoint_before(faulty_job, is_cut_short):
    job = faulty_job
    job.sql = MERGE
    job.advance()
    job.crash("checkpoint.published:1")
    (sink,) = json.loads(job.checkpoints()[-1].read_text().split("\n", 1)[1])["sinks"]
    with Path(sink["pending"]["spool"]["url"]).open("r+b") as spool:
        spool.truncate(10) if is_cut_short else spool.write(b"?")
    assert "are damaged; going back to checkpoint" in job.run().stderr
    assert_merged_once(job)


def test_a_merge_that_keeps_failing_piles_nothing_up_and_is_mended_by_an_edit(job):
    job.sql = MERGE
    job.advance()
    job.add_input()
    for _ in range(4):
        assert "zero" in job.refusal(sql=MERGE.replace("t.n + 1", "t.n / (s.id - s.id)"))
    assert len(job.checkpoints()) == 3
    job.run()
    assert_merged_once(job)
    job.assert_tidy()


def test_a_folder_beside_a_table_gets_each_row_once(faulty_job):
    job, out = faulty_job, faulty_job.calve.folder / "out"
    job.sql = (
        "CREATE TABLE folder (id BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out', "
        "'format' = 'csv');" + stateful.script(TOTALS, PAIRS.replace("db.pairs", "folder"))
    )
    job.advance()
    job.crash("epoch.sink_committed:2")
    job.advance()
    job.crash("checkpoint.published:1")
    shutil.rmtree(out / "_staging")
    assert "going back to checkpoint" in job.run().stderr

    numbers = stateful.readable(job.count)
    lines = "".join(path.read_text() for path in out.glob("part*")).split()
    assert sorted(map(int, lines)) == stateful.pairs(numbers)
    assert job.rows("db.totals") == stateful.totals(numbers)


@pytest.mark.parametrize(
    "point", ["saved.stored:1", "checkpoint.published:1", "epoch.sink_committed:2"]
)
def test_a_crash_in_the_first_checkpoint(faulty_job, point):
    faulty_job.crash(point)
    faulty_job.advance()
    faulty_job.assert_exact()
    faulty_job.assert_tidy()


@pytest.mark.parametrize("table", stateful.TABLES)
def test_a_commit_whose_files_are_gone_is_worked_out_again(faulty_job, table):
    job = faulty_job
    job.advance()
    job.crash("checkpoint.published:1")
    job.remove_uncommitted_files(table)
    way = "reading that input again" if table == "db.events" else "going back to checkpoint"
    assert way in job.advance().stderr
    job.assert_exact()
    job.assert_tidy()


def test_files_lost_between_two_commits_stop_the_job_until_the_first_is_undone(faulty_job, iceberg):
    job = faulty_job
    job.advance()
    head = job.heads()["db.totals"]
    job.crash("epoch.sink_committed:2")
    job.remove_uncommitted_files("db.pairs")
    said = job.refusal()
    assert "db.pairs" in said
    assert "Roll those back" in said

    iceberg.table("db.totals").manage_snapshots().rollback_to_snapshot(head).commit()
    job.run("-D", "recovery.after-rollback=replay")
    job.assert_exact()


@pytest.mark.parametrize(
    "point", ["saved.file_stored:1", "checkpoint.published:1", "saved.older_removed:2"]
)
def test_a_paused_copy_wakes_up_behind_another(faulty_job, point):
    job = faulty_job
    job.advance()
    job.add_input()
    endless = stateful.script(source=pipeline.WATCHED_FILES, interval="100 ms")
    # Upkeep's thread could be paused while it holds the catalog's lock.
    zombie = job.calve.start_sql(endless, "-D", "upkeep.enabled=false", fault=f"{point}:pause")
    zombie.wait_until_paused()
    job.advance()
    job.advance()
    job.add_input()
    zombie.resume()
    assert "another copy" in zombie.wait(code=1).stderr

    job.run()
    job.assert_exact()
    job.assert_tidy()


def test_a_late_copy_that_no_table_stops_leaves_the_winner_its_files(faulty_job):
    job = faulty_job
    job.sql = f"""
        CREATE TABLE source (id BIGINT) WITH ({pipeline.FILES}, 'format' = 'json');
        CREATE TABLE screen (n BIGINT) WITH ('connector' = 'print');
        INSERT INTO screen SELECT COUNT(*) FROM source;
    """
    job.advance()
    job.add_input()
    zombie = job.calve.start_sql(job.sql, fault="epoch.prepared:1:pause")
    zombie.wait_until_paused()
    job.advance()
    job.advance()
    zombie.resume()
    assert "another copy" in zombie.wait(code=1).stderr
    assert job.advance().stdout.splitlines()[-1] == f"+U[{job.count}]"


def test_checkpoints_on_s3_outlive_the_local_disk(faulty_job, s3):
    job, folder = faulty_job, s3.new_folder()
    job.sql = f"SET 'execution.checkpointing.dir' = '{folder}';" + job.sql
    job.options = {"env": s3.environment()}
    job.advance()
    for point in ("saved.stored:1", "epoch.sink_committed:2"):
        job.crash(point)
        shutil.rmtree(job.calve.warehouse / "_calve")
    job.advance("--parallelism", 3)
    job.assert_exact()

    (record,) = [url for url in s3.urls(folder) if "checkpoint-" in url]
    files = json.loads(s3.read(record).split(b"\n", 1)[1])["state"]["files"].values()
    stored = [url for url in s3.urls(folder) if "/files/" in url and "committed" not in url]
    assert sorted(url.rpartition("/")[2] for url in stored) == sorted(f["stored"] for f in files)

    savepoint = job.calve.run("savepoint", "job.sql", s3.new_folder(), **job.options).stdout.strip()
    s3.delete(stored[0])
    assert f'{stored[0]}" is missing' in job.refusal()
    job.advance("-D", f"execution.state-recovery.path={savepoint}")
    job.assert_exact()


def window_join(kafka, topics, table, bounded):
    def source(name, topic):
        return f"""
            CREATE TABLE {name} (id BIGINT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3),
                                 WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
            WITH ({pipeline.topic_options(kafka.address, topic, bounded)}, 'format' = 'json');
        """

    def windows(name):
        return f"(SELECT * FROM TABLE(TUMBLE(TABLE {name}, DESCRIPTOR(ts), INTERVAL '2' SECOND)))"

    return f"""
        SET 'execution.checkpointing.interval' = '30 ms';
        {source("articles", topics[0])} {source("views", topics[1])}
        CREATE TABLE db.{table} (id BIGINT, article_ms BIGINT, view_ms BIGINT);
        INSERT INTO db.{table} SELECT a.id, a.ms, v.ms
        FROM {windows("articles")} a LEFT JOIN {windows("views")} v
        ON a.id = v.id AND a.window_start = v.window_start AND a.window_end = v.window_end;
    """


def test_a_window_join_gives_the_same_table_under_50_kills(job, kafka):
    calve, chance = job.calve, random.Random(6)
    topics = [kafka.create_topic(partitions=2) for _ in range(2)]

    def send(numbers):
        for side, topic in enumerate(topics):
            for partition in range(2):
                records = [{"id": n % (90 + side * 170), "ms": n * 7 + side} for n in numbers]
                kafka.produce(topic, map(json.dumps, records[partition::4]), partition=partition)

    with Feeder(send):
        for _ in range(50):
            before = job.checkpoints()[-1:]
            tuning = ("--parallelism", chance.randint(1, 4))
            tuning += ("-D", "state.cache-size=0") * (chance.random() < 0.2)
            process = calve.start_sql(window_join(kafka, topics, "killed", False), *tuning)
            if chance.random() < 0.8:
                process.wait_until(lambda: job.checkpoints()[-1:] != before)  # noqa: B023
            time.sleep(chance.uniform(0, 0.06))
            assert process.kill().code == KILLED, process.stderr

    assert job.iceberg.committed_rows("db.killed") > 0
    calve.run_sql(window_join(kafka, topics, "killed", True))
    job.assert_tidy()
    calve.run_sql(window_join(kafka, topics, "calm", True), "--name", "calm")
    killed, calm = (
        Counter(tuple(row.values()) for row in job.iceberg.arrow(table).to_pylist())
        for table in ("db.killed", "db.calm")
    )
    assert killed == calm
    assert {row[2] is None for row in calm} == {True, False}

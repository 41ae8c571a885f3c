"""Savepoints: taking one of a job that runs or does not, and starting from it."""

import shutil
from pathlib import Path

import pytest

from tests.harness import pipeline
from tests.harness.streams import LEAVE_OPEN
from tests.runtime import stateful
from tests.runtime.stateful import KILLED, PAIRS, script

MOVED = "is not where the savepoint left it"


def take(job, *arguments):
    return Path(job.calve.run("savepoint", "job.sql", "saved", *arguments).stdout.strip())


def starting_at(savepoint, key="execution.state-recovery.path"):
    return "-D", f"{key}={savepoint}"


def lose_checkpoints(job):
    shutil.rmtree(job.calve.warehouse / "_calve")


def test_a_savepoint_can_be_moved_and_needs_nothing_else(job):
    job.advance("--parallelism", 1)
    moved = take(job).rename(job.calve.folder / "moved")
    lose_checkpoints(job)
    setting = starting_at(moved, "execution.savepoint.path")
    assert "Starting from the savepoint" in job.advance(*setting, "--parallelism", 3).stderr
    assert "savepoint" not in job.advance(*setting).stderr
    shutil.rmtree(moved)
    job.advance(*setting)
    job.advance()
    job.assert_exact()
    job.assert_tidy()


def test_a_running_job_commits_first_and_stops_if_asked(job):
    job.add_input()
    process = job.calve.start_sql(script(source=pipeline.WATCHED_FILES))
    process.wait_until(lambda: "rejected:" in process.stderr)
    first = take(job)
    assert process.running
    job.assert_exact()

    job.add_input()
    process.wait_until(lambda: process.stderr.count("rejected:") == 2)
    second = take(job, "--stop")
    process.wait()
    job.assert_exact()

    lose_checkpoints(job)
    assert MOVED in job.refusal(*starting_at(first))
    job.advance(*starting_at(second))
    job.assert_exact()


def test_a_job_keeps_the_files_that_are_being_copied(faulty_job):
    job = faulty_job
    job.advance()
    job.calve.run_sql(job.sql, "--fresh", code=3)
    command = job.calve.start("savepoint", "job.sql", "saved", fault="savepoint.copied:1:pause")
    command.wait_until_paused()
    pinned = job.state_files()
    job.run("--fresh")
    assert all(path.exists() and path not in job.state_files() for path in pinned)
    command.resume()
    command.wait()
    job.run()
    job.assert_tidy()


def test_tables_that_have_moved_on_are_rolled_back_or_accepted(job, iceberg):
    job.advance()
    setting, heads = starting_at(take(job)), job.heads()
    job.advance()
    assert MOVED in job.refusal(*setting)

    # The second time, the job's own checkpoint comes from that same savepoint.
    for _ in range(2):
        for table in ("db.totals", "db.pairs"):
            iceberg.table(table).manage_snapshots().rollback_to_snapshot(heads[table]).commit()
        job.advance(*setting, "-D", "recovery.after-rollback=replay")
        job.assert_exact()

    lose_checkpoints(job)
    assert MOVED in job.refusal(*setting)
    said = job.run(*setting, "-D", "recovery.savepoint-despite-tables=true").stderr
    assert "rows may be repeated" in said
    numbers = stateful.readable(job.count)
    assert job.rows("db.totals") == stateful.totals(numbers)
    pairs = stateful.pairs(numbers)
    assert job.ids("db.pairs") == sorted(pairs + [n for n in pairs if n >= 50])


def test_late_rows_are_kept_once_if_their_table_goes_back_too(job, iceberg):
    job.sql = f"""
        SET 'dead-letter.table' = 'db.rejected';
        CREATE TABLE t (ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts)
          WITH ({pipeline.FILES}, 'format' = 'json');
        CREATE TABLE db.pairs (id BIGINT);
        INSERT INTO db.pairs SELECT SUM(ms) FROM t GROUP BY TUMBLE(ts, INTERVAL '1' SECOND);
    """

    def feed(*times):
        job.calve.write_jsonl(f"in/{times[-1]}", [{"ms": ms} for ms in times])
        job.run(*LEAVE_OPEN)

    feed(100, 1200)
    feed(200, 1300)
    setting, heads = starting_at(take(job)), job.heads()
    feed(300, 2500)
    for table, head in heads.items():
        iceberg.table(table).manage_snapshots().rollback_to_snapshot(head).commit()
    said = job.run(*setting, *LEAVE_OPEN, "-D", "recovery.after-rollback=replay").stderr
    assert "a second time" not in said
    assert job.ids("db.pairs") == [100, 2500]
    assert iceberg.column("db.rejected", "kind") == ["late", "late"]


def test_another_job_takes_the_state_to_a_new_table_but_not_to_the_same(job):
    job.sql = script(PAIRS)
    job.advance()
    setting = (*starting_at(take(job)), "--name", "second")
    job.advance()
    assert 'the savepoint is of job "job.sql"' in job.refusal(*setting)

    forked = job.sql.replace("db.pairs", "db.fork")
    assert "gets only what comes after" in job.run(*setting, sql=forked).stderr
    job.advance(*setting, sql=forked)
    assert job.ids("db.fork") == [n for n in stateful.pairs(stateful.readable(150)) if n >= 50]


def test_a_savepoint_that_does_not_fit_is_refused(job):
    job.advance()
    savepoint = take(job)
    setting = starting_at(savepoint)
    assert "cannot follow" in job.refusal(*setting, sql=job.sql.replace("SUM", "MAX"))
    assert "--fresh cannot go with" in job.refusal(*setting, "--fresh")
    other = script(PAIRS.replace("30", "31")).replace("db.pairs", "db.other")
    assert "holds no state for this statement" in job.refusal(*setting, sql=other)
    assert "there is no savepoint" in job.refusal(*starting_at("nowhere"))

    file = max(savepoint.rglob("files/*"))
    file.write_bytes(file.read_bytes()[::-1])
    assert f'{file}" is damaged' in job.refusal(*setting)
    (savepoint / "savepoint.json").write_text('{"version": 2}')
    assert "comes from a newer calve" in job.refusal(*setting)


@pytest.mark.parametrize("path", ["flink", "flink/_metadata", "nowhere"])
def test_a_flink_savepoint_is_refused_by_name_also_without_state(job, path):
    job.calve.write("flink/_metadata", b"\x49\x60\x67\x2d")
    job.calve.write("job.sql", script(stateful.EVENTS))
    assert "Flink savepoint" in job.calve.run("check", "job.sql", *starting_at(path), code=1).stderr


@pytest.mark.parametrize(("action", "code"), [("crash", KILLED), ("error", 1)])
def test_an_unfinished_savepoint_is_none(faulty_job, action, code):
    job = faulty_job
    job.advance()
    job.calve.run("savepoint", "job.sql", "saved", fault=f"savepoint.copied:1:{action}", code=code)
    (folder,) = (job.calve.folder / "saved").iterdir()
    assert "there is no savepoint" in job.refusal(*starting_at(folder))


def test_the_command_says_what_it_lacks(job):
    calve = job.calve
    calve.write("job.sql", script(stateful.EVENTS))
    assert "keeps no state" in calve.run("savepoint", "job.sql", "saved", code=1).stderr
    calve.write("job.sql", job.sql)
    assert "no checkpoint with state" in calve.run("savepoint", "job.sql", "saved", code=1).stderr
    job.advance()
    assert "name a folder" in calve.run("savepoint", "job.sql", code=2).stderr
    place = calve.run("savepoint", "job.sql", "-D", "state.savepoints.dir=kept").stdout.strip()
    assert Path(place).parent == calve.folder / "kept"

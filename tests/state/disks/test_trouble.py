"""Disks that fill, fail or are too busy."""

import json
import re
import shutil
import time
from pathlib import Path

import pytest

from tests.harness.disks import Disk
from tests.state.disks.jobs import KINDS, LOOKUP, STATE, Totals, wait_for_log

DROPPED = "has failed and is left out"


def with_one_on(host, good, bad, shard, **options):
    """A job that has just been started again, and has that shard alone on `bad`."""
    totals = Totals(host, [good], **options).seed()
    totals.disks = [good, bad]
    (bad.seen / "calve-state").mkdir()
    (bad.seen / "calve-state/draining").touch()
    totals.start()
    totals.send([0])
    totals.check()
    host.order("undrain", bad.name)
    totals.move(shard, bad)
    return totals


def assert_it_carries_on_without(totals, bad):
    job = totals.job

    def is_dropped():
        totals.send()
        return DROPPED in job.stderr

    job.wait_until(is_dropped, "the disk to be dropped")
    totals.touch_every_key()
    assert totals.host.report()[bad.name]["status"] == "failed"
    places = totals.host.places(job)
    assert set(places) == set(KINDS) and bad.name not in places.values()
    log = job.stop().stderr
    assert re.findall(f'the disk of "(.*)", .* {DROPPED}', log) == [str(bad.path)]
    assert log.count("restarts in") == 1


def test_a_nearly_full_disk_is_drained(host, mounts):
    filling, roomy = mounts.tmpfs(), mounts.tmpfs()
    totals = Totals(host, [filling, roomy])
    job = totals.start()
    totals.touch_every_key()
    for shard in KINDS:
        totals.move(shard, filling)
    filling.fill(free_bytes=2 << 20)
    job.wait_until(lambda: not filling.folders(), "an empty disk")
    assert job.stderr.count("its disk is nearly full") == 3
    assert host.report()[filling.name]["status"] == "nearly full"
    assert "is nearly full" in totals.move(STATE, filling, code=1).stderr
    totals.touch_every_key()
    totals.assert_no_strays()
    assert "warning" not in job.stop().stderr


def test_a_full_disk_under_a_lookup_table_is_dropped(host, mounts):
    good, bad = mounts.tmpfs(), mounts.tmpfs(16)
    totals = with_one_on(host, good, bad, LOOKUP, settings={"reserve": 0})
    bad.fill()
    totals.write_names("first", range(totals.keys + 1))
    assert_it_carries_on_without(totals, bad)


def test_a_full_disk_under_state_is_dropped(host, mounts):
    """Its path is too long for a message, which must still give the cause."""
    good, bad = mounts.tmpfs(), mounts.tmpfs(16)
    deep = Disk(bad.path / ("d" * 120), bad.seen / ("d" * 120), bad.name)
    deep.seen.mkdir()
    totals = with_one_on(host, good, deep, STATE, settings={"reserve": 0})
    bad.fill()
    assert_it_carries_on_without(totals, deep)


def test_a_full_disk_under_a_key_index_is_dropped(host, mounts, iceberg):
    """An index is written when it outgrows its part of the memory, which long keys soon do."""
    good, bad, rows, keys = mounts.tmpfs(64), mounts.tmpfs(96), 24_000, 16_000
    sql = f"""
        SET 'execution.runtime-mode' = 'streaming';
        SET 'execution.checkpointing.interval' = '100 ms';
        CREATE TABLE t (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '12000',
          'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '{rows - 1}');
        CREATE TABLE db.t (k STRING PRIMARY KEY NOT ENFORCED, n BIGINT);
        INSERT INTO db.t SELECT REPEAT(MD5(CAST(MOD(n, {keys}) AS STRING)), 16), n FROM t;"""
    flags = host.flags([good, bad], {"reserve": 0})
    job = host.calve_with_faults.start_sql(
        sql, "--memory", "16MiB", *flags, fault="state.file_indexed:1:pause"
    )
    job.wait_until_paused()
    bad.fill()
    job.resume()
    log = job.wait().stderr
    assert re.findall(f'the disk of "(.*)", .* {DROPPED}', log) == [str(bad.path)]
    assert sorted(iceberg.column("db.t", "n")) == list(range(rows - keys, rows))


@pytest.mark.parametrize("shard", KINDS)
def test_a_failed_disk_is_dropped(host, mounts, shard):
    good, bad = mounts.tmpfs(), mounts.ext4()
    totals = with_one_on(host, good, bad, shard)
    bad.fail()
    assert_it_carries_on_without(totals, bad)


def test_a_target_that_fails_is_dropped_and_the_job_is_undisturbed(host, mounts):
    good, bad = mounts.tmpfs(), mounts.ext4()
    totals = with_one_on(host, good, bad, STATE)
    totals.move(STATE, good)
    bad.fail()
    assert "Input/output error" in totals.move(STATE, bad, code=1).stderr
    totals.touch_every_key()
    log = totals.job.stop().stderr
    assert DROPPED in log and "restarts" not in log


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO db.t VALUES (1), (2)",
        "INSERT INTO db.t SELECT t.k FROM (SELECT *, PROCTIME() AS now FROM db.t) t JOIN db.t"
        " /*+ OPTIONS('lookup.memory-size' = '0') */ FOR SYSTEM_TIME AS OF t.now d ON t.k = d.k",
    ],
    ids=["index", "lookup"],
)
def test_a_database_that_opens_on_a_full_disk_gives_an_error(host, mounts, iceberg, statement):
    disk = mounts.tmpfs(1)
    first = "CREATE TABLE db.t (k INT PRIMARY KEY NOT ENFORCED); INSERT INTO db.t VALUES (1), (2)"
    host.calve.run("sql", "-e", first, *host.flags([disk]))
    # Leaving a page more each time moves the failure through every write.
    for pages in range(1, 40):
        shutil.rmtree(disk.seen / "calve-state")
        (disk.seen / "ballast").unlink(missing_ok=True)
        disk.fill(free_bytes=pages * 4096)
        result = host.calve.run("sql", "-e", statement, *host.flags([disk]), code=None)
        if result.code == 0:
            break
        assert result.code == 1 and "No space left" in result.stderr, result.stderr
    assert result.code == 0 and pages > 1
    assert sorted(iceberg.column("db.t", "k")) == [1, 2]


def test_the_last_disk_is_not_dropped(host, mounts):
    disk = mounts.tmpfs(16)
    totals = Totals(host, [disk], settings={"restart-strategy.type": "none"})
    job = totals.start()
    totals.touch_every_key()
    disk.fill()
    totals.send()
    log = job.wait(1).stderr
    assert "No space left" in log and DROPPED not in log
    (disk.seen / "ballast").unlink()
    totals.start()
    totals.check()


def test_a_full_disk_of_checkpoints_is_not_blamed_on_another(host, mounts):
    checkpoints = mounts.tmpfs(4)
    settings = {"execution.checkpointing.dir": checkpoints.path, "restart-strategy.type": "none"}
    totals = Totals(host, [mounts.tmpfs(), mounts.tmpfs()], settings=settings)
    job = totals.start()
    totals.touch_every_key()
    checkpoints.fill()
    totals.send()
    log = job.wait(1).stderr
    assert "No space left" in log and DROPPED not in log


def write_load(host, loads):
    """Writes a ledger by which each disk has had that utilisation for minutes."""
    now_ms = int(time.monotonic() * 1000)

    def entry(disk, load):
        stat = [int(n) for n in Path(f"/sys/block/{disk.name}/stat").read_text().split()]
        return {
            "name": disk.name,
            "sampled": now_ms,
            "busy_since": now_ms if load > 0.6 else 0,
            "counters": [stat[0] + stat[4], (stat[2] + stat[6]) * 512, stat[9], stat[3] + stat[7]],
            "averages": [load, load, 1000, 1000, 0, 0, 1000, 1000],
        }

    disks = [entry(disk, load) for disk, load in loads.items()]
    host.ledger.write_text(json.dumps({"calve_disks": 1, "disks": disks}))


def test_least_loaded_goes_by_the_load_and_balanced_by_the_count(host, mounts):
    busy, idle = mounts.ext4(), mounts.ext4(32)
    write_load(host, {busy: 0.95, idle: 0})
    job = host.place([busy, idle], 2, {"policy": "least-loaded"})
    assert host.counts([busy, idle]) == [0, 2]
    assert 0.8 < host.report()[busy.name]["utilisation_5m"] <= 0.95
    job.kill()
    host.place([busy, idle])
    assert host.counts([busy, idle]) == [0, 1]
    host.place([busy, idle])
    assert host.counts([busy, idle]) == [1, 1]


def test_a_busy_disk_is_relieved_unless_that_is_turned_off(host, mounts, iceberg):
    """Two jobs that are alike, each with a ledger of its own."""
    busy, idle, keys = mounts.ext4(512), mounts.ext4(512), 2000
    host.order("drain", idle.path)

    def start(name, rebalances):
        host.ledger = host.ledger.with_name(f"ledger-{name}")
        write_load(host, {busy: 1, idle: 0})
        sql = f"""
            SET 'execution.runtime-mode' = 'streaming';
            SET 'execution.checkpointing.interval' = '200 ms';
            CREATE TABLE t (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '10000',
              'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '9999999');
            CREATE TABLE db.{name} (is_right BOOLEAN PRIMARY KEY NOT ENFORCED, n BIGINT);
            INSERT INTO db.{name} SELECT is_right, COUNT(*) FROM (
              SELECT COUNT(*) = MAX(n) / {keys} + 1 AS is_right FROM t
              GROUP BY REPEAT(MD5(CAST(MOD(n, {keys}) AS STRING)), 32)
            ) GROUP BY is_right;"""
        settings = {"state.shards": 2, "rebalance-after": "1 s", "rebalance": rebalances}
        job = host.calve.start("sql", "-e", sql, *host.flags([busy, idle], settings))
        job.wait_until(lambda: iceberg.committed_rows(f"db.{name}"), "a commit")
        return job

    unmoved, moved = start("unmoved", False), start("moved", True)
    host.order("undrain", idle.path)
    wait_for_log(moved, "with a pause of")
    time.sleep(1)  # For rows that meet the moved state, and for a second move.
    assert "moving" not in unmoved.kill().stderr
    moves = re.findall(r'moving state-\d .* to "(.*)": (.*)', moved.stop(1).stderr)
    assert moves == [(str(idle.path), "its disk is much busier")]
    assert iceberg.rows("db.moved") == [{"is_right": True, "n": keys}]

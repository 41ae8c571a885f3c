"""Shards that move while their job runs."""

import fcntl
import re
import signal
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.state.disks.jobs import INDEX, KINDS, LOOKUP, Totals, wait_for_log

SOURCES = Path(__file__).parents[3] / "src"
SLOWLY = {"move-rate": "64 kb"}


def move_fault_points():
    calls = re.compile(r'(?:FAULT|fault_point)\(\s*"(move\.[^"]+)"')
    return {name for path in SOURCES.rglob("*.c") for name in calls.findall(path.read_text())}


def assert_nothing_was_rebuilt(log):
    assert not re.search("building the key index|for lookups in|damaged|restarts", log), log


@pytest.mark.parametrize("shard", KINDS)
def test_a_kill_or_an_error_at_any_step_loses_nothing(host, mounts, shard):
    totals = Totals(host, [mounts.tmpfs(), mounts.tmpfs()], keys=1000).seed()

    def start(**options):
        job = totals.start(**options)
        totals.touch_cold_keys()
        totals.assert_no_strays()
        assert_nothing_was_rebuilt(job.stderr)
        return job

    start(checked=True)
    totals.move(shard, totals.other_disk(shard))
    totals.job.stop()
    hits = Counter(n for n in host.calve_with_faults.fault_points_reached() if "move." in n)
    assert set(hits) == move_fault_points()

    for point, count in hits.items():
        for hit in range(1, count + 1):
            job = start(fault=f"{point}:{hit}:crash")
            order = totals.move(shard, totals.other_disk(shard), code=1)
            assert "the job ended before the shard had moved" in order.stderr
            job.wait(-signal.SIGKILL)

            job = start(fault=f"{point}:{hit}:error")
            source, target = totals.disk_of(shard), totals.other_disk(shard)
            can_fail = point != "move.switched"
            order = totals.move(shard, target, code=int(can_fail))
            assert (f"injected fault at {point}" in order.stderr) == can_fail
            assert totals.disk_of(shard) == (source if can_fail else target)
            totals.touch_cold_keys()
            totals.assert_no_strays()
            assert_nothing_was_rebuilt(job.stop().stderr)
    totals.start()
    totals.touch_every_key()


def test_a_kill_after_any_pass_of_a_long_copy_loses_nothing(host, mounts):
    disks = [mounts.tmpfs(), mounts.tmpfs()]
    totals = Totals(host, disks, settings=SLOWLY).seed()
    for hit, shard in enumerate(KINDS, 2):
        job = totals.start(fault=f"move.copied:{hit}:crash")
        totals.touch_cold_keys()
        totals.assert_no_strays()
        target = totals.other_disk(shard)
        totals.move(shard, target, code=1)
        job.wait(-signal.SIGKILL)
        assert any("moving-" in name for name in target.folders())
    totals.start()
    totals.touch_cold_keys()
    totals.assert_no_strays()


def test_many_moves_under_a_busy_job(host, mounts):
    settings = {"table.exec.state.ttl": "1 h", "upkeep.enabled": True}
    totals = Totals(host, [mounts.tmpfs(), mounts.tmpfs()], settings=settings).seed()
    job = totals.start(checked=True)
    totals.touch_cold_keys()
    is_over = threading.Event()

    def feed():
        while not is_over.wait(0.1):
            totals.send(range(totals.turn % 4 * 2, totals.keys, 8))
            if totals.turn % 5 == 0:
                first = totals.keys + 100 * totals.turn
                totals.write_names(f"more-{totals.turn}", range(first, first + 100))

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        for turn in range(4):
            target = totals.disks[turn % 2]
            orders = [host.start_order("move", "job.sql", shard, target.name) for shard in KINDS]
            for order in orders:
                order.wait()
            assert set(host.places(job).values()) == {target.name}
    finally:
        is_over.set()
        feeder.join()
    totals.touch_every_key()
    totals.assert_no_strays()
    assert "warning" not in job.stop().stderr
    assert job.stderr.count("with a pause of") >= 9

    totals.start()
    totals.touch_every_key()
    assert "building the key index" not in totals.job.stderr


def test_moves_while_state_expires_and_is_cleaned(host, mounts, iceberg):
    """One count has keys that come once and expire. The other, in the same shards, is checked."""
    disks, rows = [mounts.tmpfs(), mounts.tmpfs()], 60_000
    sql = f"""
        SET 'execution.runtime-mode' = 'streaming';
        SET 'table.exec.state.ttl' = '1 s';
        SET 'execution.checkpointing.interval' = '50 ms';
        CREATE TABLE t (n BIGINT) WITH (
          'connector' = 'datagen', 'rows-per-second' = '20000', 'fields.n.kind' = 'sequence',
          'fields.n.start' = '0', 'fields.n.end' = '{rows - 1}');
        CREATE TABLE db.counts (k BIGINT, c BIGINT, PRIMARY KEY (k) NOT ENFORCED);
        CREATE TABLE sink (k STRING, c BIGINT) WITH ('connector' = 'blackhole');
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO sink SELECT MD5(CAST(n AS STRING)), COUNT(*)
          FROM t GROUP BY MD5(CAST(n AS STRING));
          INSERT INTO db.counts SELECT /*+ STATE_TTL('t' = '1 h') */ MOD(n, 5000), COUNT(*)
          FROM t GROUP BY MOD(n, 5000);
        END;"""
    flags = host.flags(disks, {"state.shards": 2, "state.cache-size": "128 kb"})
    job = host.calve_with_faults.start_sql(sql, *flags)
    job.wait_until(lambda: list(disks[0].seen.glob("calve-state/state/*/*.sst")), "state on disk")
    turn = 0
    while job.running:
        turn += 1
        host.order("move", "job.sql", f"state-{turn % 2}", disks[turn // 2 % 2].name, code=None)
    log = job.wait().stderr
    assert log.count("with a pause of") >= 3 and "warning" not in log
    counts = sorted((row["k"], row["c"]) for row in iceberg.rows("db.counts"))
    assert counts == [(k, rows // 5000) for k in range(5000)]


@pytest.mark.parametrize("shard", KINDS)
def test_a_job_that_is_stopped_gives_its_move_up(host, mounts, shard):
    totals = Totals(host, [mounts.tmpfs(), mounts.tmpfs()], keys=8000, settings=SLOWLY).seed()
    job = totals.start(checked=True)
    totals.touch_cold_keys()
    target = totals.other_disk(shard)
    order = host.start_order("move", "job.sql", shard, target.name)
    wait_for_log(job, f"moving {shard}")
    assert "with a pause of" not in job.stop().stderr
    assert re.search("the job ended before|the job has closed it", order.wait(1).stderr)
    assert not [name for name in target.folders() if "moving-" in name]

    totals.start()
    totals.touch_every_key()
    totals.assert_no_strays()
    assert_nothing_was_rebuilt(totals.job.stderr)


def test_the_rate_is_obeyed(host, mounts):
    rate = 128 << 10
    totals = Totals(host, [mounts.tmpfs(), mounts.tmpfs()], 8000, {"move-rate": rate})
    job = totals.start()
    totals.touch_every_key()
    source, target = totals.disk_of(LOOKUP), totals.other_disk(LOOKUP)
    size = sum(path.stat().st_size for path in source.seen.glob("calve-state/lookups/*/*.sst"))
    assert size > rate

    start = time.monotonic()
    order = host.start_order("move", "job.sql", LOOKUP, target.path)
    wait_for_log(job, "moving")
    (moving,) = (s for s in host.report()[source.name]["shards"] if s["shard"] == LOOKUP)
    assert moving["moving_to"] == target.name
    order.wait()
    assert time.monotonic() - start >= size / rate
    assert totals.disk_of(LOOKUP) == target


def test_what_lies_in_the_warehouse_moves_to_a_new_list(host, mounts):
    totals = Totals(host, []).seed()
    assert len(list(host.calve.warehouse.glob("_calve/[il]*/*"))) == 2
    totals.disks = [mounts.tmpfs(), mounts.tmpfs()]
    job = totals.start()
    totals.touch_cold_keys()
    wait_for_log(job, "with a pause of", 2)
    job.wait_until(lambda: not list(host.calve.warehouse.glob("_calve/[il]*/*")), "the removal")
    totals.touch_every_key()
    totals.assert_no_strays()
    assert sorted(host.counts(totals.disks)) == [1, 2]
    assert_nothing_was_rebuilt(job.stop().stderr)


def test_dropping_a_table_removes_its_index_from_any_disk(host, mounts):
    disks = [mounts.tmpfs(), mounts.tmpfs()]
    totals = Totals(host, disks[1:]).seed()
    assert totals.disk_of(INDEX) == disks[1]
    host.calve.run("sql", "-e", "DROP TABLE db.totals", *host.flags(disks))
    assert [name.split("/")[0] for name in disks[1].folders()] == ["lookups"]


def test_jobs_that_start_together_can_share_a_disk_later(host, mounts):
    """Both find no copy of their lookup table, and then wait for the ledger."""
    disks = [mounts.tmpfs(), mounts.tmpfs()]
    host.calve.write_jsonl("names/first", [{"id": 1}])
    sql = """
        CREATE TABLE t (id INT, now AS PROCTIME()) WITH ('connector' = 'filesystem',
          'path' = 'nothing', 'format' = 'json', 'source.monitor-interval' = '1 s');
        CREATE TABLE names (id INT) WITH ('connector' = 'filesystem', 'path' = 'names',
          'format' = 'json', 'lookup.memory-size' = '0');
        SELECT t.id FROM t JOIN names FOR SYSTEM_TIME AS OF t.now AS d ON t.id = d.id;"""
    with host.ledger.open("w") as ledger:
        fcntl.lockf(ledger, fcntl.LOCK_EX, 1)
        jobs = [host.calve.start("sql", "-e", sql, *host.flags(disks)) for _ in disks]
        held = f":{host.ledger.stat().st_ino} "
        jobs[0].wait_until(lambda: Path("/proc/locks").read_text().count(held) >= 3, "both jobs")
    for job in jobs:
        wait_for_log(job, "for lookups in")
    host.order("drain", disks[0].name)
    assert [len(disk.folders()) for disk in disks] == [0, 2]

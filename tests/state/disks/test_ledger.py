"""The count of shards that all processes of a host share, in a file and in ZooKeeper."""

import fcntl
import json
import uuid

import pytest

from tests.harness.waiting import wait_until
from tests.harness.zookeeper import JAR, ZooKeeper
from tests.state.disks.jobs import DIRECTORIES, LOOKUP, Totals, wait_for_places

UNUSABLE = "cannot be used, so other jobs' shards may go uncounted"
ZOOKEEPER_IS_DOWN = "cannot be used, so shards are placed by the local ledger"
QUEUES = "queues for its lock"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not JAR.exists():
        pytest.skip(f"{JAR} is missing: run `scripts/setup test`")
    with ZooKeeper(tmp_path_factory.mktemp("zookeeper")).serving() as server:
        yield server


@pytest.fixture
def through_zookeeper(server, tmp_path):
    """Gives settings with a new local ledger each time, so only ZooKeeper joins the processes."""
    name = str(uuid.uuid4())
    return lambda: {
        "zookeeper": server.address,
        "host": name,
        "ledger": tmp_path / str(uuid.uuid4()),
    }


def counts_by_logs(jobs, disks):
    log = "".join(job.stderr for job in jobs)
    return [log.count(f' goes to "{disk.path}"') for disk in disks]


@pytest.mark.parametrize("kind", ["file", "zookeeper"])
def test_twelve_at_once_spread_evenly_and_the_dead_drop_out(host, mounts, request, kind):
    settings = request.getfixturevalue("through_zookeeper") if kind == "zookeeper" else dict
    disks = [mounts.tmpfs() for _ in range(7)]
    jobs = [host.start_idle(disks, 2, settings()) for _ in range(12)]
    for job in jobs:
        assert "warning" not in wait_for_places(job, 2).stderr
    counts = counts_by_logs(jobs, disks)
    assert sorted(counts) == [3, 3, 3, 3, 4, 4, 4]
    assert host.counts(disks, settings()) == counts

    living = [job for job in jobs if counts_by_logs([job], disks)[0] == 0]
    for job in jobs:
        if job not in living:
            job.kill()
    counts = counts_by_logs(living, disks)
    wait_until(lambda: host.counts(disks, settings()) == counts, "the dead to drop out")
    assert counts_by_logs([host.place(disks, 1, settings())], disks)[0] == 1


def test_a_job_that_keeps_losing_the_race_takes_the_lock(host, mounts, server, through_zookeeper):
    disks = [mounts.tmpfs(), mounts.tmpfs()]
    first = host.place(disks, 1, through_zookeeper(), fault="ledger.node_edited:1:error")
    assert QUEUES not in first.stderr
    second = host.place(disks, 1, through_zookeeper(), fault="ledger.contended:1:error")
    assert QUEUES in second.stderr
    assert "warning" not in first.stderr + second.stderr
    assert host.counts(disks, through_zookeeper()) == [1, 1]
    assert not [path for path in server.ephemeral_nodes() if "/lock-" in path]


def test_a_job_that_loses_a_real_race_chooses_again(host, mounts, through_zookeeper):
    disks = [mounts.tmpfs(), mounts.tmpfs(128)]
    slow = host.start_idle(disks, 1, through_zookeeper(), fault="ledger.node_edited:1:pause")
    slow.wait_until_paused()
    quick = host.place(disks, 1, through_zookeeper())
    slow.resume()
    assert counts_by_logs([quick], disks) == [0, 1]
    assert counts_by_logs([wait_for_places(slow, 1)], disks) == [1, 0]


def test_without_zookeeper_the_local_ledger_serves(host, mounts, server, through_zookeeper):
    spare = mounts.tmpfs(8)
    disks = [mounts.tmpfs(), mounts.tmpfs(), mounts.tmpfs(), spare]
    settings = through_zookeeper() | {"ledger": host.ledger}

    def wait_for_all(jobs, text):
        """A job reports at once when a disk's mark changes, and else only now and then."""

        def have_logged():
            mark = spare.seen / "calve-state/draining"
            mark.unlink() if mark.exists() else mark.touch()
            return all(text in job.stderr for job in jobs)

        wait_until(have_logged, text)

    jobs = [host.place(disks, 1, settings)]
    server.stop()
    try:
        jobs += [host.start_idle(disks, 1, settings) for _ in range(2)]
        for job in jobs[1:]:
            assert ZOOKEEPER_IS_DOWN in wait_for_places(job, 1).stderr
        assert counts_by_logs(jobs, disks) == [1, 1, 1, 0]
        wait_for_all(jobs, ZOOKEEPER_IS_DOWN)
    finally:
        server.start()
    wait_for_all(jobs, "is in use again")
    assert [job.stderr.count(ZOOKEEPER_IS_DOWN) for job in jobs] == [1, 1, 1]
    assert host.counts(disks, through_zookeeper()) == [1, 1, 1, 0]


def test_a_wrong_address_is_named(host, mounts):
    job = host.place([mounts.tmpfs()], settings={"zookeeper": "127.0.0.1"})
    assert "its address is not HOST:PORT" in job.stderr
    assert not [line for line in job.stop().stderr.splitlines() if line.startswith("20")]


@pytest.mark.parametrize("tear", [lambda t: t[:7], lambda t: t[:-40], lambda t: t + t[-40:]])
def test_a_torn_ledger_mends(host, mounts, tear):
    disks = [mounts.tmpfs(), mounts.tmpfs()]
    host.place(disks).kill()
    host.ledger.write_text(tear(host.ledger.read_text()))
    jobs = [host.place(disks) for _ in disks]
    assert counts_by_logs(jobs, disks) == [1, 1]
    assert not any("warning" in job.stop().stderr for job in jobs)
    assert json.loads(host.ledger.read_text())["calve_disks"] == 1


def test_a_job_comes_back_to_a_ledger_that_was_removed(host, mounts):
    disks = [mounts.tmpfs()]
    job = host.place(disks)
    host.ledger.unlink()
    job.wait_until(lambda: host.counts(disks) == [1], "its entry")


def test_a_drain_gives_jobs_time_to_come_back(host, mounts):
    disks = [mounts.tmpfs(), mounts.tmpfs()]
    host.place([], 2, {DIRECTORIES: f"{disks[0].path}/inner,{disks[1].path}"})
    host.ledger.unlink()
    host.order("drain", disks[0].path)
    assert host.counts(disks) == [0, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"calve_disks":2,"jobs":{}}', "a later release of calve wrote it"),
        ("my notes\n", "it holds something else"),
        ('{"calve":1}', "it holds something else"),
    ],
)
def test_what_is_not_our_ledger_is_left_alone(host, mounts, text, cause):
    disks = [mounts.tmpfs(), mounts.tmpfs()]
    host.ledger.write_text(text)
    job = host.place(disks, 2)
    assert counts_by_logs([job], disks) == [1, 1]
    # It cannot know that the disk is empty.
    assert cause in host.order("drain", disks[0].path, code=1).stderr
    assert job.stop().stderr.count(f"{UNUSABLE}: {cause}") == 1
    assert host.ledger.read_text() == text


def test_a_link_is_not_followed(host, mounts):
    notes = host.calve.write("notes", "")
    host.ledger.symlink_to(notes)
    assert UNUSABLE in host.place([mounts.tmpfs()]).stop().stderr
    assert notes.read_text() == ""


def test_a_job_starts_although_a_process_keeps_the_lock(host, mounts):
    disks = [mounts.tmpfs(), mounts.tmpfs()]
    with host.ledger.open("w") as ledger:
        fcntl.lockf(ledger, fcntl.LOCK_EX, 1)  # As one that was stopped in an edit.
        job = host.place(disks, 2)
    assert f"{UNUSABLE}: another process keeps it locked" in job.stderr
    assert counts_by_logs([job], disks) == [1, 1]
    job.wait_until(lambda: host.counts(disks) == [1, 1], "its entry")


def test_a_job_with_no_directories_is_not_bothered(host, mounts):
    """Its ledger cannot be made, and its only disk is nearly full."""
    settings = {"ledger": host.calve.folder / "missing/ledger", "reserve": "1000 tb"}
    totals = Totals(host, [], keys=10, settings=settings)
    totals.start()
    totals.touch_every_key()
    assert "warning" not in totals.job.stop().stderr


def test_absurd_entries_do_no_harm(host, mounts):
    disks, huge = [mounts.tmpfs(), mounts.tmpfs()], 2**63 - 1
    (disks[0].seen / "other").mkdir()
    roots = [f"{disks[0].path}/{name}" for name in ("other", "new/calve-state")]
    shard = {"name": "s", "disk": disks[1].name, "bytes": huge, "reads": huge, "writes": -1}
    job = {
        "token": 7,
        "name": "forged",
        "directories": [{"root": root, "failed": True} for root in roots],
        "shards": [shard | {"root": root} for root in roots],
    }
    load = {"name": disks[0].name, "sampled": huge, "moved": huge, "averages": [1e308] * 8}
    ledger = {"calve_disks": 1, "turn": huge, "disks": [load, 1, None], "jobs": [job, [], "x"]}
    with host.ledger.open("w+") as file:
        json.dump(ledger, file)
        file.flush()
        fcntl.lockf(file, fcntl.LOCK_SH, 1, job["token"])
        host.place(disks).stop()
        report = host.report(disks)
        assert report[disks[0].name]["utilisation_1m"] is None
        assert [row["read_bytes_per_second"] for row in report[disks[1].name]["shards"]] == [2**53]
        host.order("drain", disks[0].path)
        host.order("move", "forged", "s", disks[0].path, code=1)
    assert sorted(path.name for path in disks[0].seen.iterdir()) == ["calve-state", "other"]
    assert not list((disks[0].seen / "other").iterdir())


def test_a_drain_waits_for_a_job_that_is_not_in_the_ledger(host, mounts):
    disks = [mounts.tmpfs(), mounts.tmpfs()]
    settings = {"ledger": host.calve.folder / "another", "move-rate": "64 kb"}
    totals = Totals(host, disks, settings=settings)
    totals.start()
    totals.touch_every_key()
    drained = totals.disk_of(LOOKUP)
    assert "has no shards, " in host.order("drain", drained.path).stderr
    assert not drained.folders()

    totals.touch_every_key()
    totals.job.stop()
    log = host.order("drain", totals.disk_of(LOOKUP).path).stderr
    assert "has no shards in use" in log and "no job has open stay on it: 2" in log


def test_a_mark_in_one_directory_drains_its_whole_disk(host, mounts):
    drained, other = mounts.tmpfs(), mounts.tmpfs()
    (drained.seen / "a").mkdir()
    host.order("drain", drained.path / "a")
    host.place([], 4, {DIRECTORIES: f"{drained.path}/a,{drained.path}/b,{other.path}"})
    assert host.counts([drained, other]) == [0, 4]

"""The settings that say where shards go, and `calve disks`."""

import os
import re

import pytest

from tests.state.disks.jobs import DIRECTORIES, STATE, wait_for_log


def numbers_of_disks(job, disks):
    """For each shard in turn."""
    paths = [str(disk.path) for disk in disks]
    return [paths.index(path) for path in re.findall(r' goes to "(.*)"', job.stderr)]


def test_balanced_counts_other_jobs_and_then_prefers_room(host, mounts):
    disks = [mounts.tmpfs(mib) for mib in (32, 128, 64)]
    assert [numbers_of_disks(host.place(disks), disks) for _ in disks] == [[1], [2], [0]]


def test_round_robin_in_the_process_and_across_the_host(host, mounts):
    disks = [mounts.tmpfs() for _ in range(3)]
    taken = numbers_of_disks(host.place(disks, 8, {"policy": "round-robin"}), disks)
    assert taken == [(taken[0] + i) % 3 for i in range(8)]

    taken = []
    for _ in range(4):
        job = host.place(disks, 2, {"policy": "host-round-robin"})
        taken += numbers_of_disks(job, disks)
        job.kill()
    assert taken == [i % 3 for i in range(8)]


def test_hash_goes_by_the_names_and_random_does_not(host, mounts):
    disks = [mounts.tmpfs() for _ in range(3)]

    def taken(policy, name):
        job = host.place(disks, 64, {"policy": policy}, name=name)
        job.kill()
        assert set(numbers_of_disks(job, disks)) == {0, 1, 2}
        return numbers_of_disks(job, disks)

    assert taken("hash", "a") == taken("HASH", "a") != taken("hash", "b")
    assert taken("random", "a") != taken("random", "a")


def test_weights(host, mounts):
    disks = [mounts.tmpfs() for _ in range(3)]
    host.place(disks, 16, {"policy": "weighted", "weights": "5, 2,1"})
    assert host.counts(disks) == [10, 4, 2]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"policy": "fair"}, "must be one of: balanced, least-loaded, weighted"),
        ({"polcy": "hash"}, "Did you mean 'state.disks.policy'"),
        ({"speed": "1 mb"}, "unknown option 'state.disks.speed'"),
        ({"weights": "1"}, "needs 'state.disks.policy' = 'weighted'"),
        ({"policy": "weighted", "weights": "1,2"}, "2 weights for the 1 directories"),
        ({"policy": "weighted", "weights": "0"}, "must be numbers above 0"),
        ({"policy": "weighted", "weights": "nan"}, "must be numbers above 0"),
        ({"move-rate": "1 kb"}, "state.disks.move-rate"),
        ({"reserve": "-1"}, "state.disks.reserve"),
        ({"rebalance": "often"}, "state.disks.rebalance"),
        ({"ledger": ""}, "'state.disks.ledger' cannot be empty"),
        ({"host": "one"}, "needs 'state.disks.zookeeper'"),
        ({"host": "a/b"}, "must be a name"),
        ({DIRECTORIES: "s3://bucket/state"}, "is not a local directory"),
        ({DIRECTORIES: ",".join(f"d{i}" for i in range(257))}, "at most 256 directories"),
    ],
)
def test_wrong_settings_are_refused(host, settings, words):
    result = host.start_idle([], 1, {DIRECTORIES: "one"} | settings).wait(code=None)
    assert result.code == (2 if "while reading -D" in result.stderr else 1)
    assert words in result.stderr


def test_directories_on_one_device_are_one_disk(host, mounts):
    one, two = mounts.tmpfs(), mounts.tmpfs()
    paths = f"{one.path}/a:{one.path}/b, file://{two.path},{two.path}/."
    job = host.place([], 8, {DIRECTORIES: paths})
    assert job.stderr.count("count as one disk") == 1
    assert f'"{one.path}/a" and "{one.path}/b" are both on {one.name}' in job.stderr
    assert host.counts([one, two]) == [4, 4]


def test_a_wrong_path_does_not_make_its_disk_look_failed(host, mounts):
    disk = mounts.tmpfs()
    (disk.seen / "file").touch()
    job = host.place([], 1, {DIRECTORIES: f"{disk.path}/file/state,{disk.path}"})
    assert "cannot hold state" in job.stderr
    assert host.report()[disk.name]["status"] == "ok"


def test_unusable_directories_are_named(host, mounts):
    good, full = mounts.tmpfs(), mounts.tmpfs(1)
    full.fill()
    too_long_for_a_message = full.path / ("d" * 250)
    bad = f"{host.calve.write('a-file', '')},{too_long_for_a_message}"
    job = host.place([], 2, {DIRECTORIES: f"{bad},{good.path}"})
    assert re.search('a-file" cannot hold state.*Not a directory', job.stderr)
    assert re.search(f'{too_long_for_a_message}" cannot hold state.*No space left', job.stderr)
    assert numbers_of_disks(job, [good]) == [0, 0]
    assert host.report()[full.name]["status"] == "failed"

    log = host.start_idle([], 1, {DIRECTORIES: bad}).wait(1).stderr
    assert f"no directory of '{DIRECTORIES}' can hold state" in log


def test_a_disk_that_a_killed_job_left_full_is_used_again(host, mounts):
    disk = mounts.tmpfs(1)
    disk.fill()
    left = disk.seen / "calve-state/state/shard-left"
    left.mkdir(parents=True)
    (disk.seen / "ballast").rename(left / "000001.sst")
    assert "warning" not in host.place([disk]).stderr
    assert not left.exists()


def test_the_report(host, mounts):
    disks = [mounts.tmpfs(32), mounts.ext4()]
    name = 'a "job"\x1b[31m\nof, é'
    job = host.place(disks, 2, name=name)
    report = host.report(disks)
    assert set(report) == {disk.name for disk in disks}
    for disk in disks:
        row, space = report[disk.name], os.statvfs(disk.seen)
        assert (row["status"], row["directories"]) == ("ok", [str(disk.path)])
        assert row["free_bytes"] == space.f_bavail * space.f_frsize
        assert row["total_bytes"] == space.f_blocks * space.f_frsize
        assert [(s["job"], s["pid"]) for s in row["shards"]] == [(name, job.popen.pid)]
    assert report[disks[0].name]["utilisation_1m"] is None
    assert 0 <= report[disks[1].name]["utilisation_1m"] <= 1

    text = host.order().stdout
    assert "\x1b" not in text
    assert re.search(rf"{disks[0].name}\W+other\W+ok\W.* of 32 MiB\W+1\W.*{disks[0].path}", text)
    assert len(re.findall(rf'a "job".*of, é.*{job.popen.pid}\W+state-[01]', text)) == 2
    assert "\x1b" not in host.order("move", name, "none", disks[0].name, code=1).stderr


def test_move_and_its_errors(host, mounts):
    one, two, other = mounts.tmpfs(128), mounts.tmpfs(), mounts.tmpfs()
    job = host.place([one, two], name="mine")
    assert "already" in host.order("move", "mine", STATE, one.name).stderr
    host.order("move", "mine", STATE, two.path)
    assert host.places(job) == {STATE: two.name}

    host.order("drain", one.name)
    for words, message in [
        (("yours", STATE, one.name), 'no job "yours" is running'),
        (("mine", "state-9", one.name), 'has no shard "state-9"'),
        (("mine", STATE, "nowhere"), "neither a directory nor a disk in use"),
        (("mine", STATE, one.name), "that disk is being drained"),
    ]:
        assert message in host.order("move", *words, code=1).stderr
    assert "has no directory on" in host.order("move", "mine", STATE, other.path, code=2).stderr

    host.place([other], 1, {"execution.checkpointing.dir": "elsewhere"}, name="mine")
    assert "Give a process id" in host.order("move", "mine", STATE, one.name, code=2).stderr
    assert host.places(job) == {STATE: two.name}


@pytest.mark.parametrize(
    "words", [["move", "a"], ["drain"], ["fill", "a"], ["--output", "csv"], ["drain", "a", "b"]]
)
def test_wrong_calls(host, words):
    assert "error: " in host.order(*words, code=2).stderr


def test_drain_and_undrain(host, mounts):
    disks = [mounts.tmpfs() for _ in range(3)]
    jobs = [host.place(disks, shards) for shards in (4, 2)]
    assert "has no shards" in host.order("drain", disks[0].path).stderr
    assert host.counts(disks) == [0, 3, 3]
    assert host.report()[disks[0].name]["status"] == "draining"
    jobs.append(host.place(disks, 2))
    assert host.counts(disks) == [0, 4, 4]

    host.order("undrain", disks[0].name)
    host.place(disks, 4)
    assert host.counts(disks) == [4, 4, 4]


def test_a_drain_with_nowhere_to_go_fails(host, mounts):
    disk = mounts.tmpfs()
    job = host.place([disk], name="mine")
    log = host.order("drain", disk.name, code=1).stderr
    assert f'the job "mine" cannot leave {disk.name}: it has no other disk with room' in log
    assert wait_for_log(job, "since no other has room").stop().stderr.count("warning") == 1
    assert "neither a directory" in host.order("undrain", "nowhere", code=1).stderr

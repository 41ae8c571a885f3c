"""Every record lands exactly once, whatever happens to the job (invariants 5 to 8 and 11)."""

import os
import random
import re
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.harness import pipeline
from tests.harness.readers import PyIceberg

SOURCES = Path(__file__).parents[2] / "src"


def lose_local_state(calve):
    shutil.rmtree(calve.warehouse / "_calve", ignore_errors=True)


class Feeder(threading.Thread):
    """Sends numbered records in small groups for as long as the `with` block lasts."""

    def __init__(self, send):
        super().__init__()
        self.send, self.count, self.ending = send, 0, threading.Event()

    def run(self):
        while not self.ending.wait(0.02):
            self.send(range(self.count, self.count + 150))
            self.count += 150

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.ending.set()
        self.join()


class TopicInput:
    def __init__(self, kafka):
        self.kafka, self.topic = kafka, kafka.create_topic(partitions=4)
        self.endless = pipeline.topic_options(kafka.address, self.topic)
        self.bounded = pipeline.topic_options(kafka.address, self.topic, bounded=True)

    def send(self, numbers):
        self.kafka.produce(self.topic, map(pipeline.record, numbers))


class FolderInput:
    endless, bounded = pipeline.WATCHED_FILES, pipeline.FILES

    def __init__(self, folder):
        self.folder = folder / "in"
        self.folder.mkdir()

    def send(self, numbers):
        with (self.folder / f"{numbers[0] // 3000}.jsonl").open("a") as file:
            file.write(pipeline.text(numbers))


@pytest.fixture(params=["kafka", "files"])
def source(request, tmp_path):
    if request.param == "kafka":
        return TopicInput(request.getfixturevalue("kafka"))
    return FolderInput(tmp_path)


def finish(calve, source):
    assert calve.run_sql(pipeline.script(source.bounded), code=None).code in (0, 3)


def test_kill_9_at_50_random_moments(calve, iceberg, source):
    chance = random.Random(50)
    with Feeder(source.send) as feeder:
        for _ in range(50):
            metadata = calve.warehouse / "db/events/metadata"
            before = len(list(metadata.glob("*.json")))
            threads = chance.randint(1, 4)
            process = calve.start_sql(pipeline.script(source.endless), "--parallelism", threads)
            # Most kills fall among commits, however slow the machine; the rest fall in the start.
            if chance.random() < 0.8:
                process.wait_until(lambda: len(list(metadata.glob("*.json"))) > before)  # noqa: B023
            time.sleep(chance.uniform(0, 0.1))
            assert process.kill().code == -signal.SIGKILL, process.stderr
            if chance.random() < 0.3:
                lose_local_state(calve)

    assert iceberg.committed_rows("db.events") > 0
    finish(calve, source)
    pipeline.assert_exactly_once(iceberg, feeder.count)


def test_a_broker_restart_is_ridden_out(calve, iceberg, kafka):
    source = TopicInput(kafka)
    source.send(range(2000))
    process = calve.start_sql(pipeline.script(source.endless))
    process.wait_until(lambda: pipeline.has_landed(iceberg, 2000))
    source.send(range(2000, 4000))
    kafka.kill()
    kafka.start()
    source.send(range(4000, 6000))
    process.wait_until(lambda: pipeline.has_landed(iceberg, 6000))
    process.stop()
    pipeline.assert_exactly_once(iceberg, 6000)


@pytest.mark.parametrize("state_lost", [False, True])
@pytest.mark.parametrize(
    "point", ["epoch.prepared:1", "checkpoint.published:1", "epoch.sink_committed:1"]
)
def test_a_paused_copy_wakes_up_behind_another(
    calve_with_faults, iceberg, source, point, state_lost
):
    calve, sql = calve_with_faults, pipeline.script(source.endless, "300 ms")
    source.send(range(500))
    zombie = calve.start_sql(sql, fault=f"{point}:pause")
    zombie.wait_until_paused()

    if state_lost:
        lose_local_state(calve)
    source.send(range(500, 1000))
    finish(calve, source)
    source.send(range(1000, 1500))
    zombie.resume()
    assert "another copy" in zombie.wait(code=1).stderr

    finish(calve, source)
    pipeline.assert_exactly_once(iceberg, 1500)


def test_copies_that_race_land_each_record_once(calve, iceberg, source):
    source.send(range(150))
    finish(calve, source)
    with Feeder(lambda numbers: source.send([number + 150 for number in numbers])) as feeder:
        for attempt in range(6):
            copies = []
            for _ in range(3):
                # With a checkpoint folder each, only the tables can tell the copies apart.
                folder = f"state-{attempt}-{len(copies) if attempt % 2 else 0}"
                sql = pipeline.script(source.endless)
                copies.append(calve.start_sql(sql, "-D", f"execution.checkpointing.dir={folder}"))
            deadline = time.monotonic() + 60
            while sum(copy.running for copy in copies) > 1:
                assert time.monotonic() < deadline, "two copies of one job keep running"
                time.sleep(0.02)
            for copy in copies:
                copy.kill()
    finish(calve, source)
    pipeline.assert_exactly_once(iceberg, feeder.count + 150)


@pytest.fixture
def small_disk(warehouse):
    warehouse.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", warehouse]
    if subprocess.run(command, capture_output=True).returncode != 0:
        pytest.skip("a full disk needs the right to mount a small file system")
    yield warehouse
    subprocess.run(["umount", "--lazy", warehouse], check=True)


def test_a_full_disk_stops_the_job_and_loses_nothing(calve, small_disk):
    source = FolderInput(calve.folder)
    source.send(range(200))
    ballast = small_disk / "ballast"
    # Leaving a page more each time moves the failure through every write of a first run.
    for free_pages in range(200):
        shutil.rmtree(small_disk, ignore_errors=True)
        disk = os.statvfs(small_disk)
        ballast.write_bytes(bytes((disk.f_bavail - free_pages) * disk.f_frsize))
        result = calve.run_sql(pipeline.script(source.bounded, "1 min"), code=None)
        if result.code == 3:
            break
        assert result.code == 1, result.stderr
        assert re.search("No space left|disk is full", result.stderr), result.stderr

        ballast.unlink()
        finish(calve, source)
        pipeline.assert_exactly_once(PyIceberg(small_disk), 200)
    assert result.code == 3
    assert free_pages > 10


def named_fault_points():
    """All but those of scripts, overwrites and MERGE, which tests/session takes,
    those of upkeep, of state, of deletes and of upserts, which tests/table takes,
    those of disks, which tests/state takes,
    and those of jobs with state, which have files of their own here."""
    calls = re.compile(r'(?:FAULT|fault_point)\(\s*"([^"]+)"')
    names = {name for path in SOURCES.rglob("*.c") for name in calls.findall(path.read_text())}
    elsewhere = (
        "deletes.",
        "script.",
        "state.",
        "overwrite.",
        "upkeep.",
        "expiry.",
        "orphans.",
        "publish.",
        "upsert.",
        "merge.",
        "lookup.",
        "saved.",
        "savepoint.",
        "part_file.",
        "move.",
        "ledger.",
    )
    return sorted(name for name in names if not name.startswith(elsewhere))


class FaultScenario:
    """Three runs that between them reach every fault point: a first one, one that is cut off with
    its checkpoint published, and one that recovers from that. Any of them can be given a fault."""

    # So many files that their positions need a file of their own.
    FILES_EACH, ROWS_EACH = 20, 10

    def __init__(self, calve):
        self.calve, self.count = calve, 0
        self.sql = pipeline.script(pipeline.FILES, "1 h")

    def add_input(self):
        for _ in range(self.FILES_EACH):
            numbers = range(self.count, self.count + self.ROWS_EACH)
            self.calve.write(f"in/{self.count}.jsonl", pipeline.text(numbers))
            self.count += self.ROWS_EACH

    def run(self, fault=None):
        """Returns the exit code and the fault points reached."""
        before = len(self.calve.fault_points_reached())
        result = self.calve.run_sql(self.sql, fault=fault, code=None)
        return result.code, self.calve.fault_points_reached()[before:]

    def start_over(self, recovering):
        shutil.rmtree(self.calve.warehouse, ignore_errors=True)
        shutil.rmtree(self.calve.folder / "in", ignore_errors=True)
        self.count = 0
        self.add_input()
        if recovering:
            assert self.run()[0] == 3
            self.add_input()
            assert self.run("checkpoint.published:1:crash")[0] == -signal.SIGKILL
        self.add_input()


@pytest.mark.parametrize("action", ["crash", "error"])
@pytest.mark.parametrize("point", named_fault_points())
def test_a_fault_at_every_hit_of_every_named_point(calve_with_faults, point, action):
    scenario = FaultScenario(calve_with_faults)
    scenario.start_over(recovering=False)
    recovering = point not in scenario.run()[1]
    scenario.start_over(recovering)
    hits = Counter(scenario.run()[1])[point]
    assert hits > 0, f"the scenario never reaches {point}"

    for hit in range(1, hits + 1):
        scenario.start_over(recovering)
        code, _ = scenario.run(f"{point}:{hit}:{action}")
        assert code == -signal.SIGKILL if action == "crash" else code in (0, 1, 3)
        if (hit + (action == "crash")) % 2:
            lose_local_state(calve_with_faults)
        scenario.add_input()
        # The first run may only finish the interrupted script.
        for _ in range(2):
            assert scenario.run()[0] in (0, 3)
        pipeline.assert_exactly_once(PyIceberg(calve_with_faults.warehouse), scenario.count)

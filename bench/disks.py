"""A disk-bound job with two shards: on one disk, on several, and moving from one to the other.

The three jobs run at the same time, each on disks of its own, so a slow minute hits them alike.
"""

import hashlib
import os
import re
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.harness.locations import CALVE

from .cases import scratch_folder
from .engines import write_script
from .measure import BenchmarkError, process_cpu_seconds
from .report import Line, comparison, rates
from .slow_disks import Disk, SlowDisks, UnavailableError, slow_disks

MIB = 1 << 20
DISK_RATE = 10 * MIB
SEVERAL = 3
MEMORY, INTERVAL = "128MiB", "10 s"
# Rows go round the keys in a scattered order, so each reads and writes a key that has left memory.
KEYS, STRIDE = 150_000, 92_707
NOTE_PARTS = 8  # Of 128 bytes each.
SHOWN_ONE_IN = 101
WARM_ROWS = 2 * KEYS
WINDOW_SECONDS, PATIENCE_SECONDS = 240, 240
BUSY_MIN = 0.9  # Of the one disk. Below it, something else bounds the job.

MOVED = re.compile(r"moved \S+ to .* in ([\d.]+) s, with a pause of ([\d.]+) ms")
PAUSED = re.compile(r"checkpoint \d+ paused the job for ([\d.]+) ms")


def note(number: int) -> str:
    parts = (f"{part}-{number}".encode() for part in range(NOTE_PARTS))
    return "".join(hashlib.sha512(part).hexdigest() for part in parts)


def expected_row(latest: int) -> str:
    numbers = range(latest % KEYS, latest + 1, KEYS)
    return f"[{latest}, {len(numbers)}, {sum(numbers)}, {max(map(note, numbers))}]"


@dataclass(frozen=True)
class Reading:
    """A job's counters, or how fast they grew."""

    seconds: float
    rows: float
    cpu_seconds: float
    busy_seconds: list[float]
    written_bytes: list[float]

    def per_second_since(self, start: "Reading") -> "Reading":
        span = self.seconds - start.seconds

        def growth(now: list[float], then: list[float]) -> list[float]:
            return [(a - b) / span for a, b in zip(now, then, strict=True)]

        return Reading(
            1,
            (self.rows - start.rows) / span,
            (self.cpu_seconds - start.cpu_seconds) / span,
            growth(self.busy_seconds, start.busy_seconds),
            growth(self.written_bytes, start.written_bytes),
        )


class Job:
    def __init__(self, folder: Path, host: SlowDisks, disks: list[Disk]) -> None:
        self.folder, self.host, self.disks = folder, host, disks
        self.printed: list[str] = []
        self.rows = 0
        folder.mkdir()

    def command(self, *words: str | Path) -> list[str | Path]:
        return self.host.command(self.folder, CALVE, *words)

    def mark_other_disks(self, order: str) -> None:
        for disk in self.disks[1:]:
            command = self.command("disks", order, disk.folder)
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode != 0:
                raise BenchmarkError(f"calve disks {order} failed:\n{done.stderr}")

    def start(self, stack: ExitStack) -> None:
        parts = (f"SHA512('{part}-' || CAST(n AS STRING))" for part in range(NOTE_PARTS))
        script = write_script(
            self.folder,
            "calve-disks.sql",
            directories=",".join(disk.folder for disk in self.disks),
            interval=INTERVAL,
            note=f"CONCAT({', '.join(parts)})",
            stride=STRIDE,
            keys=KEYS,
            shown_one_in=SHOWN_ONE_IN,
        )
        with (self.folder / "job.log").open("wb") as log:
            self.process = subprocess.Popen(
                self.command("run", script, "--warehouse", "warehouse", "--memory", MEMORY),
                env=os.environ | {"CALVE_LOG": "debug"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)
        self.reader = threading.Thread(target=self.read_output, daemon=True)
        self.reader.start()

    def read_output(self) -> None:
        for line in self.process.stdout or ():
            if line.startswith("+"):
                self.printed.append(line[2:].rstrip())
                self.rows = len(self.printed) * SHOWN_ONE_IN

    def log(self) -> str:
        return (self.folder / "job.log").read_text()

    def reading(self) -> Reading:
        if self.process.poll() is not None:
            raise BenchmarkError(f"the job ended early:\n{self.log()[-4000:]}")
        busy, written = zip(*(disk.counters() for disk in self.disks), strict=True)
        cpu_seconds = process_cpu_seconds(self.process.pid)
        return Reading(time.monotonic(), self.rows, cpu_seconds, list(busy), list(written))

    def finish(self) -> None:
        """Each printed row depends on all that its key has had, before and after a move."""
        self.process.send_signal(signal.SIGTERM)
        self.process.wait(PATIENCE_SECONDS)
        if "stopped before the end of the input" not in self.log():
            raise BenchmarkError(f"the job failed:\n{self.log()[-4000:]}")
        self.reader.join()
        expected = map(expected_row, range(0, self.rows, SHOWN_ONE_IN))
        if wrong := set(expected).symmetric_difference(self.printed):
            raise BenchmarkError(f"{len(wrong):,} rows are wrong or missing: {min(wrong)[:80]}")


def wait_until(is_so: Callable[[], object], jobs: list[Job]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_so():
        if max(job.reading().seconds for job in jobs) > deadline:
            return False
        time.sleep(0.2)
    return True


def wait_for_move(job: Job) -> float:
    """Frees the other disks once both shards are on the first. Gives the seconds from then on."""
    wait_until(lambda: job.rows, [job])
    job.mark_other_disks("undrain")
    freed = time.monotonic()
    wait_until(lambda: MOVED.search(job.log()), [job])
    return time.monotonic() - freed


def describe(work: str, rate: Reading) -> Line:
    busy = ", ".join(f"{share:.0%}" for share in rate.busy_seconds)
    written = ", ".join(f"{each / MIB:.1f}" for each in rate.written_bytes)
    return Line(
        f"{work}: utilisation; MiB/s written; CPU", f"{busy}; {written}; {rate.cpu_seconds:.0%}"
    )


def describe_move(log: str, waited_seconds: float) -> list[Line]:
    moves = MOVED.findall(log)
    lines = [Line("The same: moves", str(len(moves)), target="exactly 1", met=len(moves) == 1)]
    if not moves:
        return lines
    copy_seconds, pause_ms = map(float, moves[0])
    checkpoints_ms = sorted(map(float, PAUSED.findall(log)))
    median_ms = statistics.median(checkpoints_ms)
    spread = f"{checkpoints_ms[0]:.0f} to {checkpoints_ms[-1]:.0f} ms"
    took = f"{waited_seconds:.0f} s, {copy_seconds:.0f} s of it copying"
    return [
        *lines,
        Line("The same: time until the switch", took),
        comparison("The same: its pause", "ms", pause_ms, "median checkpoint", median_ms, 1),
        Line(f"The same: the pauses of its {len(checkpoints_ms)} checkpoints", spread),
    ]


def compare(folder: Path, host: SlowDisks) -> list[Line]:
    single = Job(folder / "single", host, host.disks[:1])
    spread = Job(folder / "spread", host, host.disks[1 : 1 + SEVERAL])
    moving = Job(folder / "moving", host, host.disks[1 + SEVERAL :])
    jobs = [single, spread, moving]
    with ExitStack() as stack:
        moving.mark_other_disks("drain")
        for job in jobs:
            job.start(stack)
        waited_seconds = wait_for_move(moving)
        if not wait_until(lambda: min(job.rows for job in jobs) >= WARM_ROWS, jobs):
            raise BenchmarkError("the jobs have not reached their steady state")
        starts = [job.reading() for job in jobs]
        time.sleep(WINDOW_SECONDS)
        one, several, moved = (
            job.reading().per_second_since(start) for job, start in zip(jobs, starts, strict=True)
        )
        for job in jobs:
            job.finish()

    busy = one.busy_seconds[0]
    placed, healed = f"Two shards, {SEVERAL} slow disks", "After a start on one of them"
    return [
        describe("Two shards, one slow disk", one),
        Line(
            "The same: bound by the disk",
            f"{busy:.0%}",
            target=f"at least {BUSY_MIN:.0%}",
            met=busy >= BUSY_MIN,
        ),
        describe(placed, several),
        rates("The same: rows a second", several.rows, "one disk", one.rows, 1.6),
        describe(healed, moved),
        rates("The same: rows a second", moved.rows, "placed well", several.rows, 0.9),
        *describe_move(moving.log(), waited_seconds),
    ]


def disks(rows: int, repeats: int) -> list[Line]:
    """Takes neither size nor repeats: its length comes from calve's default times."""
    try:
        with scratch_folder() as folder, slow_disks(folder, 1 + 2 * SEVERAL, DISK_RATE) as host:
            return compare(folder, host)
    except UnavailableError as error:
        print(f"  not measured, for want of limited loop devices: {error}", file=sys.stderr)
        return [Line("Two shards on slow disks", "not measured: no limited loop devices")]


CASES = {"disks": disks}

"""What a checkpoint writes after a small part of a large state has changed."""

import signal
import subprocess
import time
from pathlib import Path

import duckdb

from tests.harness.locations import CALVE

from .cases import scaled, scratch_folder
from .measure import BenchmarkError, process_cpu_seconds
from .report import Line, limit

KEYS, CHANGED_SHARE, BUDGET_MIB = 50_000_000, 100, 1024
INTERVAL_SECONDS = 10
IDLE_CPU_SECONDS, IDLE_BYTES = 0.5, 65536  # An idle job still reports to the ledger of disks.

SCRIPT = """
CREATE TABLE visits (id BIGINT, spent INT)
WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json',
  'source.monitor-interval' = '1 s');
CREATE TABLE returning_visitors (id BIGINT, visits BIGINT, spent BIGINT)
WITH ('connector' = 'print');
INSERT INTO returning_visitors
SELECT id, COUNT(*), SUM(spent) FROM visits GROUP BY id HAVING COUNT(*) > 1;
"""


def add_visits(folder: Path, numbers: range) -> None:
    """A visit for each number. Keys are spread out and in no order."""
    visits = f"""SELECT (hash(n) >> 1)::BIGINT AS id, hash(n + 1) % 100000 AS spent
        FROM range({numbers.start}, {numbers.stop}, {numbers.step}) AS numbers (n)"""
    duckdb.connect().execute(f"COPY ({visits}) TO '{folder}/next.json'")
    (folder / "next.json").rename(folder / "in" / f"{numbers.step}.json")


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        interval = f"execution.checkpointing.interval={INTERVAL_SECONDS}s"
        flags = ["--warehouse", "warehouse", "--memory", f"{BUDGET_MIB}MiB", "-D", interval]
        with (folder / "printed").open("ab") as printed, (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [CALVE, "run", "job.sql", *flags], cwd=folder, stdout=printed, stderr=log
            )

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *failure: object) -> None:
        self.process.send_signal(signal.SIGTERM)
        self.process.wait()

    def counter(self, file: str, name: str) -> int:
        text = Path(f"/proc/{self.process.pid}/{file}").read_text()
        return int(text.partition(f"{name}:")[2].split()[0])

    def written_bytes(self) -> int:
        return self.counter("io", "wchar") - (self.folder / "printed").stat().st_size

    def wait_until_idle(self) -> None:
        """Until more than a checkpoint's interval passes with next to no writing or work."""
        while self.process.poll() is None:
            cpu_seconds, written = process_cpu_seconds(self.process.pid), self.written_bytes()
            time.sleep(INTERVAL_SECONDS + 2)
            work_seconds = process_cpu_seconds(self.process.pid) - cpu_seconds
            if work_seconds < IDLE_CPU_SECONDS and self.written_bytes() - written < IDLE_BYTES:
                return
        raise BenchmarkError(f"the job ended:\n{(self.folder / 'log').read_text()[-4000:]}")


def checkpoint_files(folder: Path) -> dict[Path, int]:
    paths = folder.glob("warehouse/_calve/jobs/*/checkpoints/**/*")
    return {path: path.stat().st_size for path in paths if path.is_file()}


def checkpoint(rows: int, repeats: int) -> list[Line]:
    keys = scaled(KEYS, rows, least=1_000_000)
    changed = range(0, keys, CHANGED_SHARE)
    with scratch_folder() as folder:
        (folder / "in").mkdir()
        (folder / "job.sql").write_text(SCRIPT)
        add_visits(folder, range(keys))
        with Job(folder) as job:
            job.wait_until_idle()
            building_seconds = process_cpu_seconds(job.process.pid)
            before, written_before = checkpoint_files(folder), job.written_bytes()
            add_visits(folder, changed)
            job.wait_until_idle()
            written = job.written_bytes() - written_before
            peak_mib = job.counter("status", "VmHWM") / 1024
        added = sum(size for path, size in checkpoint_files(folder).items() if path not in before)
        with Job(folder) as job:
            job.wait_until_idle()
            restore = process_cpu_seconds(job.process.pid), job.written_bytes()
        counts = [line.split(", ")[1] for line in (folder / "printed").read_text().splitlines()]
    if counts != ["2"] * len(changed):
        raise BenchmarkError(f"{len(counts):,} changes came of {len(changed):,} second visits")

    total = sum(before.values())
    work = f"After 1% of {keys:,} keys changed"
    return [
        Line(f"State of {keys:,} keys: bytes a key", f"{total / keys:.1f}"),
        Line("Building it: keys per CPU second", f"{keys / building_seconds:,.0f}"),
        limit("The same: peak memory", peak_mib, BUDGET_MIB, " MiB"),
        limit(f"{work}: new bytes in the checkpoint", 100 * added / total, 5, "%"),
        limit("The same: all that the process wrote", 100 * written / total, 5, "%"),
        Line("Restoring it", f"{restore[0]:.1f} s CPU, writing {restore[1] / total:.0%} of it"),
    ]


CASES = {"checkpoint": checkpoint}

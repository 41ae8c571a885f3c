"""What a whole process cost."""

import os
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO


class BenchmarkError(Exception):
    """A run failed or wrote the wrong rows, so its numbers mean nothing."""


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float


def measure(
    command: Sequence[str | Path],
    folder: Path,
    stdin: IO[bytes] | None = None,
    output: Path | None = None,
) -> Cost:
    """Runs the command in the folder. CPU time is user plus system, over threads and children."""
    report = folder / "cost.txt"
    environment = {key: value for key, value in os.environ.items() if key != "CALVE_WAREHOUSE"}
    # No run should pay for flushing what the one before it left in the page cache.
    os.sync()
    # GNU time rather than wait4: a direct child's peak memory would start at this process's own.
    done = subprocess.run(
        ["time", "--format", "%U %S %e %M", "--output", report, *command],
        cwd=folder,
        env=environment,
        stdin=stdin or subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        raise BenchmarkError(f"{command[0]} exited with {done.returncode}:\n{done.stderr[-4000:]}")
    if output:
        output.write_text(done.stdout)
    user, system, wall, peak_kib = map(float, report.read_text().split())
    return Cost(user + system, wall, peak_kib / 1024)


def process_cpu_seconds(pid: int) -> float:
    """What a running process and its finished children have used so far."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.cpu_seconds for cost in costs),
        statistics.median(cost.wall_seconds for cost in costs),
        statistics.median(cost.peak_mib for cost in costs),
    )

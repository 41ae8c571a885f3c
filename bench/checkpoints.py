"""What a checkpoint writes after a small part of a large state has changed."""

from pathlib import Path

import duckdb

from tests.harness.locations import CALVE

from .cases import log, scaled, scratch_folder
from .measure import BenchmarkError, Cost, measure
from .report import Line, limit

KEYS, CHANGED_SHARE, BUDGET_MIB = 50_000_000, 100, 1024

SCRIPT = """
CREATE TABLE visits (id BIGINT, spent INT)
WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json');
CREATE TABLE returning_visitors (id BIGINT, visits BIGINT, spent BIGINT)
WITH ('connector' = 'print');
INSERT INTO returning_visitors
SELECT id, COUNT(*), SUM(spent) FROM visits GROUP BY id HAVING COUNT(*) > 1;
"""


def run_with(folder: Path, numbers: range) -> Cost:
    """Adds a visit for each number, and runs the job. Keys are spread out and in no order."""
    visits = f"""SELECT (hash(n) >> 1)::BIGINT AS id, hash(n + 1) % 100000 AS spent
        FROM range({numbers.start}, {numbers.stop}, {numbers.step}) AS numbers (n)"""
    duckdb.connect().execute(f"COPY ({visits}) TO '{folder}/in/{numbers.step}.json'")
    command: list[str | Path] = [CALVE, "run", "job.sql", "--memory", f"{BUDGET_MIB}MiB"]
    cost = measure(command, folder, output=folder / "printed")
    log(f"{len(numbers):,} keys", cost)
    return cost


def checkpoint_files(folder: Path) -> dict[Path, int]:
    paths = folder.glob("warehouse/_calve/jobs/*/checkpoints/**/*")
    return {path: path.stat().st_size for path in paths if path.is_file()}


def checkpoint(rows: int, repeats: int) -> list[Line]:
    keys = scaled(KEYS, rows, least=1_000_000)
    changed = range(0, keys, CHANGED_SHARE)
    with scratch_folder() as folder:
        (folder / "in").mkdir()
        (folder / "job.sql").write_text(SCRIPT)
        first = run_with(folder, range(keys))
        before = checkpoint_files(folder)
        second = run_with(folder, changed)
        added = sum(size for path, size in checkpoint_files(folder).items() if path not in before)
        counts = [line.split(", ")[1] for line in (folder / "printed").read_text().splitlines()]
    if counts != ["2"] * len(changed):
        raise BenchmarkError(f"{len(counts):,} changes came of {len(changed):,} second visits")

    total = sum(before.values())
    work = f"After 1% of {keys:,} keys changed"
    return [
        Line(f"State of {keys:,} keys: bytes a key", f"{total / keys:.1f}"),
        Line("Building it: keys per CPU second", f"{keys / first.cpu_seconds:,.0f}"),
        limit("The same: peak memory", first.peak_mib, BUDGET_MIB, " MiB"),
        limit(f"{work}: new bytes in the checkpoint", 100 * added / total, 5, "%"),
        limit("The same: all that the process wrote", 100 * second.written_bytes / total, 5, "%"),
        Line("The same: restoring, changing and storing", f"{second.wall_seconds:.2f} s"),
    ]


CASES = {"checkpoint": checkpoint}

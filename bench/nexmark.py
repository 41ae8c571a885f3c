"""The Nexmark queries, against Flink with its state in RocksDB."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from string import Template

import duckdb

from tests.harness.locations import CALVE

from . import engines
from .cases import INPUTS, scaled, scratch_folder
from .measure import BenchmarkError, measure, process_cpu_seconds
from .report import Line, rates

SQL = engines.HERE / "sql" / "nexmark"
EVENTS, CHECKED_EVENTS, FEW_EVENTS = 4_000_000, 100_000, 1_000
BIDS_IN_50, LABELS = 46, 10_000
MEAN_TARGET, EACH_TARGET = 4, 1.5

SETTINGS = [engines.commit_interval(10), "table.local-time-zone=UTC"]
# Mini-batches save Flink most of its reads of state.
FLINK_SETTINGS = [
    "state.backend.type=rocksdb",
    "execution.checkpointing.incremental=true",
    "taskmanager.memory.managed.size=2g",
    "table.exec.mini-batch.enabled=true",
    "table.exec.mini-batch.allow-latency=2s",
    "table.exec.mini-batch.size=50000",
]

BLACKHOLE, PRINT = "WITH ('connector' = 'blackhole')", "WITH ('connector' = 'print')"
FOLDERS = """PARTITIONED BY (dt, hm) WITH (
  'connector' = 'filesystem', 'path' = '{folder}/out', 'format' = 'csv',
  'sink.partition-commit.trigger' = 'partition-time', 'sink.partition-commit.delay' = '1 min',
  'sink.partition-commit.policy.kind' = 'success-file',
  'partition.time-extractor.timestamp-pattern' = '$dt $hm:00')"""
LABELS_TABLE = """CREATE TABLE labels (id BIGINT, label STRING)
WITH ('connector' = 'filesystem', 'path' = '{folder}/labels.csv', 'format' = 'csv');
"""

Engine = Callable[[Path], float]
"""Runs a script and gives its CPU seconds. What it printed is in the script's path plus ".out"."""


def events_folder(count: int) -> Path:
    """A file for each thread, which take the events in turn, as partitions of a topic would."""
    folder = INPUTS / f"nexmark-{count}-{engines.THREADS}"
    if not folder.exists():
        with scratch_folder() as scratch:
            (scratch / "events").mkdir()
            for part in range(engines.THREADS):
                output = scratch / "events" / f"{part}.jsonl"
                values = {"part": part, "parts": engines.THREADS, "events": count, "output": output}
                script = Template((SQL / "generate.sql").read_text()).substitute(values)
                duckdb.connect(config={"autoinstall_known_extensions": False}).execute(script)
            (scratch / "events").rename(folder)
    return folder


@dataclass(frozen=True)
class Query:
    name: str
    text: str

    def write(self, folder: Path, events: int, sink: str) -> Path:
        tables = Template((SQL / "tables.sql").read_text()).substitute(input=events_folder(events))
        if "labels" in self.text:
            (folder / "labels.csv").write_text("".join(f"{n},label {n}\n" for n in range(LABELS)))
            tables += LABELS_TABLE.format(folder=folder)
        script = folder / "job.sql"
        script.write_text(tables + self.text.replace("$sink", sink.format(folder=folder)))
        return script

    def cpu_seconds(self, engine: Engine, events: int) -> float:
        writes_files = self.name == "q10"
        with scratch_folder() as folder:
            seconds = engine(self.write(folder, events, FOLDERS if writes_files else BLACKHOLE))
            lines = sum(path.read_bytes().count(b"\n") for path in folder.glob("out/*/*/part-*"))
        if writes_files and lines != events // 50 * BIDS_IN_50:
            raise BenchmarkError(f"q10 wrote {lines:,} rows for {events:,} events")
        return seconds

    def rate(self, engine: Engine, events: int) -> float:
        """Events per CPU second, without what planning and starting take."""
        start_seconds = self.cpu_seconds(engine, FEW_EVENTS)
        return (events - FEW_EVENTS) / max(self.cpu_seconds(engine, events) - start_seconds, 0.01)

    def result(self, engine: Engine) -> Counter[str]:
        rows: Counter[str] = Counter()
        with scratch_folder() as folder:
            script = self.write(folder, CHECKED_EVENTS, PRINT)
            engine(script)
            printed = Path(f"{script}.out").read_text()
        for sign, row in re.findall(r"(?m)^(?:\d+> )?([-+])[IUD]\[(.*)\]$", printed):
            rows[row] += 1 if sign == "+" else -1
        return Counter({row: count for row, count in rows.items() if count})

    def check(self, ours: Counter[str], theirs: Counter[str] | None) -> None:
        """Rows that go by the clock, or that Flink cannot give, are only counted."""
        bids = CHECKED_EVENTS // 50 * BIDS_IN_50
        if self.name == "q12":
            agree = sum(int(row.split(", ")[1]) for row in ours.elements()) == bids
        else:
            agree = ours.total() == bids if theirs is None else bool(ours) and ours == theirs
        if not agree:
            odd = [*(ours - (theirs or Counter())), *((theirs or Counter()) - ours)]
            raise BenchmarkError(f"{self.name} gives wrong rows, such as {odd[:1] + odd[-1:]}")


def read_queries() -> list[Query]:
    parts = re.split(r"(?m)^-- (q\d+): .*\n", (SQL / "queries.sql").read_text())[1:]
    return [
        Query(name, text.strip() + "\n") for name, text in zip(parts[::2], parts[1::2], strict=True)
    ]


def calve(script: Path) -> float:
    flags = [flag for setting in SETTINGS for flag in ("-D", setting)]
    cost = measure([CALVE, "run", script, *flags], script.parent, output=Path(f"{script}.out"))
    return cost.cpu_seconds


@contextmanager
def running_flink() -> Iterator[Engine]:
    """One JVM runs every query, so it is warm."""
    with scratch_folder() as folder, (folder / "errors").open("w+") as errors:
        command = engines.flink_command(folder, [*SETTINGS, *FLINK_SETTINGS])
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True) as java:

            def flink(script: Path) -> float:
                assert java.stdin and java.stdout
                before = process_cpu_seconds(java.pid)
                print(script, file=java.stdin, flush=True)
                if java.stdout.readline() != "done\n":
                    raise BenchmarkError(f"Flink failed:\n{Path(errors.name).read_text()[:4000]}")
                return process_cpu_seconds(java.pid) - before

            yield flink


def nexmark(rows: int, repeats: int) -> list[Line]:
    events = scaled(EVENTS, rows, least=200_000) // 50 * 50
    lines, ratios = [], []
    with running_flink() as flink:
        for query in read_queries():
            # Flink 2 has no lookup join on a file.
            engines_of_query = [calve] if query.name == "q13" else [calve, flink]
            results = [query.result(engine) for engine in engines_of_query]
            query.check(results[0], results[1] if len(results) > 1 else None)
            runs = [[query.rate(each, events) for each in engines_of_query] for _ in range(repeats)]
            ours, *theirs = (median(each) for each in zip(*runs, strict=True))
            work = f"Nexmark {query.name}: events per CPU second"
            lines.append(
                rates(work, ours, "Flink", theirs[0], EACH_TARGET)
                if theirs
                else Line(work, f"{ours:,.0f}")
            )
            ratios += [ours / rate for rate in theirs]
            print(f"  {query.name}: {lines[-1].calve} {lines[-1].peer}", file=sys.stderr)
    mean = geometric_mean(ratios)
    target = f"at least {MEAN_TARGET}"
    return [
        *lines,
        Line("Nexmark: the geometric mean", "", "", f"{mean:.2f}", target, mean >= MEAN_TARGET),
    ]


CASES = {"nexmark": nexmark}

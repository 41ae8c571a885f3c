"""Writes expected.jsonl of SQL cases from what real Flink answers, with its changes folded.

    python -m tests.harness.flink_answers [--check | --show] CASE ...

A CASE is a folder with a job.sql, or the name of one in tests/sql/cases. All of them share one
JVM, which listens on loopback only. `scripts/setup bench` fetches Flink.
"""

import argparse
import fcntl
import hashlib
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.harness.locations import DEPENDENCIES, ROOT
from tests.harness.streams import Case

CASES = ROOT / "tests" / "sql" / "cases"
RUNNER = Path(__file__).with_name("FlinkAnswers.java")
FLINK = DEPENDENCIES.resolve() / "flink"
JARS = FLINK / "pyflink" / "lib"
CACHE = FLINK / "answers"
JAR_NAMES = ["cep", "connector-files", "csv", "json", "scala", "table-api", "table-runtime", "dist"]

# These runs are short, so starting is all that counts.
JAVA_OPTIONS = [
    "-Xmx1g",
    "-Xms512m",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Xlog:disable",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
]
SETTINGS = {
    "parallelism.default": "1",
    "table.exec.resource.default-parallelism": "1",
    "restart-strategy.type": "none",
    "taskmanager.memory.network.min": "8m",
    "taskmanager.memory.network.max": "8m",
    "rest.address": "127.0.0.1",
    "rest.bind-address": "127.0.0.1",
    "jobmanager.bind-host": "127.0.0.1",
    "taskmanager.host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
}
# A watermark follows each row, and nothing waits in a buffer.
LINE_BY_LINE_SETTINGS = {
    "pipeline.auto-watermark-interval": "0 ms",
    "execution.buffer-timeout.interval": "0 ms",
}
WATERMARK = re.compile(r"(?m)(WATERMARK FOR \w+ AS )(.*?)(,?)$")
SET_STATEMENT = re.compile(r"SET\s+'([^']+)'\s*=\s*'([^']*)'")
PATH_OPTION = re.compile(r"'path'\s*=\s*'([^']+)'")
SECONDS_FOR_EACH_CASE = 60

Change = tuple[str, dict[str, Any]]


def read_script(case: Path) -> dict[str, object]:
    """Statements end with a semicolon at the end of a line. Only Flink's SQL client knows SET."""
    text = re.sub(r"(?m)^--.*$", "", (case / "job.sql").read_text(encoding="utf-8"))
    text = PATH_OPTION.sub(lambda path: f"'path' = '{case.resolve() / path[1]}'", text)
    settings = dict(SETTINGS)
    if Case(case).has_late_rows:
        settings |= LINE_BY_LINE_SETTINGS
        if "JOIN" in text:  # Else one of its inputs could overtake the other.
            text = WATERMARK.sub(r"\1PACED(\2)\3", text)
    statements = []
    for statement in filter(None, map(str.strip, re.split(r"(?m);$", text))):
        if setting := SET_STATEMENT.fullmatch(statement):
            settings[setting[1]] = setting[2]
        else:
            statements.append(statement)
    return {"settings": settings, "statements": statements}


def java_command() -> list[str]:
    """Builds the runner if need be. Its first run saves the loaded classes for the later ones."""
    # On the class path the planner's classes can be saved, which they cannot be in its own loader.
    planner = CACHE / "flink-table-planner.jar"
    if not planner.exists():
        with zipfile.ZipFile(next(JARS.glob("flink-table-planner-loader-*.jar"))) as loader:
            loader.extract(planner.name, CACHE)
    jars = [planner, *(next(JARS.glob(f"flink-{name}*.jar")) for name in JAR_NAMES)]
    class_path = ":".join(map(str, jars))

    runner = CACHE / f"runner-{hashlib.sha256(RUNNER.read_bytes()).hexdigest()[:16]}.jar"
    if not runner.exists():
        with tempfile.TemporaryDirectory() as classes:
            compiler = ["javac", "-proc:none", "-cp", class_path, "-d", classes]
            subprocess.run([*compiler, RUNNER], check=True)
            subprocess.run(["jar", "cf", runner, "-C", classes, "."], check=True)

    archive = runner.with_suffix(".jsa")
    sharing = "SharedArchiveFile" if archive.exists() else "ArchiveClassesAtExit"
    return ["java", *JAVA_OPTIONS, f"-XX:{sharing}={archive}", "-cp", f"{runner}:{class_path}"]


def ask_flink(cases: list[Path]) -> Iterator[dict[str, Any]]:
    """An answer for each case. Runs of this script take turns."""
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("w") as lock, tempfile.TemporaryDirectory() as scratch:
        scripts = Path(scratch, "scripts.json")
        scripts.write_text(json.dumps([read_script(case) for case in cases]))
        fcntl.flock(lock, fcntl.LOCK_EX)
        limit = ["timeout", str(SECONDS_FOR_EACH_CASE * (len(cases) + 2))]
        java = [*java_command(), f"-Djava.io.tmpdir={scratch}", RUNNER.stem, str(scripts)]
        log = Path(scratch, "log")
        with (
            log.open("w") as errors,
            subprocess.Popen([*limit, *java], stdout=subprocess.PIPE, stderr=errors) as flink,
        ):
            assert flink.stdout
            yield from map(json.loads, flink.stdout)
        if flink.returncode != 0:
            sys.exit(f"{log.read_text()}Flink ended with code {flink.returncode}")


def as_line(row: dict[str, Any]) -> str:
    return json.dumps(row, ensure_ascii=False) + "\n"


def fold(changes: list[Change]) -> str:
    """The rows that are left, as sorted JSON Lines."""
    table: Counter[str] = Counter()
    for kind, row in changes:
        line = as_line(row)
        table[line] += 1 if kind.startswith("+") else -1
        if table[line] < 0:
            raise ValueError(f"retraction of a row that is not there: {line}")
    return "".join(sorted(table.elements()))


def settle(case: Path, answer: dict[str, Any], arguments: argparse.Namespace) -> None:
    if "error" in answer:
        raise ValueError(answer["error"])
    if arguments.show:
        print("".join(f"{kind} {as_line(row)}" for kind, row in answer["changes"]), end="")
        return
    rows = fold(answer["changes"])
    expected = case / "expected.jsonl"
    if not arguments.check:
        expected.write_text(rows, encoding="utf-8")
    elif rows != expected.read_text(encoding="utf-8"):
        raise ValueError(f"differs from expected.jsonl:\n{rows}")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="compare, and write nothing")
    mode.add_argument("--show", action="store_true", help="print each change, and write nothing")
    parser.add_argument("cases", nargs="+", type=Path, metavar="CASE")
    arguments = parser.parse_args()
    cases = [case if case.is_dir() else CASES / case for case in arguments.cases]

    failures = 0
    for case, answer in zip(cases, ask_flink(cases), strict=True):
        try:
            settle(case, answer, arguments)
            print(f"ok   {case.name}", flush=True)
        except ValueError as error:
            failures += 1
            print(f"FAIL {case.name}: {error}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

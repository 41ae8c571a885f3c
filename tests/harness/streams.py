"""Runs a query as a streaming INSERT, and folds the changes that it gives into rows."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from .program import Argument, Calve

LEAVE_OPEN = ("-D", "execution.close-windows-at-end=false")
NO_CACHE = ("-D", "state.cache-size=0")

Row = list[Any]


def printing(name: str, query: str, width: int) -> tuple[str, str]:
    """A table and an INSERT that print each change of the query under `name`, for `Changes`."""
    columns = ", ".join(f"c{i}" for i in range(width))
    options = f"'connector' = 'print', 'print-identifier' = '{name}'"
    return (
        f"CREATE TABLE `printed {name}` (j STRING) WITH ({options});\n",
        f"INSERT INTO `printed {name}` SELECT JSON_ARRAY({columns} NULL ON NULL)\n"
        f"FROM (\n{query}\n) AS q ({columns});\n",
    )


class Changes:
    """The rows that are live after the changes which one or more runs have printed."""

    def __init__(self) -> None:
        self._live: dict[str, Counter[str]] = {}

    def add(self, printed: str) -> None:
        for name, kind, row in re.findall(r"(?m)^(.*?)> ([-+][IUD])\[(.*)\]$", printed):
            live = self._live.setdefault(name, Counter())
            live[row] += 1 if kind[0] == "+" else -1
            assert live[row] >= 0, f"{name} takes back a row that it has not given: {row}"

    def rows(self, name: str, **json_options: Any) -> list[Row]:
        live = self._live.get(name, Counter())
        return [json.loads(row, **json_options) for row in live.elements()]


def _records(path: Path) -> Iterator[bytes]:
    """Its lines, but for those that end inside a quoted CSV field."""
    record = b""
    for line in path.read_bytes().splitlines(keepends=True):
        record += line
        if path.suffix != ".csv" or record.count(b'"') % 2 == 0:
            yield record
            record = b""
    if record:
        yield record


@dataclass(frozen=True)
class Case:
    """A folder with a job.sql that ends in one SELECT. tests/sql/cases/README.md has the rules."""

    folder: Path

    @property
    def script(self) -> str:
        return (self.folder / "job.sql").read_text(encoding="utf-8")

    @property
    def streams(self) -> bool:
        return not re.search(r"(?i)'execution.runtime-mode'\s*=\s*'batch'", self.script)

    @property
    def has_late_rows(self) -> bool:
        return "-- With late rows" in self.script

    @property
    def is_also_a_query(self) -> bool:
        return "-- Only as a stream" not in self.script and not self.has_late_rows

    @property
    def expected(self) -> list[dict[str, Any]]:
        with (self.folder / "expected.jsonl").open(encoding="utf-8") as lines:
            return [json.loads(line) for line in lines]

    def growing_inputs(self) -> list[list[Path]]:
        """For each file or folder that is fed a line at a time, its files in order."""
        whole = {"job.sql", "expected.jsonl"}
        whole |= set(
            " ".join(re.findall(r"(?m)^-- Whole from the start: (.*)", self.script)).split()
        )
        return [
            [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())
            for path in sorted(self.folder.iterdir())
            if path.name not in whole
        ]


class CaseStream:
    """The case as one job, on a copy of its input."""

    def __init__(self, calve: Calve, case: Case, name: str) -> None:
        self.calve = calve
        self.case = case
        self.name = name
        self.folder = calve.folder / name
        self.changes = Changes()
        shutil.copytree(case.folder, self.folder)

        *before, query = re.split(r"(?m);[ \t]*$", case.script.strip().removesuffix(";"))
        prelude = "".join(f"{statement};" for statement in before) + "\n"
        width = len(case.expected[0]) if case.expected else self._count_columns(prelude, query)
        self._write(prelude + "".join(printing("result", query, width)))

    @property
    def rows(self) -> list[Row]:
        return self.changes.rows("result")

    def run(self, *arguments: Argument) -> None:
        result = self.calve.run("run", "job.sql", "--name", self.name, *arguments, cwd=self.folder)
        self.changes.add(result.stdout)

    def run_line_by_line(self, *arguments: Argument) -> None:
        """Each line is read by a run of its own, and the inputs take turns."""
        inputs = self.case.growing_inputs()
        for file in chain(*inputs):
            self._copy_of(file).write_bytes(b"")
        turns = zip_longest(*(self._lines(files) for files in inputs))
        for number, (file, line) in enumerate(filter(None, chain(*turns))):
            with self._copy_of(file).open("ab") as out:
                out.write(line)
            self.run(*LEAVE_OPEN, "--parallelism", 1 + number % 2, *arguments)
        self.run(*arguments)

    def _lines(self, files: Iterable[Path]) -> Sequence[tuple[Path, bytes]]:
        return [(file, line) for file in files for line in _records(file)]

    def _copy_of(self, file: Path) -> Path:
        return self.folder / file.relative_to(self.case.folder)

    def _write(self, script: str) -> None:
        (self.folder / "job.sql").write_text(script, encoding="utf-8")

    def _count_columns(self, prelude: str, query: str) -> int:
        self._write(f"{prelude}CREATE TEMPORARY VIEW counted AS {query};\nDESCRIBE counted;")
        return len(self.calve.run("run", "job.sql", "--output", "jsonl", cwd=self.folder).rows)

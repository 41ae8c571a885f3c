"""The command line: help, flags, exit codes, signals and `check`."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import termios

import pytest

from tests.harness.locations import ROOT
from tests.session.scripts import file_table, ids

COPY = (
    file_table("src", "-") + "CREATE TABLE db.t (id BIGINT);\nINSERT INTO db.t SELECT * FROM src;"
)
FILL = """
    CREATE TABLE g (id BIGINT) WITH (
        'connector' = 'datagen', 'number-of-rows' = '{rows}', 'rows-per-second' = '1000');
    CREATE TABLE db.t (id BIGINT);
    INSERT INTO db.t SELECT * FROM g;
"""


def test_help_and_version_go_to_standard_output(calve):
    assert re.fullmatch(r"calve \d+\.\d+\.\d+\n", calve.run("--version").stdout)
    assert "calve ingest" in calve.run("help").stdout
    assert "calve ingest" in calve.run(code=2).stderr
    assert calve.run("help", "run").stdout == calve.run("run", "--help").stdout


def test_the_manual_names_every_flag(calve):
    manual = (ROOT / "docs/commands.md").read_text()
    flags = re.findall(r"^  (-[-\w]+)", calve.run("help", "ingest").stdout, re.MULTILINE)
    assert len(flags) > 10
    assert [flag for flag in flags if f"`{flag}" not in manual] == ["-h"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("injest", 'Did you mean "ingest"?'),
        ("--warehouse w run job.sql", "the command comes first"),
        ("run", "name one SQL file"),
        ("run \udcff.sql", "not valid UTF-8"),
        ("run a.sql b.sql", "name one SQL file"),
        ("run job.sql --paralelism 2", "Did you mean --parallelism?"),
        ("run job.sql --parallelism 0", "from 1 to 256"),
        ("run job.sql --memory 512", "at least 16 MiB"),
        ("run job.sql --output xml", "table, jsonl or csv"),
        ("run job.sql --name", "--name needs a value"),
        ("run job.sql --warehouse=", "--warehouse needs a value"),
        ("run job.sql --fresh=yes", "--fresh takes no value"),
        ("run job.sql -D novalue", "KEY=VALUE"),
        ("run job.sql -x", "unknown flag -x"),
        ("run job.sql --engine flink", "unknown flag --engine"),
        ("run job.sql --into db.t", "unknown flag --into"),
        ("ingest in.jsonl", "--into"),
        ("ingest in.jsonl --into db.t --format avro", "cannot read the format"),
        ("ingest in.csv --into db.t --format csv", "Declare the columns"),
        ("ingest in.jsonl --into db..t", "not the name of a table"),
        ("ingest in.jsonl --into db.t --partition-by day(ts", "cannot read --partition-by"),
        ("ingest in.jsonl --into db.t --bounded", "for Kafka"),
        ("ingest kafka://127.0.0.1:1 --into db.t", "kafka://host:port"),
        ("ingest kafka://127.0.0.1:1/t in.jsonl --into db.t", "the only input"),
    ],
)
def test_a_wrong_call_exits_2(calve, call, words):
    calve.write("job.sql", "SELECT 1;")
    result = calve.run(*call.split(), code=2)
    assert words in result.stderr
    assert result.stdout == ""
    assert not calve.warehouse.exists()


def test_calls_past_a_limit_are_refused(calve):
    assert "at most 10000 statements" in calve.run_sql("SELECT 1;\n" * 10001, code=1).stderr
    names = [f"{number}.jsonl" for number in range(1901)]
    assert "Name their folder" in calve.run("ingest", *names, "--into", "t", code=2).stderr


def test_a_missing_script_is_named(calve):
    assert 'cannot open "nothing.sql"' in calve.run("run", "nothing.sql", code=1).stderr


def test_a_script_as_windows_saves_it_runs_from_standard_input(calve):
    script = "\ufeff-- a comment\r\nSELECT 1 AS n;\r\n\r\n"
    assert calve.run("run", "--output=jsonl", "-", input=script).rows == [{"n": 1}]


def test_the_flag_for_the_warehouse_wins_over_the_environment(calve):
    script, env = "CREATE DATABASE db;", {"CALVE_WAREHOUSE": "from-env"}
    calve.run_sql(script, "--warehouse", "from/flag", env=env)
    assert [str(f.relative_to(calve.folder)) for f in calve.folder.rglob("*.db")] == [
        "from/flag/catalog.db"
    ]
    calve.run_sql(script, env=env)
    assert (calve.folder / "from-env/catalog.db").exists()


def test_check_prints_plans_and_touches_nothing(calve):
    calve.write("job.sql", COPY + "\nSELECT id + 1 FROM src WHERE id > 5;")
    result = calve.run("check", "job.sql")
    assert (
        "job.sql:3: streaming INSERT, bounded\n  Insert into default_catalog.db.t" in result.stdout
    )
    assert "job.sql:4: query" in result.stdout
    assert not calve.warehouse.exists()

    calve.write("job.sql", COPY + "\nSELECT idd FROM src;")
    assert "job.sql:4:8" in calve.run("check", "job.sql", code=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_commits_unfinished_bounded_work_and_exits_1(calve, iceberg, number):
    script = "SET 'execution.checkpointing.interval' = '50 ms';" + COPY
    job = calve.start_sql(script, stdin=subprocess.PIPE)
    job.stdin.write(b'{"id": 1}\n')
    job.stdin.flush()
    job.wait_until(lambda: iceberg.committed_rows("db.t") == 1)
    job.signal(number)
    result = job.wait(code=1)
    job.stdin.close()
    assert "Landed 1 row" in result.stderr
    assert "stopped before the end" in result.stderr
    assert ids(iceberg, "db.t") == [1]


def test_a_terminal_gets_a_progress_bar_that_fits_and_is_erased(calve):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 40))
    command = [calve.binary, "run", calve.write("job.sql", FILL.format(rows=1500))]
    shown = b""
    with subprocess.Popen(command, cwd=calve.folder, stderr=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)

    _, *bars, summary = shown.decode().split("\r\033[K")
    assert process.returncode == 0
    assert bars
    assert all(re.match(r"\[#*\.*\] +\d+%", bar) and len(bar) < 40 for bar in bars)
    assert summary.startswith("Landed 1,500 rows in db.t")

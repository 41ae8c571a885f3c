"""The case for lookup joins: a dimension of users in Iceberg, far larger than the budget."""

from collections.abc import Callable
from pathlib import Path

from tests.harness.locations import CALVE
from tests.harness.readers import DuckDB

from . import engines
from .cases import log, scaled, scratch_folder
from .measure import BenchmarkError, Cost, measure, median
from .report import Line, limit

KEY_COUNTS = (10_000_000, 100_000_000)
EVENTS = 10_000_000
REAL_KEYS = 2_800_000_000
BUDGET_MIB = 1024
CHANGED_SHARE = 1000

# Expressions that DuckDB and calve read alike. The join uses every column but `note`.
USER = """n * 7 + 1000000000 AS id, 'user-' || CAST(n * 48271 % 99999989 AS STRING) AS name,
    CAST(n * 31 % 5000 AS INT) AS city, CAST(n % 5 AS INT) AS level,
    'not needed by the join' AS note"""
SUMS = """COUNT(*) AS events, COUNT(name) AS found, SUM(CHAR_LENGTH(name) * (e.n % 7)) AS names,
    SUM(city * (e.n % 11)) AS cities, SUM(level * (e.n % 13)) AS levels"""


def numbers(name: str, count: int) -> str:
    return f"""CREATE TEMPORARY TABLE {name} (n BIGINT, now AS PROCTIME()) WITH (
        'connector' = 'datagen', 'rows-per-second' = '1000000000', 'fields.n.kind' = 'sequence',
        'fields.n.start' = '0', 'fields.n.end' = '{count - 1}');"""


def asked_id(keys: int) -> str:
    """Scattered evenly, so that no cache helps. One in eleven is missing."""
    return f"(e.n * 2654435761 % {keys + keys // 10}) * 7 + 1000000000"


def calve(folder: Path, script: str) -> Cost:
    options = ["--memory", f"{BUDGET_MIB}MiB", "--parallelism", str(engines.THREADS)]
    return measure([CALVE, "sql", *options, "-e", script], folder)


def join(folder: Path, keys: int, events: int) -> Cost:
    # Even the smaller table goes to disk, so that the two sizes compare.
    return calve(
        folder,
        f"""{numbers("e", events)} SET 'execution.runtime-mode' = 'batch';
        CREATE OR REPLACE TABLE db.sums AS SELECT {SUMS} FROM e
        LEFT JOIN db.users /*+ OPTIONS('lookup.memory-size' = '0') */
        FOR SYSTEM_TIME AS OF e.now AS u ON u.id = {asked_id(keys)}""",
    )


def check_sums(folder: Path, keys: int, events: int) -> None:
    reader = DuckDB(folder / "warehouse")
    sums = SUMS.replace("CHAR_LENGTH", "length")
    expected = reader.connection.sql(
        f"SELECT {sums} FROM range({events}) e (n) "
        f"LEFT JOIN {reader.scan('db.users')} u ON u.id = {asked_id(keys)}"
    ).fetchall()
    found = reader.connection.sql(f"FROM {reader.scan('db.sums')}").fetchall()
    if found != expected:
        raise BenchmarkError(f"the lookups gave {found}, and DuckDB {expected}")


def copy_files(folder: Path) -> list[Path]:
    return list(folder.glob("warehouse/_calve/lookups/*/*"))


def one_size(keys: int, events: int, repeats: int) -> list[Line]:
    loads, starts, joins = [], [], []
    with scratch_folder() as folder:
        calve(folder, f"{numbers('g', keys)} CREATE TABLE db.users AS SELECT {USER} FROM g")
        for _ in range(repeats):
            for file in copy_files(folder):
                file.unlink()
            loads.append(join(folder, keys, 1))
            starts.append(join(folder, keys, 1))
            joins.append(join(folder, keys, events))
            log(f"load {keys:,}", loads[-1])
            log(f"look up {events:,}", joins[-1])
            check_sums(folder, keys, events)
        key_bytes = sum(file.stat().st_size for file in copy_files(folder)) / keys

        more = f"(SELECT n + {keys} AS n FROM g)"
        calve(
            folder,
            f"{numbers('g', keys // CHANGED_SHARE)} INSERT INTO db.users SELECT {USER} FROM {more}",
        )
        refresh = join(folder, keys, 1)
        join(folder, keys, events // 10)
        check_sums(folder, keys, events // 10)

    load, start, whole = median(loads), median(starts), median(joins)
    work, scale = f"Lookup join, {keys:,} keys", REAL_KEYS / keys
    rate = events / (whole.cpu_seconds - start.cpu_seconds)
    return [
        Line(f"{work}: load", f"{load.wall_seconds:.1f} s, {load.cpu_seconds:.1f} s CPU"),
        Line(f"{work}: start with the copy at hand", f"{start.wall_seconds:.2f} s"),
        Line(f"{work}: start after 0.1% more rows", f"{refresh.wall_seconds:.2f} s"),
        Line(f"{work}: random lookups per CPU second", f"{rate:,.0f}"),
        Line(f"{work}: bytes a key", f"{key_bytes:.1f}"),
        limit(f"{work}: peak memory", max(load.peak_mib, whole.peak_mib), BUDGET_MIB, " MiB"),
        Line(
            f"{work}: in proportion, for 2.8 billion",
            f"{load.wall_seconds * scale / 60:.0f} min, {key_bytes * REAL_KEYS / 1e9:.0f} GB",
        ),
    ]


def lookup(rows: int, repeats: int) -> list[Line]:
    events = scaled(EVENTS, rows, least=100_000)
    sizes = [scaled(keys, rows, least=keys // 100) for keys in KEY_COUNTS]
    return [line for keys in sizes for line in one_size(keys, events, repeats)]


CASES: dict[str, Callable[[int, int], list[Line]]] = {"lookup": lookup}

"""How each engine does a piece of work. Each writes its Parquet files somewhere under `folder`."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from string import Template
from typing import IO, TYPE_CHECKING

from tests.harness.locations import CALVE, DEPENDENCIES
from tests.harness.readers import Spark, start_spark

from .measure import Cost, measure, process_cpu_seconds

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

HERE = Path(__file__).parent
THREADS = len(os.sched_getaffinity(0))
COLUMNS = (HERE / "sql" / "columns.sql").read_text().rstrip()
COLUMN_TYPES = dict(column.split() for column in COLUMNS.split(","))
KEY = ", PRIMARY KEY (event_id) NOT ENFORCED"
FLINK_JARS = DEPENDENCIES / "flink" / "pyflink" / "lib"

DUCKDB_PROGRAM = """
import duckdb, sys
duckdb.connect(config={"autoinstall_known_extensions": False}).execute(sys.stdin.read())
"""

# The parallel collector and object reuse both save Flink CPU time over its defaults.
FLINK_JAVA_OPTIONS = [
    "-Xms2g",
    "-Xmx2g",
    "-XX:+UseParallelGC",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
]
FLINK_SETTINGS = [
    f"parallelism.default={THREADS}",
    "pipeline.object-reuse=true",
    "restart-strategy.type=none",
    "rest.address=127.0.0.1",
    "rest.bind-address=127.0.0.1",
    "jobmanager.bind-host=127.0.0.1",
    "taskmanager.host=127.0.0.1",
    "taskmanager.bind-host=127.0.0.1",
]


def write_script(folder: Path, *templates: str, **values: object) -> Path:
    text = "\n".join((HERE / "sql" / name).read_text() for name in templates)
    script = folder / "job.sql"
    script.write_text(Template(text).substitute(values, columns=COLUMNS))
    return script


def calve_from_file(
    folder: Path,
    source: Path | IO[bytes],
    by_province: bool,
    memory: str | None = None,
) -> Cost:
    """The source is a file, or a pipe that becomes standard input."""
    script = write_script(
        folder,
        "calve-file.sql",
        input=source if isinstance(source, Path) else "-",
        partitioning="PARTITIONED BY (province)" if by_province else "",
    )
    flags = ["--memory", memory] if memory else []
    stdin = None if isinstance(source, Path) else source
    return measure([CALVE, "run", script, *flags], folder, stdin)


def duckdb_from_file(folder: Path, source: Path, by_province: bool) -> Cost:
    script = write_script(
        folder,
        "duckdb-copy.sql",
        threads=THREADS,
        input=source,
        column_types=COLUMN_TYPES,
        output=folder / ("events" if by_province else "events.parquet"),
        partitioning=", PARTITION_BY (province)" if by_province else "",
    )
    with script.open("rb") as stdin:
        return measure([sys.executable, "-c", DUCKDB_PROGRAM], folder, stdin)


def commit_interval(seconds: float) -> str:
    return f"execution.checkpointing.interval={round(1000 * seconds)}ms"


def calve_from_kafka(
    folder: Path, broker: str, topic: str, upsert: bool = False, interval_seconds: float = 60
) -> Cost:
    templates = ("kafka-source.sql", "calve-kafka.sql")
    script = write_script(folder, *templates, broker=broker, topic=topic, key=KEY * upsert)
    return measure([CALVE, "run", script, "-D", commit_interval(interval_seconds)], folder)


def flink_command(folder: Path, settings: list[str]) -> list[str]:
    """Compiles RunFlinkSql into the folder, which also takes Flink's files."""
    class_path = f"{FLINK_JARS}/*:{folder}"
    compiler = ["javac", "-proc:none", "-cp", class_path, "-d", str(folder)]
    subprocess.run([*compiler, HERE / "RunFlinkSql.java"], check=True)
    java = ["java", *FLINK_JAVA_OPTIONS, f"-Djava.io.tmpdir={folder}", "-cp", class_path]
    checkpoints = f"execution.checkpointing.dir=file://{folder}/checkpoints"
    return [*java, "RunFlinkSql", *FLINK_SETTINGS, checkpoints, *settings]


def flink_from_kafka(
    folder: Path, broker: str, topic: str, upsert: bool = False, interval_seconds: float = 60
) -> Cost:
    warehouse = folder / "warehouse"
    warehouse.mkdir()
    templates = ("kafka-source.sql", "flink-kafka.sql")
    table = {"key": KEY * upsert, "upsert": str(upsert).lower(), "warehouse": warehouse}
    script = write_script(folder, *templates, broker=broker, topic=topic, **table)
    listed = folder / "scripts"
    listed.write_text(f"{script}\n")
    with listed.open("rb") as stdin:
        return measure(flink_command(folder, [commit_interval(interval_seconds)]), folder, stdin)


def calve_cpu_seconds(folder: Path, statement: str) -> float:
    return measure([CALVE, "sql", "-e", statement], folder).cpu_seconds


@contextmanager
def running_spark(scratch: Path) -> Iterator["SparkSession"]:
    session = start_spark(scratch, java_options="-XX:+UseParallelGC", memory="4g")
    try:
        yield session
    finally:
        session.stop()


def spark_cpu_seconds(folder: Path, statement: str, session: "SparkSession") -> float:
    """Of the statement alone, in a JVM that is up and has opened the catalog."""

    def used() -> float:
        gateway = session.sparkContext._gateway
        assert gateway
        return process_cpu_seconds(gateway.proc.pid)

    spark = Spark(folder / "warehouse", session)
    spark.sql("DESCRIBE db.events").collect()
    os.sync()
    before = used()
    spark.sql(statement).collect()
    return used() - before

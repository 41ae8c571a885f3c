"""What every keyed operator gets from its stage: order, room for output, time and dead letters."""

import hashlib
import json

import pytest

from tests.harness import pipeline
from tests.harness.queries import ask_within
from tests.harness.streams import LEAVE_OPEN, Changes, printing


def source(name, options=None):
    options = options or f"'connector' = 'filesystem', 'path' = '{name}'"
    return f"""CREATE TABLE {name} (k INT, v BIGINT, ts AS TO_TIMESTAMP_LTZ(v, 0),
        WATERMARK FOR ts AS ts) WITH ({options}, 'format' = 'json');"""


def streamed(query, width):
    return "".join(printing("q", query, width))


def folded(*printed):
    changes = Changes()
    for text in printed:
        changes.add(text)
    return sorted(changes.rows("q"))


def counts(relation):
    query = f"""SELECT MIN(v), COUNT(*) FROM TABLE(TUMBLE(TABLE {relation}, DESCRIPTOR(ts),
        INTERVAL '10' SECOND)) GROUP BY window_start, window_end"""
    return streamed(query, 2)


def write(calve, name, values):
    calve.write_jsonl(name, ({"k": v % 1000, "v": v} for v in values))


def test_rows_keep_their_order_through_two_exchanges(calve):
    write(calve, "a", range(150_000))
    firsts = """SELECT v FROM (SELECT v, ROW_NUMBER() OVER (PARTITION BY v ORDER BY PROCTIME()) AS n
        FROM a) WHERE n = 1"""
    query = f"""SELECT CAST(MD5(LISTAGG(CAST(v AS STRING))) AS STRING) FROM ({firsts})
        WHERE MOD(v, 97) = 0"""
    result = calve.run_sql(source("a") + streamed(query, 1), "--parallelism", 3)
    text = ",".join(map(str, range(0, 150_000, 97)))
    assert folded(result.stdout) == [[hashlib.md5(text.encode()).hexdigest()]]


def test_a_round_may_give_more_than_memory_holds(calve):
    calve.write_jsonl("a", ({"k": 1, "v": v} for v in range(1500)))
    query = "SELECT COUNT(*), SUM(x.v * y.v) FROM a AS x JOIN a AS y ON x.k = y.k"
    result = calve.run_sql(source("a") + streamed(query, 2), "--memory", "16MiB")
    assert folded(result.stdout) == [[1500**2, sum(range(1500)) ** 2]]


def test_files_that_overlap_in_time_lose_no_row(calve):
    for part in range(3):
        write(calve, f"a/{part}", range(part, 300_000, 3))
    result = calve.run_sql(source("a") + counts("a"), "--memory", "16MiB")
    assert folded(result.stdout) == [[start, 10] for start in range(0, 300_000, 10)]


def test_the_end_of_input_closes_windows_but_not_time(calve, iceberg):
    sql = "SET 'dead-letter.table' = 'db.late';" + source("a") + counts("a")
    write(calve, "a/1", [1, 12])
    first = calve.run_sql(sql)
    write(calve, "a/2", [15, 20])
    second = calve.run_sql(sql)
    assert folded(first.stdout, second.stdout) == [[1, 1], [12, 1], [20, 1]]
    assert "late      1 row dropped behind the watermark, and kept in db.late" in second.stderr
    (late,) = iceberg.rows("db.late")
    assert late["kind"] == "late"
    assert 15 in json.loads(late["raw"]).values()


def test_windows_can_stay_open_between_runs(calve):
    printed = []
    for value in (1, 2, 12, 15, 20):
        write(calve, f"a/{value}", [value])
        printed.append(calve.run_sql(source("a") + counts("a"), *LEAVE_OPEN).stdout)
    assert [len(folded(text)) for text in printed] == [0, 0, 1, 0, 1]
    assert folded(*printed) == [[1, 2], [12, 2]]


@pytest.mark.parametrize("idle_timeout", ["0", "200 ms"])
def test_a_silent_input_holds_windows_open_unless_it_is_idle(calve, kafka, idle_timeout):
    busy, silent = kafka.create_topic(), kafka.create_topic()
    sql = f"SET 'table.exec.source.idle-timeout' = '{idle_timeout}';"
    for name, topic in (("a", busy), ("b", silent)):
        sql += source(name, pipeline.topic_options(kafka.address, topic))
    sql += """CREATE VIEW both_ AS SELECT * FROM a UNION ALL SELECT * FROM b;
        CREATE TABLE seen (v BIGINT) WITH ('connector' = 'print', 'print-identifier' = 'seen');
        INSERT INTO seen SELECT v FROM a;"""
    job = calve.start_sql(sql + counts("both_"))
    kafka.produce(busy, [{"v": 1}, {"v": 25}])
    job.wait_until(lambda: "[25]" in job.stdout)
    if idle_timeout == "0":
        kafka.produce(silent, [{"v": 2}, {"v": 11}])
    job.wait_until(lambda: "q> " in job.stdout)
    assert folded(job.stop().stdout) == [[1, 2 if idle_timeout == "0" else 1]]


def test_a_partition_with_a_backlog_is_never_idle(calve, kafka):
    topic = kafka.create_topic(partitions=3)
    for partition in range(3):
        values = [{"v": v, "pad": "x" * 200} for v in range(partition, 60_000, 3)]
        kafka.produce(topic, [*values, {"v": 70_000}], partition=partition)
    sql = "SET 'table.exec.source.idle-timeout' = '1 ms';"
    job = calve.start_sql(
        sql + source("a", pipeline.topic_options(kafka.address, topic)) + counts("a")
    )
    job.wait_until(lambda: "[59990," in job.stdout)
    assert folded(job.stop().stdout) == [[start, 10] for start in range(0, 60_000, 10)]


def test_a_result_that_cannot_be_computed_stops_the_job_or_is_kept(calve, iceberg):
    write(calve, "a", [0, 4])
    sql = source("a") + streamed("SELECT k, 8 / SUM(v) FROM a GROUP BY k", 2)
    assert "division by zero" in calve.run_sql(sql, code=1).stderr
    result = calve.run_sql("SET 'dead-letter.table' = 'db.bad';" + sql, code=3)
    assert folded(result.stdout) == [[4, 2]]
    assert [list(json.loads(raw).values()) for raw in iceberg.column("db.bad", "raw")] == [[0, 0]]


def test_a_table_that_is_joined_to_a_stream_is_read_once(calve):
    calve.run(
        "sql", "-e", "CREATE TABLE db.names AS SELECT * FROM (VALUES (1, 'a'), (2, 'b')) t (k, s)"
    )
    sql = source("a") + streamed("SELECT a.v, n.s FROM a LEFT JOIN db.names AS n ON n.k = a.k", 2)
    printed = []
    for value in (1, 2, 3):
        write(calve, f"a/{value}", [value])
        printed.append(calve.run_sql(sql).stdout)
    assert [text.count("\n") for text in printed] == [1, 1, 1]
    assert folded(*printed) == [[1, "a"], [2, "b"], [3, None]]


@pytest.mark.parametrize("streams", [True, False])
def test_a_table_whose_files_overlap_in_time_loses_no_row(calve, streams):
    """Unless it streams, the table is the history that goes before a stream."""
    write(calve, "b", [10**6])
    table = """CREATE TABLE db.t (k INT, v BIGINT, ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts)
        PARTITIONED BY (bucket(4, v));"""
    write(calve, "a", range(200_000))
    calve.run("sql", "-e", source("a") + table + "INSERT INTO db.t SELECT * FROM a")
    hint = "/*+ OPTIONS('streaming' = 'true', 'scan.bounded.mode' = 'latest-snapshot') */"
    sessions = f"""SELECT COUNT(*) FROM db.t {hint * streams}
        GROUP BY SESSION(ts, INTERVAL '5' SECOND) UNION ALL SELECT v FROM b"""
    query = f"SELECT COUNT(*), MIN(n) FROM ({sessions}) AS t (n)"
    result = calve.run_sql(table + source("b") + streamed(query, 2), "--memory", "32MiB")
    assert folded(result.stdout) == [[2, 200_000]]


def test_partitions_that_run_ahead_give_way(calve, kafka):
    topic = kafka.create_topic(partitions=4)
    for partition in range(4):
        seconds = range(partition, 10**6 * 4**partition, 100 * 4**partition)
        kafka.produce(topic, [{"v": v, "pad": "x" * 800} for v in seconds], partition=partition)
    sql = source("a", pipeline.topic_options(kafka.address, topic, bounded=True))
    query = """SELECT COUNT(*), SUM(n) FROM (SELECT COUNT(*) AS n FROM a
        GROUP BY TUMBLE(ts, INTERVAL '1000' DAY))"""
    result = calve.run_sql(
        sql + streamed(query, 2), "--memory", "64MiB", env={"CALVE_LOG": "debug"}
    )
    assert folded(result.stdout) == [[1, 40_000]]
    assert "is ahead, and waits" in result.stderr


def test_a_signal_with_rows_between_stages_loses_and_repeats_nothing(calve):
    write(calve, "a", range(200_000))
    windows = """SELECT k, COUNT(*) AS n FROM a
        GROUP BY k, HOP(ts, INTERVAL '1' SECOND, INTERVAL '2' SECOND)"""
    sql = source("a") + streamed(f"SELECT MOD(k, 2), SUM(n) FROM ({windows}) GROUP BY 1", 2)
    printed = []
    for workers in (3, 1):
        job = calve.start_sql(sql, "--memory", "16MiB", "--parallelism", workers)
        job.wait_until(lambda job=job: job.stdout or not job.running)
        printed.append(job.stop(code=None).stdout)
    printed.append(calve.run_sql(sql).stdout)
    assert folded(*printed) == [[0, 200_000], [1, 200_000]]


def test_windows_with_large_results_close_within_the_budget(calve):
    calve.write_jsonl("a", ({"v": v, "s": "x" * 100_000} for v in range(1200)))
    sql = (
        source("a").replace("k INT", "s STRING")
        + """
        CREATE TABLE sink (s STRING) WITH ('connector' = 'blackhole');
        SET 'execution.runtime-mode' = 'streaming';
        INSERT INTO sink SELECT MAX(s) FROM a GROUP BY v, TUMBLE(ts, INTERVAL '1' DAY)"""
    )
    ask_within(calve, 110, sql, "--memory", "32MiB", "--parallelism", 2)

"""`calve sql` on statements that are handed to it."""

import signal

from tests.harness.waiting import wait_until

ENDLESS = (
    "CREATE TABLE g (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '2000',"
    " 'fields.n.min' = '1', 'fields.n.max' = '9');"
)
EVENTS = (
    "CREATE TABLE events (id INT) WITH"
    " ('connector' = 'filesystem', 'path' = 'events.jsonl', 'format' = 'json');"
)


def sql(calve, text, *arguments, **options):
    return calve.run("sql", "-e", text, *arguments, **options)


def test_a_table_goes_to_standard_output_and_the_timing_beside_it(calve):
    result = sql(calve, "SELECT 1 AS n, '湖北' AS province")

    assert result.stdout.splitlines() == [
        "+---+----------+",
        "| n | province |",
        "+---+----------+",
        "| 1 | 湖北     |",
        "+---+----------+",
    ]
    assert result.stderr.startswith("1 row in 0.")
    assert not calve.warehouse.exists()


def test_output_for_programs_comes_alone(calve):
    result = calve.run("sql", "--output", "csv", "-e", "SELECT '=1' AS a", "-e", "SELECT 2 AS b")

    assert (result.stdout, result.stderr) == ("a\n'=1\nb\n2\n", "")


def test_statements_come_from_standard_input_after_the_init_file(calve):
    calve.write("init.sql", "CREATE VIEW v AS SELECT 7 AS n;")

    result = calve.run("sql", "-i", "init.sql", "--output", "jsonl", input="SELECT n FROM v")

    assert result.rows == [{"n": 7}]


def test_the_first_failure_ends_it(calve):
    result = sql(calve, "SELECT 1 AS a; SELECT b; SELECT 3 AS c", "--output", "jsonl", code=1)

    assert result.rows == [{"a": 1}]
    assert "-e:1:23" in result.stderr


def test_a_syntax_error_anywhere_runs_nothing(calve):
    sql(calve, "CREATE TABLE db.t (a INT); SELEC 1", code=1)

    assert not calve.warehouse.exists()


def test_a_statement_as_an_operand_is_a_wrong_call(calve):
    assert "-e" in calve.run("sql", "SELECT 1", code=2).stderr


def test_each_insert_runs_anew_and_leaves_only_its_rows(calve, iceberg):
    calve.write_jsonl("events.jsonl", [{"id": 1}, {"id": 2}])
    insert = "INSERT INTO db.t SELECT * FROM events;"

    sql(calve, EVENTS + "CREATE TABLE db.t (id INT);" + insert + insert)
    sql(calve, EVENTS + insert)

    assert sorted(row["id"] for row in iceberg.rows("db.t")) == [1, 1, 1, 2, 2, 2]
    assert not [key for key in iceberg.table("db.t").properties if "marker" in key]
    assert not (calve.warehouse / "_calve").exists()


def test_shells_insert_into_one_table_at_once(calve, iceberg):
    sql(calve, "CREATE TABLE db.t (id INT)")

    shells = [calve.start("sql", "-e", f"INSERT INTO db.t VALUES ({n});" * 3) for n in range(4)]
    for shell in shells:
        shell.wait()

    assert sorted(row["id"] for row in iceberg.rows("db.t")) == sorted([*range(4)] * 3)


def test_a_named_streaming_insert_carries_on(calve, iceberg):
    calve.write_jsonl("events.jsonl", [{"id": 1}])
    script = EVENTS + "CREATE TABLE db.t (id INT); INSERT INTO db.t SELECT * FROM events"

    for _ in range(2):
        sql(calve, script, "--name", "load", "-D", "execution.runtime-mode=streaming")

    assert iceberg.rows("db.t") == [{"id": 1}]


def test_the_clock_stands_still_in_a_bounded_query_and_runs_in_an_endless_one(calve):
    query = ENDLESS + "SELECT CURRENT_TIMESTAMP AS now FROM g"

    bounded = sql(calve, query + " /*+ OPTIONS('number-of-rows' = '2500') */", "--output", "jsonl")
    assert bounded.rows == bounded.rows[:1] * 2500

    endless = calve.start("sql", "--output", "jsonl", "-e", query)
    endless.wait_until(lambda: len(set(endless.stdout.split("\n")[:-1])) > 1, "a later time")
    endless.stop()


def test_a_signal_ends_an_endless_query_and_skips_the_rest(calve):
    shell = calve.start("sql", "--output", "jsonl", "-e", ENDLESS + "SELECT n FROM g; SELECT 0")
    wait_until(lambda: shell.stdout, "rows")

    shell.signal(signal.SIGINT)
    result = shell.wait(code=1)

    assert all(row["n"] > 0 for row in result.rows)
    assert "stopped before the statement" in result.stderr


def test_explain_shows_an_endless_query_as_it_would_run(calve):
    assert "PROCTIME()" in sql(calve, ENDLESS + "EXPLAIN SELECT NOW() FROM g").stdout


def test_a_refusal_points_at_its_statement(calve):
    result = sql(calve, ENDLESS + "\nSELECT * FROM g ORDER BY n", code=1)

    assert "sorted only by rising time" in result.stderr
    assert "-e:2:26" in result.stderr

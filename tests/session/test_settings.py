"""SET keys are obeyed, accepted with a note, or refused."""

import re

import pytest

from tests.harness.locations import ROOT
from tests.session.scripts import file_table, ids, watched_table, write_ids

INSTANT = "SELECT CAST(TO_TIMESTAMP_LTZ(0, 3) AS STRING) AS t;"
COPY = (
    file_table("src", "in.jsonl")
    + "CREATE TABLE db.t (id BIGINT); INSERT INTO db.t SELECT * FROM src;"
)


def test_a_setting_holds_until_it_is_reset(calve):
    rows = calve.query(f"SET table.local-time-zone=Asia/Shanghai; {INSTANT} RESET; {INSTANT}")
    assert rows == [{"t": "1970-01-01 08:00:00.000"}, {"t": "1970-01-01 00:00:00.000"}]


def test_the_script_wins_over_the_command_line_and_that_over_init_files(calve):
    calve.write("init.sql", "SET 'table.local-time-zone' = '+01:00';")
    script = f"{INSTANT} SET 'table.local-time-zone' = '+03:00'; {INSTANT}"
    with_init = calve.query(script, "-i", "init.sql")
    with_both = calve.query(script, "-D", "table.local-time-zone=+02:00", "-i", "init.sql")
    assert [row["t"][11:13] for row in with_init + with_both] == ["01", "03", "02", "03"]


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("execution.checkpointing.intervall", "1s", "'execution.checkpointing.interval'?"),
        ("pipeline.nam", "x", "Did you mean 'pipeline.name'?"),
        ("dead-letter-tabel-name", "x", "Did you mean 'dead-letter.table'?"),
        ("restart-strategy.fixed-delay.atempts", "1", "fixed-delay.attempts'?"),
        ("execution.checkpointing.interval", "soon", "must be a duration"),
        ("execution.runtime-mode", "fast", "'streaming', 'batch' or 'automatic'"),
        ("table.local-time-zone", "Mars/Olympus", "Mars/Olympus"),
        ("execution.savepoint.path", "hdfs:///savepoint-1", "Flink"),
        ("table.exec.legacy-cast-behaviour", "enabled", "can only be 'DISABLED'"),
        ("state.checkpoints.dir", "hdfs:///checkpoints", "hdfs:// storage is not supported"),
        ("dead-letter.table", "a.b.c.d", "not the name of a table"),
    ],
)
def test_a_wrong_setting_is_refused_at_its_place(calve, key, value, words):
    result = calve.run_sql(f"SELECT 1;\nSET '{key}' = '{value}';", code=1)
    assert words in result.stderr
    assert "job.sql:2:" in result.stderr
    assert result.stdout == ""
    assert words in calve.run_sql("SELECT 1;", "-D", f"{key}={value}", code=2).stderr


def test_tuning_keys_get_one_note_each(calve):
    keys = [
        "state.backend",
        "state.backend.incremental",
        "execution.checkpointing.mode",
        "execution.checkpointing.min-pause",
        "table.exec.mini-batch.enabled",
        "taskmanager.numberOfTaskSlots",
        "pipeline.jars",
    ]
    result = calve.run_sql("".join(f"SET '{key}' = '1';" for key in keys))
    assert re.findall(r"note: '(.*)' has no effect", result.stderr) == keys


def test_too_many_keys_are_refused(calve):
    script = "".join(f"SET 'metrics.key{number}' = '1';\n" for number in range(5000))
    assert "at most 2000 keys" in calve.run_sql(script, code=1).stderr


def test_every_documented_default_is_a_valid_value(calve):
    page = (ROOT / "docs/settings.md").read_text()
    defaults = re.findall(r"^\| `([a-z]+\.[\w.-]+)` \| `([^`]+)` \|", page, re.MULTILINE)
    assert len(defaults) >= 6
    result = calve.run_sql("".join(f"SET '{key}' = '{value}';" for key, value in defaults))
    assert result.stderr == ""


def test_a_bare_set_lists_settings_and_hides_secrets(calve):
    rows = calve.query(
        "SET 'pipeline.name' = 'n'; SET 'metrics.reporter.x.password' = 'hunter2'; SET;"
    )
    assert rows == [
        {"key": "pipeline.name", "value": "n"},
        {"key": "metrics.reporter.x.password", "value": "******"},
    ]


def test_a_job_is_its_name(calve, iceberg):
    write_ids(calve, "in.jsonl", 1)
    calve.run_sql(COPY)
    calve.run_sql("SET 'pipeline.name' = 'other';" + COPY, "--name", "job.sql")
    assert ids(iceberg, "db.t") == [1]
    calve.run_sql("SET 'pipeline.name' = 'other';" + COPY)
    assert ids(iceberg, "db.t") == [1, 1]


@pytest.mark.parametrize("name", ["../../outside", "..", "a/b", "x" * 400, "作业 1"])
def test_any_job_name_stays_inside_the_checkpoint_folder(calve, iceberg, name):
    write_ids(calve, "in.jsonl", 1)
    calve.run_sql(COPY, "--name", name, "-D", "execution.checkpointing.dir=a/b/checkpoints")
    assert ids(iceberg, "db.t") == [1]
    assert [path.name for path in (calve.folder / "a").iterdir()] == ["b"]
    assert [path.is_dir() for path in (calve.folder / "a/b/checkpoints").iterdir()] == [True]
    assert not (calve.warehouse / "_calve").exists()


def test_enforcers_reach_the_insert(calve, iceberg):
    script = """
        CREATE TABLE db.t (id BIGINT NOT NULL);
        INSERT INTO db.t VALUES (1), (CAST(NULL AS BIGINT));
    """
    assert "id" in calve.run_sql(script, code=1).stderr
    result = calve.run_sql(script, "-D", "table.exec.sink.not-null-enforcer=DROP")
    assert "skipped   1 record" in result.stderr
    assert ids(iceberg, "db.t") == [1]


def test_a_row_dropped_for_its_null_is_kept_in_the_dead_letter_table(calve, iceberg):
    write_ids(calve, "in.jsonl", 1, None, 3)
    script = f"""
        SET 'table.exec.sink.not-null-enforcer' = 'DROP';
        SET 'dead-letter.table' = 'db.rejected';
        {file_table("source", "in.jsonl")}
        CREATE TABLE db.t (id BIGINT NOT NULL);
        INSERT INTO db.t SELECT id + 1 FROM source;
    """
    calve.run_sql(script)
    assert ids(iceberg, "db.t") == [2, 4]
    assert [(row["kind"], row["place"]) for row in iceberg.rows("db.rejected")] == [
        ("skipped", "in.jsonl line 2")
    ]


def test_declared_lengths_hold_for_an_iceberg_table(calve_with_faults, iceberg):
    script = """
        CREATE TABLE db.t (code CHAR(3), tags ARRAY<VARCHAR(2)>) PARTITIONED BY (code);
        INSERT INTO db.t VALUES ('a', ARRAY['long']);
    """
    key = "table.exec.sink.type-length-enforcer"
    calve_with_faults.run_sql(script, "-D", f"{key}=TRIM_PAD")
    calve_with_faults.run_sql(script)
    assert "code" in calve_with_faults.run_sql(script, "-D", f"{key}=ERROR", code=1).stderr
    rows = sorted((row["code"], row["tags"]) for row in iceberg.rows("db.t"))
    assert rows == [("a", ["long"]), ("a  ", ["lo"])]


RESTARTS = """
    SET 'restart-strategy.type' = 'fixed-delay';
    SET 'restart-strategy.fixed-delay.attempts' = '2';
    SET 'restart-strategy.fixed-delay.delay' = '10 ms';
"""


def test_a_failed_job_restarts_and_lands_each_row_once(calve_with_faults, iceberg):
    write_ids(calve_with_faults, "in.jsonl", 1, 2, 3)
    result = calve_with_faults.run_sql(RESTARTS + COPY, fault="checkpoint.published:1:error")
    assert result.stderr.count("restarts in") == 1
    assert ids(iceberg, "db.t") == [1, 2, 3]


def test_restarts_end_with_the_last_error(calve):
    calve.write("in.jsonl", "not json\n")
    result = calve.run_sql(RESTARTS + COPY, code=1)
    assert result.stderr.count("restarts in") == 2
    assert "in.jsonl line 1" in result.stderr


def test_standard_input_is_never_restarted(calve):
    script = RESTARTS + COPY.replace("in.jsonl", "-")
    result = calve.run_sql(script, input='{"id": 1}\nnot json\n', code=1)
    assert "restarts" not in result.stderr


def test_an_endless_source_is_refused_in_batch_mode(calve):
    script = watched_table("src", "in") + "SELECT * FROM src;"
    result = calve.run_sql(script, "-D", "execution.runtime-mode=batch", code=1)
    assert "never ends" in result.stderr

"""The filesystem sink, read back by DuckDB and by calve."""

import csv
import json
import shutil

import pytest

COLUMNS = "id INT, note STRING, ts TIMESTAMP(3), dt STRING"
NOTES = ["plain", 'a,"b"', "two\nlines", " =1+1", "新"]
DAYS = ["2024-05-01", "a/b=c %", None, "__DEFAULT_PARTITION__", ""]


def script(form="json", path="out", options="", partitioning="PARTITIONED BY (dt)"):
    return f"""
        CREATE TABLE src ({COLUMNS}, WATERMARK FOR ts AS ts)
        WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json');
        CREATE TABLE dst ({COLUMNS}) {partitioning}
        WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = '{form}' {options});
    """


INSERT = "INSERT INTO dst SELECT * FROM src;"


def records(first, count, days=DAYS):
    return [
        {"id": i, "note": NOTES[i % 5], "ts": "2024-05-01 08:00:00.500", "dt": days[i % len(days)]}
        for i in range(first, first + count)
    ]


def visible(calve):
    return sorted((calve.folder / "out").glob("[!_]*/part-*"))


def ids(calve):
    lines = [line for path in visible(calve) for line in path.read_text().splitlines()]
    return sorted(json.loads(line)["id"] for line in lines)


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


@pytest.mark.parametrize("form", ["json", "csv", "parquet"])
def test_rows_come_back_as_they_went_and_land_once(calve, duckdb, form):
    for first in (0, 20):
        calve.write_jsonl(f"in/{first}", records(first, 20))
        calve.run_sql(script(form) + INSERT)
    assert by_id(calve.query(script(form) + "SELECT * FROM dst")) == records(0, 40)

    columns = "{'id': 'INT', 'note': 'TEXT', 'ts': 'TIMESTAMP'}"
    options = f", auto_detect = false, header = false, columns = {columns}" if form == "csv" else ""
    files = f"{calve.folder}/out/*/part-*"
    found = duckdb.connection.sql(
        f"SELECT id, note FROM read_{form}('{files}'{options}) ORDER BY id"
    ).fetchall()
    assert found == [(row["id"], row["note"]) for row in records(0, 40)]


def test_files_roll_by_size(calve):
    calve.write_jsonl("in/a", records(0, 30_000, ["x"]))
    calve.run_sql(script(options=", 'sink.rolling-policy.file-size' = '100 kb'") + INSERT)
    assert len(visible(calve)) > 4
    assert ids(calve) == list(range(30_000))


def test_format_options_for_writing(calve):
    calve.write_jsonl("in/a", [{"id": 1, "ts": "2024-05-01 08:00:00"}, {"id": 2, "note": "=1;2"}])
    options = """, 'json.timestamp-format.standard' = 'ISO-8601', 'partition.default-name' = 'none',
        'json.encode.ignore-null-fields' = 'true'"""
    calve.run_sql(script(options=options) + INSERT)
    (path,) = visible(calve)
    assert path.parent.name == "dt=none"
    assert path.read_text().splitlines()[0] == '{"id":1,"ts":"2024-05-01T08:00:00.000"}'
    assert {row["dt"] for row in calve.query(script(options=options) + "SELECT dt FROM dst")} == {
        None
    }

    shutil.rmtree(calve.folder / "out")
    options = (
        ", 'csv.field-delimiter' = ';', 'csv.null-literal' = 'n/a', 'csv.escape-formulas' = 'true'"
    )
    calve.run_sql(script("csv", options=options) + INSERT)
    with visible(calve)[0].open() as file:
        assert list(csv.reader(file, delimiter=";"))[1] == ["2", "'=1;2", "n/a"]


def test_text_that_no_quote_can_protect_is_an_error(calve):
    calve.write_jsonl("in/a", records(0, 5))
    sql = script("csv", options=", 'csv.disable-quote-character' = 'true'") + INSERT
    assert "holds the delimiter or a line break" in calve.run_sql(sql, code=1).stderr
    assert not [path for path in (calve.folder / "out").rglob("*") if path.is_file()]


def test_a_partition_gets_its_success_file_when_the_watermark_has_passed(calve):
    sql = script(
        options=""", 'sink.partition-commit.policy.kind' = 'success-file',
        'sink.partition-commit.trigger' = 'partition-time', 'sink.partition-commit.delay' = '1 h',
        'partition.time-extractor.timestamp-pattern' = '2024-05-01 $dt:00:00'"""
    )

    def complete_after(time, closes="false"):
        calve.write_jsonl(f"in/{time}", [{"id": 1, "ts": f"2024-05-01 {time}:00", "dt": time[:2]}])
        calve.run_sql(sql + INSERT, "-D", f"execution.close-windows-at-end={closes}")
        return sorted(path.parent.name for path in calve.folder.glob("out/*/_SUCCESS"))

    assert complete_after("08:10") == []
    assert complete_after("09:00") == []
    assert complete_after("09:01") == ["dt=08"]
    assert complete_after("10:00", closes="true") == ["dt=08", "dt=09", "dt=10"]


@pytest.mark.parametrize("action", ["crash", "error"])
@pytest.mark.parametrize(
    "fault",
    [
        "part_file.finished:2",
        "checkpoint.published:1",
        "part_file.recorded:1",
        "part_file.moved:2",
    ],
)
def test_a_fault_loses_and_repeats_nothing(calve_with_faults, fault, action):
    calve = calve_with_faults
    calve.write_jsonl("in/a", records(0, 20))
    assert calve.run_sql(script() + INSERT, fault=f"{fault}:{action}", code=None).code != 0
    if action == "error":
        shutil.rmtree(calve.warehouse, ignore_errors=True)
    calve.write_jsonl("in/b", records(20, 20))
    calve.run_sql(script() + INSERT)
    assert ids(calve) == list(range(40))


def test_a_second_copy_of_the_job_commits_nothing(calve_with_faults):
    calve = calve_with_faults
    calve.write_jsonl("in/a", records(0, 20))
    slow = calve.start_sql(script() + INSERT, fault="epoch.prepared:1:pause")
    slow.wait_until_paused()
    calve.run_sql(script() + INSERT, "--warehouse", "other")
    slow.resume()
    assert "another copy of the job" in slow.wait(code=1).stderr
    assert ids(calve) == list(range(20))


OVERWRITE = "INSERT OVERWRITE dst SELECT * FROM src;"


@pytest.mark.parametrize("place", ["local", "s3"])
def test_an_overwrite_replaces_the_partitions_that_it_writes_or_names(calve, request, place):
    s3 = request.getfixturevalue("s3") if place == "s3" else None
    sql, env = (script(path=s3.new_folder()), s3.environment()) if s3 else (script(), {})

    def after(statement):
        calve.run_sql(sql + statement, env=env)
        return sorted(row["id"] for row in calve.query(sql + "SELECT id FROM dst", env=env))

    calve.write_jsonl("in/a", records(0, 5))
    assert after(OVERWRITE) == after(OVERWRITE) == [0, 1, 2, 3, 4]
    own = "INSERT OVERWRITE dst SELECT id + 10, note, ts, dt FROM dst WHERE id IN (1, 2)"
    assert after(own) == [0, 3, 4, 11, 12]
    named = "INSERT OVERWRITE dst PARTITION (dt = '{}') SELECT id, note, ts FROM src WHERE id < 0"
    assert after(named.format(DAYS[1])) == [0, 3, 4, 12]
    assert after("INSERT OVERWRITE dst SELECT * FROM src WHERE id < 0") == [0, 3, 4, 12]


def test_an_overwrite_knows_a_partition_as_other_writers_spell_it(calve):
    calve.write_jsonl("out/dt=新:1/part-0", records(0, 1))
    calve.write_jsonl("out/dt=__HIVE_DEFAULT_PARTITION__/old.json", records(1, 1))
    calve.write_jsonl("in/a", records(2, 2, ["新:1", None]))
    calve.run_sql(script() + OVERWRITE)
    assert by_id(calve.query(script() + "SELECT * FROM dst")) == records(2, 2, ["新:1", None])


def test_an_overwrite_removes_only_what_it_should(calve):
    sql = script(partitioning="")
    calve.write_jsonl("in/a", records(0, 1))
    calve.write_jsonl("out/old.jsonl", records(1, 1))
    calve.write("out/thesis.txt", "mine")
    assert "thesis.txt" in calve.run_sql(sql + OVERWRITE, code=1).stderr
    out = calve.folder / "out"
    assert {path.name for path in out.rglob("*") if path.is_file()} == {"old.jsonl", "thesis.txt"}

    (out / "thesis.txt").unlink()
    calve.run_sql(sql + "INSERT OVERWRITE dst SELECT * FROM src WHERE id < 0")
    assert calve.query(sql + "SELECT id FROM dst") == []
    calve.write_jsonl("out/old.jsonl", records(10, 1))
    calve.run_sql(sql + INSERT)
    assert by_id(calve.query(sql + "SELECT id FROM dst")) == [{"id": 0}, {"id": 10}]


@pytest.mark.parametrize(
    "fault",
    ["epoch.prepared:1", "checkpoint.published:1", "part_file.moved:2", "part_file.replacing:1"],
)
def test_an_interrupted_overwrite_happens_once(calve_with_faults, fault):
    calve = calve_with_faults
    calve.write_jsonl("in/a", records(0, 10))
    calve.run_sql(script() + INSERT)
    sql = script() + "INSERT OVERWRITE dst SELECT id + 10, note, ts, dt FROM dst"
    assert calve.run_sql(sql, fault=f"{fault}:crash", code=None).code != 0
    calve.run_sql(sql)
    assert ids(calve) == list(range(10, 20))


def test_an_interrupted_script_does_not_repeat_a_batch_into_a_folder(calve):
    calve.write_jsonl("in/a", records(0, 5))
    batch = "SET 'execution.runtime-mode' = 'batch';" + INSERT + "SELECT 1 / {} FROM src"
    calve.run_sql(script() + batch.format("id"), code=1)
    calve.run_sql(script() + batch.format("id"), code=1)
    assert ids(calve) == list(range(5))
    calve.run_sql(script(path="other") + batch.format(1))
    assert len(calve.query(script(path="other") + "SELECT id FROM dst")) == 5


def test_formulas_are_guarded_in_every_kind_of_cell(calve):
    calve.run_sql("""CREATE TABLE dst (a ARRAY<STRING>, b BYTES, n INT) WITH ('path' = 'out',
        'connector' = 'filesystem', 'format' = 'csv', 'csv.escape-formulas' = 'true');
        INSERT INTO dst SELECT ARRAY['=1', 'x'], x'F80000', -1""")
    assert [path.read_text() for path in calve.folder.glob("out/part-*")] == ["'=1;x,'+AAA,-1\n"]


def test_objects_on_s3(calve, s3):
    folder = s3.new_folder()
    sql = script("csv", folder, ", 'sink.partition-commit.policy.kind' = 'success-file'")
    for first in (0, 20):
        calve.write_jsonl(f"in/{first}", records(first, 20))
        calve.run_sql(sql + INSERT, env=s3.environment())
    assert by_id(calve.query(sql + "SELECT * FROM dst", env=s3.environment())) == records(0, 40)
    assert sum(url.endswith("/_SUCCESS") for url in s3.urls(folder)) == len(DAYS)
    assert not [url for url in s3.urls(folder) if "_staging" in url]


@pytest.mark.parametrize(
    "sql, words",
    [
        (script("debezium-json") + INSERT, "can only be read"),
        (script(partitioning="PARTITIONED BY (day(ts))") + INSERT, "only an Iceberg table"),
        (script(options=", 'sink.partition-commit.policy.kind' = 'metastore'") + INSERT, "only be"),
        (
            script()
            + "INSERT INTO dst SELECT MAX(id), note, ts, dt FROM src GROUP BY note, ts, dt",
            "only takes inserts",
        ),
        (
            script() + "INSERT OVERWRITE dst PARTITION (id = 1) SELECT note, ts, dt FROM src",
            "not partitioned by",
        ),
        (script() + f"EXECUTE STATEMENT SET BEGIN {OVERWRITE} {INSERT} END", "together"),
        (
            "CREATE TABLE p (n INT) WITH ('connector' = 'print'); INSERT OVERWRITE p SELECT 1",
            "can be overwritten",
        ),
    ],
    ids=["format", "transform", "policy", "updates", "column", "mixed", "print"],
)
def test_refusals(calve, sql, words):
    calve.write_jsonl("in/a", records(0, 1))
    assert words in calve.run_sql(sql, code=1).stderr
    assert not (calve.folder / "out").exists()

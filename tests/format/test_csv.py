"""The csv format, on files as programs and people save them."""

import csv
import gzip
import io
import random

import pytest

COLUMNS = "id INT, name STRING, seen DATE"
ROWS = [(1, "Ada, L.", "2024-05-01"), (2, 'two\n"lines"', "2024-05-02")]
BODY = '1,"Ada, L.",2024-05-01\n2,"two\n""lines""",2024-05-02\n'


def table(columns=COLUMNS, path="in.csv", clause="", **options):
    extra = "".join(f", 'csv.{key.replace('_', '-')}' = '{v}'" for key, v in options.items())
    return f"""CREATE TABLE t ({columns}) {clause}
        WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv'{extra});"""


def read(calve, text, *arguments, **options):
    calve.write("in.csv", text)
    return [
        tuple(r.values()) for r in calve.query(table(**options) + "SELECT * FROM t", *arguments)
    ]


def refusal(calve, text, **options):
    calve.write("in.csv", text)
    return calve.run_sql(table(**options) + "SELECT * FROM t", code=1).stderr


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "\ufeff" + BODY,
        "\n" + BODY.replace("-01\n", "-01\r\n\r\n").rstrip(),
        "id,name,seen\n" + BODY + ",,\n",
        '\ufeff"ID", Name ,SEEN\n' + BODY,
        'Export "May,,\n\nid,name,seen\n' + BODY,
        "id,name,day\n" + BODY,
        'id;name;seen\n1;Ada, L.;2024/05/01\n2;"two\n""lines""";2024-05-02\n',
        '1\t"Ada, L."\t2024-05-01\n2\t"two\n""lines"""\t2024-05-02\n',
        'seen,more,id,name\n2024-05-01,x,1,"Ada, L."\n2024-05-02,y,2,"two\n""lines"""\n',
        'id, name, seen\n1, "Ada, L.", 2024-05-01\n2, "two\n""lines""", 2024-05-02\n',
        BODY.replace("-01\n", "-01,\n").replace("-02\n", "-02,\n"),
        gzip.compress(("id,name,seen\n" + BODY).encode(), mtime=0),
    ],
    ids=range(13),
)
def test_each_way_of_saving_gives_the_same_rows(calve, text):
    assert read(calve, text) == ROWS


@pytest.mark.parametrize(
    "text, options, rows",
    [
        ("1|a,b|\n", {"field_delimiter": "|"}, [(1, "a,b", None)]),
        ("1\ta\t\n", {"field_delimiter": "\\t"}, [(1, "a", None)]),
        ("1\x01a\x01\n", {"field_delimiter": "\\u0001"}, [(1, "a", None)]),
        ("1§a¢§\n", {"field_delimiter": "§"}, [(1, "a¢", None)]),
        ('1,~a,"b~,\n', {"quote_character": "~"}, [(1, 'a,"b', None)]),
        ('1,"a,\n', {"disable_quote_character": "true"}, [(1, '"a', None)]),
        (
            '1,a\\,b\\\nc,\n2,"\\"\\t",\n',
            {"escape_character": "\\"},
            [(1, "a,b\nc", None), (2, '"\t', None)],
        ),
        ('# a "note\n1,#a,\n', {"allow_comments": "true"}, [(1, "#a", None)]),
        ('-,-,-\n1,"-",-\n', {"null_literal": "-"}, [(None, None, None), (1, "-", None)]),
        ("a,b,c\n1, a ,\n", {"ignore_first_line": "true", "trim_spaces": "true"}, [(1, "a", None)]),
        (",,\n", {}, [(None, "", None)]),
    ],
)
def test_options(calve, text, options, rows):
    assert read(calve, text, **options) == rows


def test_arrays_rows_and_bytes(calve):
    columns = "a ARRAY<INT>, r ROW<x STRING, y DOUBLE>, b BYTES, at_ TIMESTAMP_LTZ(3)"
    text = '1;;3,a;2.5,AAE=,2024-05-01 10:00:00+02:00\n"",,,\n'
    assert read(calve, text, columns=columns) == [
        ([1, None, 3], {"x": "a", "y": 2.5}, "AAE=", "2024-05-01 08:00:00.000Z"),
        ([], None, None, None),
    ]


@pytest.mark.parametrize(
    "text, words",
    [
        (BODY + "7.9,x,\n", 'line 4: column "id": "7.9" would lose digits as INT'),
        (BODY + "3,x,01/05/2024\n", "the day or the month may come first"),
        (BODY + "3,x\n", "it has 2 fields where the table has 3"),
        (BODY + "3,x,,y\n", "it has 4 fields where the table has 3"),
        ("1:x:\n", "is 'csv.field-delimiter' right?"),
        (BODY + '3,"x,\n', "line 4: a quote is never closed"),
        (BODY + '3,"x"y,\n', "text follows a closing quote"),
        ("id,name,seen,more\r1,a,,\r", "carriage return alone"),
        (b"1,\xe9,\n", "not valid UTF-8"),
        ("nr,who,day\n" + BODY, "if this is a header, set 'csv.ignore-first-line'"),
        ("name,id,day\nx,1,\n", 'the header has no column "seen"'),
    ],
    ids=range(11),
)
def test_a_bad_record_stops_the_job_with_its_cause(calve, text, words):
    assert words in refusal(calve, text)


def test_ignored_errors_leave_nulls_but_no_row_for_a_header(calve):
    text = "nr,who,day\nx,a,2024-05-01\n2,b\n3,c,,d\n"
    assert read(calve, text, ignore_parse_errors="true") == [
        (None, "a", "2024-05-01"),
        (2, "b", None),
    ]


def test_a_null_in_a_required_column_is_rejected(calve):
    assert '"id" is NOT NULL' in refusal(calve, ",a\n", columns="id INT NOT NULL, name STRING")


@pytest.mark.parametrize(
    "options, words",
    [
        ({"field_delimiter": ",,"}, "must be one character"),
        ({"field_delimiter": '"'}, "must be one character"),
        ({"quote_character": "ab"}, "must be one ASCII character"),
        ({"columns": "m MAP<STRING, INT>"}, "cannot hold MAP"),
    ],
)
def test_wrong_options_are_refused(calve, options, words):
    assert words in refusal(calve, BODY, **options)


def test_records_lack_the_columns_that_their_folders_give(calve):
    calve.write("in/dt=a/part", "1,x\n")
    calve.write("in/dt=b/part", "name,id\ny,2\n")
    sql = table("id INT, dt STRING, name STRING", "in", "PARTITIONED BY (dt)") + "SELECT * FROM t"
    assert sorted(tuple(row.values()) for row in calve.query(sql)) == [(1, "a", "x"), (2, "b", "y")]


def random_csv(count):
    chance = random.Random(6)
    pieces = ["a", "ü", ",", '"', "\n", "\r\n", " ", "word" * 20]
    rows = [(i, "".join(chance.choices(pieces, k=chance.randrange(9)))) for i in range(count)]
    text = io.StringIO(newline="")
    csv.writer(text).writerows([("id", "name"), *rows])
    return rows, text.getvalue().encode()


@pytest.mark.parametrize("way", ["file", "gzip", "pipe"])
def test_records_of_several_lines_across_chunks(calve, way):
    rows, text = random_csv(40_000)
    calve.write("in.csv", gzip.compress(text, 1) if way == "gzip" else text)
    sql = table("id INT, name STRING", "-" if way == "pipe" else "in.csv") + "SELECT * FROM t"
    found = calve.query(sql, "--parallelism", 3, input=text if way == "pipe" else None)
    assert [tuple(row.values()) for row in found] == rows


def test_a_watched_record_waits_for_its_closing_quote(calve, iceberg):
    calve.write("in.csv", 'name;id\nfirst;1\n"second\n')
    sql = table("id INT, name STRING").replace(
        "'csv')", "'csv', 'source.monitor-interval' = '20ms')"
    )
    sql += """SET 'execution.checkpointing.interval' = '50 ms';
        CREATE TABLE db.t (id INT, name STRING); INSERT INTO db.t SELECT * FROM t;"""
    job = calve.start_sql(sql)
    job.wait_until(lambda: iceberg.committed_rows("db.t") == 1)
    job.stop()
    with (calve.folder / "in.csv").open("a") as file:
        file.write('line";2\n')
    job = calve.start_sql(sql)
    job.wait_until(lambda: iceberg.committed_rows("db.t") == 2)
    job.stop()
    assert sorted(row["name"] for row in iceberg.rows("db.t")) == ["first", "second\nline"]


@pytest.mark.parametrize("head", ["id,name\n", "\ufeffOur users\r\n\r\nid,name\r\n"])
@pytest.mark.parametrize("watched", [False, True])
def test_a_file_is_known_by_the_record_below_its_header(calve, iceberg, head, watched):
    sql = table("id INT, name STRING", "in")
    sql = sql.replace("'csv')", "'csv', 'source.monitor-interval' = '20ms')") if watched else sql
    sql += """SET 'execution.checkpointing.interval' = '50 ms';
        CREATE TABLE db.t (id INT, name STRING); INSERT INTO db.t SELECT * FROM t;"""
    calve.write("in/a.csv", head)
    job = calve.start_sql(sql) if watched else calve.run_sql(sql)

    def deliver(name, body, rows):
        calve.write(f"in/{name}", head + body)
        if watched:
            job.wait_until(lambda: iceberg.committed_rows("db.t") >= rows)
        else:
            calve.run_sql(sql)

    deliver("a.csv", "1,a\n2,b\n", 2)
    deliver("a.csv", "3,c\n4,d\n5,e\n", 5)
    deliver("a.csv", "3,c\n4,d\n5,e\n6,f\n", 6)
    (calve.folder / "in/a.csv").rename(calve.folder / "in/b.csv")
    deliver("a.csv", "7,g\n", 7)
    if watched:
        job.stop()
    calve.write("in/b.csv", head + "3,c\n4,edited\n")
    assert "was changed inside" in calve.run_sql(sql, code=1).stderr
    assert sorted(row["id"] for row in iceberg.rows("db.t")) == list(range(1, 8))


def test_a_public_file_reads_as_python_reads_it(calve, public_data):
    path = public_data / "real" / "faa-airports.csv"
    with path.open(newline="", encoding="utf-8") as file:
        expected = list(csv.DictReader(file))
    columns = ", ".join(f"`{name}` STRING" for name in expected[0])
    assert calve.query(table(columns, path) + "SELECT * FROM t") == expected


def test_a_kafka_message_is_one_record(calve, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [b'1,"a\nb",', b"2,c,2024-05-01"])
    rows = calve.query(f"""
        CREATE TABLE t ({COLUMNS}) WITH ('connector' = 'kafka', 'topic' = '{topic}',
            'properties.bootstrap.servers' = '{kafka.address}', 'format' = 'csv',
            'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset');
        SELECT * FROM t""")
    assert sorted(tuple(row.values()) for row in rows) == [
        (1, "a\nb", None),
        (2, "c", "2024-05-01"),
    ]


def test_the_option_names_of_old_scripts(calve):
    calve.write("in.csv", "1|a\n")
    assert calve.query("""
        CREATE TABLE t (id INT, name STRING) WITH ('connector.type' = 'filesystem',
            'connector.path' = 'in.csv', 'format.type' = 'csv', 'format.field-delimiter' = '|');
        SELECT * FROM t""") == [{"id": 1, "name": "a"}]

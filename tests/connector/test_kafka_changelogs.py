"""Changelogs from a real broker: Debezium and Canal in the kafka connector, and upsert-kafka."""

import json

import pytest

from tests.connector.kafka_tables import BOUNDED, WHOLE, table
from tests.harness.changes import by_id, canal, create, delete, field, printing, update

COLUMNS = "id INT, v STRING"
KEYED = COLUMNS + ", PRIMARY KEY (id) NOT ENFORCED"
UPSERTS = {
    "connector": "upsert-kafka",
    "format": None,
    "key.format": "json",
    "value.format": "json",
}


def send(kafka, topic, *messages):
    for key, values in messages:
        kafka.produce(topic, values, key=json.dumps(key) if isinstance(key, dict) else key)


def test_a_tombstone_deletes_when_compaction_took_the_delete(calve, kafka):
    topic = kafka.create_topic()
    key_with_schema = {
        "schema": {"type": "struct", "fields": [field("id", "int32")]},
        "payload": {"id": 3},
    }
    send(
        kafka,
        topic,
        ({"id": 1}, [create(id=1, v="a"), delete(id=1), None]),
        ({"id": 2}, [None]),
        (key_with_schema, [None]),
        ({"other": 4}, [None]),
        ("not json", [None]),
    )
    source = table(kafka.address, topic, WHOLE | {"format": "debezium-json"}, KEYED)
    result = calve.run_sql(source + printing(COLUMNS, "SELECT * FROM source"))
    assert result.stdout.splitlines() == ["+I[1, a]", "-D[1, null]", "-D[2, null]", "-D[3, null]"]
    assert "skipped" not in result.stderr


def test_metadata_of_the_format_and_of_the_message(calve, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [canal("CREATE", None), canal("INSERT", [{"id": "1"}, {"id": "2"}])])
    columns = """id INT, t STRING METADATA FROM 'value.table', `offset` BIGINT METADATA,
        db STRING METADATA FROM 'value.database'"""
    options = {"format": None, "value.format": "canal-json", "value.canal-json.table.include": "t"}
    rows = calve.query(
        table(kafka.address, topic, WHOLE | options, columns) + "SELECT * FROM source;"
    )
    assert by_id(rows) == [(1, "t", 1, "shop"), (2, "t", 1, "shop")]


@pytest.mark.parametrize(
    ("name", "options"),
    [("id", {}), ("k_id", {"key.fields-prefix": "k_", "value.fields-include": "EXCEPT_KEY"})],
)
def test_upsert_kafka_lands_the_last_value_of_each_key(calve, kafka, iceberg, name, options):
    topic = kafka.create_topic(partitions=2)
    send(
        kafka,
        topic,
        ({"id": 1}, [{"id": 1, "v": "a"}, {"v": "b"}]),
        ({"id": 2}, [{"id": 2, "v": "a"}, None]),
        ({"id": 3}, [None, {"v": "c"}]),
        ({"id": 4}, [{"v": "a"}, {"v": "hidden"}]),
    )
    columns = f"v STRING NOT NULL, {name} INT, PRIMARY KEY ({name}) NOT ENFORCED"
    script = (
        table(kafka.address, topic, UPSERTS | BOUNDED | options, columns)
        + f"""CREATE VIEW shown AS SELECT {name}, UPPER(v) FROM source WHERE v <> 'hidden';
        CREATE TABLE IF NOT EXISTS db.t ({KEYED}); INSERT INTO db.t SELECT * FROM shown;
        SELECT * FROM shown;"""
    )
    assert by_id(calve.query(script)) == by_id(iceberg.rows("db.t")) == [(1, "B"), (3, "C")]
    send(kafka, topic, ({"id": 1}, [None]))
    assert by_id(calve.query(script)) == by_id(iceberg.rows("db.t")) == [(3, "C")]


def test_upsert_kafka_needs_a_key_in_each_message(calve, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [{"id": 1}])
    script = table(kafka.address, topic, UPSERTS | BOUNDED, KEYED) + "SELECT * FROM source;"
    assert "offset 0: the message has no key" in calve.run_sql(script, code=1).stderr


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        (COLUMNS, UPSERTS, "needs a PRIMARY KEY"),
        (KEYED, UPSERTS | {"key.format": None}, "'key.format'"),
        (KEYED, UPSERTS | {"key.fields": "id"}, "'key.fields'"),
        (KEYED, UPSERTS | {"value.format": "debezium-json"}, "only plain rows"),
    ],
)
def test_what_upsert_kafka_refuses(calve, columns, options, words):
    calve.write("job.sql", table("127.0.0.1:1", "t", options, columns) + "SELECT * FROM source;")
    assert words in calve.run("check", "job.sql", code=1).stderr


def test_ingest_mirrors_a_topic_and_carries_on(calve, kafka, iceberg):
    topic = kafka.create_topic(partitions=2)
    send(kafka, topic, ({"id": 1}, [create(id=1, v="a")]), ({"id": 2}, [create(id=2, v="a")]))
    command = ["ingest", f"kafka://{kafka.address}/{topic}", "--into", "db.t", "--bounded"]
    calve.run(*command, "--format", "debezium-json", "--key", "id")
    send(kafka, topic, ({"id": 1}, [delete(id=1), None]), ({"id": 2}, [update(id=2, v="b")]))
    calve.run(*command, "--format", "debezium-json")
    assert by_id(iceberg.rows("db.t")) == [(2, "b")]

"""The pipelines in examples/, run as their README says."""

import shutil

from tests.harness.locations import ROOT


def copy_example(calve, name):
    shutil.copytree(ROOT / "examples" / name, calve.folder, dirs_exist_ok=True)


def wait_for(job, iceberg, table, columns, expected):
    def rows():
        found = iceberg.rows(table) if iceberg.exists(table) else []
        return sorted(tuple(row[column] for column in columns) for row in found)

    job.wait_until(lambda: rows() == expected, f"{table} to hold {expected}")


def test_security_events(calve, iceberg):
    copy_example(calve, "security-events")
    calve.run("run", "users.sql")
    columns = ("event_id", "department", "abroad")
    wide = [
        (1, "finance", False),
        (2, "support", False),
        (3, "support", False),
        (4, "finance", True),
        (5, None, None),
        (6, "research", False),
    ]
    job = calve.start("run", "events.sql")
    wait_for(job, iceberg, "security.wide_events", columns, wide)
    job.kill()

    calve.write("users.csv", "uid,department,tier,country\n2000,sales,staff,FR\n")
    calve.run("run", "users.sql")
    calve.write("incoming/more", '{"event_id": 7, "uid": 2000, "country": "IT"}\nnot json\n')
    job = calve.start("run", "events.sql")
    wait_for(job, iceberg, "security.wide_events", columns, [*wide, (7, "sales", True)])
    job.stop()
    assert sorted(iceberg.column("security.raw_events", "event_id")) == list(range(1, 8))
    assert iceberg.column("security.rejected", "raw") == [b"not json"]


def test_article_index(calve, iceberg):
    copy_example(calve, "article-index")
    index = calve.start("run", "index.sql")
    scores = [(1, 70), (2, 85), (3, 90)]
    wait_for(index, iceberg, "news.article_index", ("article_id", "quality"), scores)
    assert "Frost and fog on the coast" in iceberg.column("news.article_index", "title")

    columns = ("topic", "articles", "best_quality")
    topics = calve.start("run", "topics.sql")
    wait_for(topics, iceberg, "news.topics", columns, [("transport", 1, 85), ("weather", 2, 90)])
    index.kill()

    moved = {"article_id": 3, "topic": "transport", "ts": "2025-03-01 08:05:00"}
    last = {"article_id": 5, "ts": "2025-03-01 08:07:00"}
    calve.write_jsonl("articles/more", [moved, last])
    calve.write_jsonl("scores/more", [last])
    index = calve.start("run", "index.sql")
    expected = [("sport", 1, 60), ("transport", 2, 90), ("weather", 1, 70)]
    wait_for(topics, iceberg, "news.topics", columns, expected)
    index.stop()
    topics.stop()

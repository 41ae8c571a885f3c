"""Streaming queries over one file, t.jsonl, which grows from run to run."""

import json
from collections import Counter

from tests.harness.streams import LEAVE_OPEN, Changes, printing


def table(columns, format="json"):
    options = f"'connector' = 'filesystem', 'path' = 't.jsonl', 'format' = '{format}'"
    if format == "debezium-json":
        options += ", 'debezium-json.whole-old-rows' = 'true'"
    return f"CREATE TABLE t ({columns}) WITH ({options});\n"


def as_multiset(rows):
    return Counter(json.dumps(row) for row in rows)


class FedJob:
    """Each query comes with its number of columns."""

    def __init__(self, calve, prelude, *queries):
        self.calve = calve
        self.changes = Changes()
        printed = [printing(f"q{i}", *query) for i, query in enumerate(queries)]
        tables, inserts = ("".join(parts) for parts in zip(*printed, strict=True))
        self.script = f"{prelude}{tables}EXECUTE STATEMENT SET BEGIN\n{inserts}END;"

    def feed(self, records, *arguments, ends=False, **options):
        with (self.calve.folder / "t.jsonl").open("a") as out:
            out.writelines(json.dumps(record) + "\n" for record in records)
        arguments += () if ends else LEAVE_OPEN
        result = self.calve.run_sql(self.script, *arguments, **options)
        self.changes.add(result.stdout)
        return result

    def rows(self, number=0):
        return sorted(self.changes.rows(f"q{number}"), key=json.dumps)

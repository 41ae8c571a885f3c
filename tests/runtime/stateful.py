"""A job with state, whose tables show any row that was lost, repeated or counted twice."""

import json
import signal
from collections import Counter

from tests.harness import pipeline

TOTALS = (
    "INSERT INTO db.totals SELECT MOD(id, 7), COUNT(*), SUM(id) FROM source GROUP BY MOD(id, 7);"
)
PAIRS = "INSERT INTO db.pairs SELECT b.id FROM source a JOIN source b ON a.id + 30 = b.id;"
EVENTS = "INSERT INTO db.events SELECT id FROM source;"
TABLES = ("db.totals", "db.pairs", "db.events", "db.rejected")
KILLED = -signal.SIGKILL


def script(*inserts, source=pipeline.FILES, interval="1 h"):
    return f"""
        SET 'execution.checkpointing.interval' = '{interval}';
        SET 'dead-letter.table' = 'db.rejected';
        SET 'state.shards' = '2';
        CREATE TABLE source (id BIGINT, divisor INT) WITH ({source}, 'format' = 'json');
        CREATE TABLE db.totals (k BIGINT, n BIGINT, total BIGINT, PRIMARY KEY (k) NOT ENFORCED);
        CREATE TABLE db.pairs (id BIGINT);
        CREATE TABLE db.events (id BIGINT);
        EXECUTE STATEMENT SET BEGIN {" ".join(inserts or (TOTALS, PAIRS, EVENTS))} END;
    """


def readable(count):
    return [number for number in range(count) if not pipeline.is_unreadable(number)]


def totals(numbers):
    groups = [[number for number in numbers if number % 7 == k] for k in range(7)]
    return [(k, len(group), sum(group)) for k, group in enumerate(groups) if group]


def pairs(numbers):
    return sorted(set(numbers) & {number + 30 for number in numbers})


class Job:
    def __init__(self, calve, iceberg):
        self.calve, self.iceberg, self.count = calve, iceberg, 0
        self.sql = script()
        self.options = {}

    def add_input(self, count=50):
        self.calve.write(
            f"in/{self.count:06}", pipeline.text(range(self.count, self.count + count))
        )
        self.count += count

    def run(self, *arguments, sql=None, fault=None):
        """Ends well, with or without rejected records."""
        result = self.calve.run_sql(
            sql or self.sql, *arguments, fault=fault, code=None, **self.options
        )
        assert result.code in (0, 3), result.stderr
        return result

    def advance(self, *arguments, **options):
        self.add_input()
        return self.run(*arguments, **options)

    def crash(self, point):
        self.add_input()
        self.calve.run_sql(self.sql, fault=f"{point}:crash", code=KILLED, **self.options)

    def refusal(self, *arguments, sql=None):
        """What a run says that fails, and that must leave every table as it was."""
        before = self.heads()
        result = self.calve.run_sql(sql or self.sql, *arguments, code=1, **self.options)
        assert self.heads() == before
        return result.stderr

    def heads(self):
        snapshots = {
            table: self.iceberg.table(table).current_snapshot()
            for table in TABLES
            if self.iceberg.exists(table)
        }
        return {table: head.snapshot_id for table, head in snapshots.items() if head}

    def checkpoints(self):
        return sorted(self.calve.warehouse.rglob("state-*/checkpoint-*.json"))

    def state_files(self):
        """Those that the newest checkpoint names."""
        newest = self.checkpoints()[-1]
        files = json.loads(newest.read_text().split("\n", 1)[1])["state"]["files"]
        return [newest.parent / "files" / entry["stored"] for entry in files.values()]

    def remove_uncommitted_files(self, table):
        live = {
            task["file_path"] for task in self.iceberg.table(table).inspect.all_files().to_pylist()
        }
        for path in (self.calve.warehouse / table.replace(".", "/")).rglob("*.parquet"):
            if not any(url.endswith(path.name) for url in live):
                path.unlink()

    def rows(self, table):
        return sorted(tuple(row.values()) for row in self.iceberg.arrow(table).to_pylist())

    def ids(self, table):
        return sorted(self.iceberg.column(table, "id"))

    def assert_targets_exact(self):
        numbers = readable(self.count)
        assert self.rows("db.totals") == totals(numbers)
        assert self.ids("db.pairs") == pairs(numbers)
        assert self.ids("db.events") == numbers

    def assert_exact(self):
        self.assert_targets_exact()
        rejected = Counter(
            json.loads(raw)["id"] for raw in self.iceberg.column("db.rejected", "raw")
        )
        assert rejected == Counter(range(self.count)) - Counter(readable(self.count))

    def assert_tidy(self):
        (checkpoint,) = self.checkpoints()
        present = set((checkpoint.parent / "files").iterdir()) - set(self.state_files())
        assert [path.name.split("-", 1)[1] for path in present] == ["committed"]

"""What the tests of lookup joins share."""

import json
import re
from collections import Counter

from tests.harness.waiting import wait_until

ON_DISK = "/*+ OPTIONS('lookup.memory-size' = '0') */"
OFTEN = "'lookup.full-cache.periodic-reload.interval' = '10 ms'"
DEBUG = {"CALVE_LOG": "debug"}


def files(name, columns, path=None, options="", format="json"):
    return (
        f"CREATE TABLE {name} ({columns}) WITH ('connector' = 'filesystem', "
        f"'path' = '{path or name}', 'format' = '{format}'{options});\n"
    )


def bag(rows):
    return Counter(tuple(row.values()) if isinstance(row, dict) else tuple(row) for row in rows)


def by_query(rows):
    """The results of several SELECTs, each of which has its number as the column `q`."""
    results = {}
    for row in rows:
        results.setdefault(row.pop("q"), []).append(tuple(row.values()))
    return results


def loads(stderr):
    return len(re.findall(r"loaded \S+ for lookups", stderr))


def changes_applied(stderr):
    return [int(n.replace(",", "")) for n in re.findall(r"with ([\d,]+) changes", stderr)]


class Asker:
    """An endless job that looks up each id that it is given, and prints the names it finds."""

    def __init__(self, calve, table, prelude="", select_hint="", arguments=(), env=None):
        self.calve, self.asked = calve, 0
        (calve.folder / "asks").mkdir()
        self.process = calve.start_sql(
            prelude
            + files(
                "asks",
                "n INT, ids ARRAY<BIGINT>, now AS PROCTIME()",
                options=", 'source.monitor-interval' = '10 ms'",
            )
            + "CREATE TABLE answers (n INT, id BIGINT, name STRING) WITH ('connector' = 'print');\n"
            f"INSERT INTO answers SELECT {select_hint} n, a.id, d.name\n"
            "FROM (SELECT n, u.id, now FROM asks CROSS JOIN UNNEST(ids) AS u (id)) a\n"
            f"LEFT JOIN {table} FOR SYSTEM_TIME AS OF a.now AS d ON a.id = d.id;",
            *arguments,
            env=DEBUG | (env or {}),
        )

    def send(self, ids):
        self.asked += 1
        record = json.dumps({"n": self.asked, "ids": [*ids, None]}) + "\n"
        self.calve.write(".ask", record).replace(self.calve.folder / f"asks/{self.asked}.json")

    def receive(self):
        last = f"+I[{self.asked}, null, null]"
        self.process.wait_until(lambda: last in self.process.stdout, "the answers")
        found = re.findall(rf"\+I\[{self.asked}, (\d+), (.*)\]", self.process.stdout)
        return Counter((int(id), name) for id, name in found if name != "null")

    def ask(self, ids):
        self.send(ids)
        return self.receive()

    def wait_for(self, ids, expected, before=None):
        """Every answer on the way is all of `before`, if that is given."""

        def has_arrived():
            answer = self.ask(ids)
            assert before is None or answer in (before, expected)
            return answer == expected

        self.process.wait_until(has_arrived, "the refresh")

    def wait_for_failure(self):
        def has_ended():
            self.send([])
            return not self.process.running

        wait_until(has_ended, "the job to fail")
        return self.process.wait(code=1).stderr

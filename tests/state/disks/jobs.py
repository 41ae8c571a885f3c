"""What the tests of disks share: a host with a ledger of its own, and two jobs."""

import json
from collections import Counter

from tests.harness.readers import PyIceberg

DIRECTORIES = "state.backend.rocksdb.localdir"
STATE, INDEX, LOOKUP = "state-0", "index-db.totals", "lookup-names"
KINDS = [STATE, INDEX, LOOKUP]
SLICES = 32
PARENTS = {STATE: "state", INDEX: "indexes", LOOKUP: "lookups"}

IDLE = """
    CREATE TABLE t (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'nothing',
      'format' = 'json', 'source.monitor-interval' = '1 s');
    CREATE TABLE sink (n BIGINT, c BIGINT) WITH ('connector' = 'blackhole');
    INSERT INTO sink SELECT n, COUNT(*) FROM t GROUP BY n;
"""

TOTALS = """
    SET 'execution.checkpointing.interval' = '50 ms';
    CREATE TABLE events (id BIGINT, turn INT, now AS PROCTIME()) WITH (
      'connector' = 'filesystem', 'path' = 'in', 'format' = 'json',
      'source.monitor-interval' = '20 ms');
    CREATE TABLE names (id BIGINT, name STRING) WITH (
      'connector' = 'filesystem', 'path' = 'names', 'format' = 'json', 'lookup.memory-size' = '0',
      'lookup.full-cache.periodic-reload.interval' = '100 ms');
    CREATE TABLE IF NOT EXISTS db.totals (
      id BIGINT, n BIGINT, named BIGINT, name STRING, turn INT, PRIMARY KEY (id) NOT ENFORCED);
    INSERT INTO db.totals
    SELECT e.id, COUNT(*), COUNT(d.name), MAX(d.name), MAX(e.turn)
    FROM events e LEFT JOIN names FOR SYSTEM_TIME AS OF e.now AS d ON e.id = d.id GROUP BY e.id;
"""


def listing(disks):
    return ",".join(str(disk.path) for disk in disks)


def name_of(id):
    return f"name {id * 2654435761 % 2**32:x}"


class Host:
    """A setting's name is short for `state.disks.NAME`, unless it has a dot."""

    def __init__(self, calve, calve_with_faults):
        self.calve, self.calve_with_faults = calve, calve_with_faults
        self.ledger = calve.folder / "ledger"
        self._job_count = 0
        (calve.folder / "nothing").mkdir()
        calve.write("idle.sql", IDLE)

    def flags(self, disks=(), settings=None):
        every = {"ledger": self.ledger} | ({DIRECTORIES: listing(disks)} if disks else {})
        return [
            word
            for key, value in (every | (settings or {})).items()
            for word in ("-D", f"{key if '.' in key else 'state.disks.' + key}={value}")
        ]

    def start_idle(self, disks, shards=1, settings=None, name=None, **options):
        """A job that has so many shards, and no input."""
        self._job_count += 1
        calve = self.calve_with_faults if "fault" in options else self.calve
        flags = self.flags(disks, {"state.shards": shards} | (settings or {}))
        name = name or f"job-{self._job_count}"
        options["env"] = {"CALVE_LOG": "debug"}
        return calve.start("run", "idle.sql", "--name", name, *flags, **options)

    def place(self, disks, shards=1, settings=None, **options):
        """Starts an idle job, and waits until its shards have their places."""
        return wait_for_places(self.start_idle(disks, shards, settings, **options), shards)

    def start_order(self, *words, settings=None):
        return self.calve.start("disks", *words, *self.flags(settings=settings))

    def order(self, *words, code=0, settings=None):
        return self.start_order(*words, settings=settings).wait(code)

    def report(self, disks=(), settings=None):
        rows = self.calve.run("disks", "--output", "jsonl", *self.flags(disks, settings)).rows
        return {row["disk"]: row for row in rows}

    def counts(self, disks, settings=None):
        report = self.report(disks, settings)
        return [len(report[disk.name]["shards"]) for disk in disks]

    def places(self, job, settings=None):
        """The name of each shard's disk."""
        return {
            shard["shard"]: name
            for name, row in self.report(settings=settings).items()
            for shard in row["shards"]
            if shard["pid"] == job.popen.pid
        }


def wait_for_log(job, text, count=1):
    job.wait_until(lambda: job.stderr.count(text) >= count, f'"{text}"')
    return job


def wait_for_places(job, shards):
    return wait_for_log(job, " goes to ", shards)


class Totals:
    """A job with a shard of each kind. A key that its state loses gets a wrong count, one that its
    lookup table loses gets no name, and one that its index loses gets two rows."""

    def __init__(self, host, disks, keys=2000, settings=None):
        self.host, self.disks, self.keys = host, disks, keys
        # Upkeep would rewrite files, and so bring their keys into the index's cache.
        self.settings = {"state.shards": 1, "state.cache-size": "64 kb", "upkeep.enabled": False}
        self.settings |= settings or {}
        self.counts, self.turns, self.turn = Counter(), {}, 0
        self.reader = PyIceberg(host.calve.warehouse)
        self.job, self._slice = None, 0
        (host.calve.folder / "in").mkdir()
        self.write_names("first", range(keys))

    def _publish(self, name, records):
        calve = self.host.calve
        calve.write_jsonl(".new", records).replace(calve.folder / name)

    def write_names(self, file_name, ids):
        (self.host.calve.folder / "names").mkdir(exist_ok=True)
        self._publish(f"names/{file_name}", ({"id": id, "name": name_of(id)} for id in ids))

    def start(self, checked=False, fault=None):
        """`checked` takes the build with sanitizers."""
        calve = self.host.calve_with_faults if checked or fault else self.host.calve
        flags = self.host.flags(self.disks, self.settings)
        self.job = calve.start_sql(TOTALS, *flags, fault=fault)
        return self.job

    def send(self, ids=None):
        ids = ids or range(self.keys)
        self.turn += 1
        self.counts.update(ids)
        self.turns |= dict.fromkeys(ids, self.turn)
        self._publish(f"in/{self.turn:05}", ({"id": id, "turn": self.turn} for id in ids))

    def check(self):
        """Waits for all that was sent, and compares the table with it."""
        wanted, rows = set(self.turns.items()), []

        def has_arrived():
            if self.reader.exists("db.totals"):
                rows[:] = self.reader.rows("db.totals")
            return wanted <= {(row["id"], row["turn"]) for row in rows}

        self.job.wait_until(has_arrived, "the rows")
        found = Counter((row["id"], row["n"], row["named"], row["name"]) for row in rows)
        expected = Counter((id, n, n, name_of(id)) for id, n in self.counts.items())
        assert (found - expected).total() == 0, json.dumps(list(found - expected)[:5])
        assert found.total() == expected.total()

    def touch_every_key(self):
        self.send()
        self.check()

    def touch_cold_keys(self):
        """Some from all over the range that have not come since the seed, so no cache has them."""
        self._slice += 1
        assert self._slice < SLICES
        self.send(range(self._slice, self.keys, SLICES))
        self.check()

    def seed(self):
        """One run that leaves every key on disk in all three shards. An index learns of a commit
        at the next, and is saved when its job ends."""
        self.start()
        self.touch_every_key()
        self.touch_cold_keys()
        self.job.stop()
        return self

    def disk_of(self, shard):
        """By where its folder is. There must be just one."""
        parent = PARENTS[shard] + "/"
        (disk,) = (d for d in self.disks for name in d.folders() if name.startswith(parent))
        return disk

    def other_disk(self, shard):
        own = self.disk_of(shard)
        return next(disk for disk in self.disks if disk != own)

    def move(self, shard, disk, code=0):
        return self.host.order("move", self.job.popen.pid, shard, disk.name, code=code)

    def assert_no_strays(self):
        folders = [name for disk in self.disks for name in disk.folders()]
        assert sorted(name.split("/")[0] for name in folders) == ["indexes", "lookups", "state"]
        assert not [name for name in folders if "moving-" in name]
        assert not [path for disk in self.disks for path in disk.seen.glob("calve-state/move-*")]

"""Whole jobs whose state does not fit in memory."""

from contextlib import suppress

from tests.harness.queries import ask_within, numbers


def bytes_under(folder):
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total


def test_it_stays_within_the_budget(calve, iceberg):
    keys = 1_500_000
    sql = f"""{numbers("t", keys + keys // 10)}
        CREATE TABLE db.counts (c BIGINT, n BIGINT, PRIMARY KEY (c) NOT ENFORCED);
        INSERT INTO db.counts SELECT c, COUNT(*) FROM (
          SELECT COUNT(*) AS c FROM t GROUP BY MD5(CAST(MOD(n, {keys}) AS STRING))
        ) GROUP BY c;
        SELECT * FROM db.counts ORDER BY c;"""
    rows = ask_within(calve, 128, sql, "--memory", "128MiB")
    assert rows == [(1, keys - keys // 10), (2, keys // 10)]


def watching(calve, ttl):
    calve.write_jsonl("in/0", ({"n": n} for n in range(100_000)))
    return f"""
        SET 'state.backend.rocksdb.localdir' = 'one,two';
        SET 'state.shards' = '2';
        SET 'state.cache-size' = '2 mb';
        SET 'table.exec.state.ttl' = '{ttl}';
        SET 'execution.checkpointing.interval' = '200 ms';
        CREATE TABLE t (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'in',
          'format' = 'json', 'source.monitor-interval' = '100 ms');
        CREATE TABLE sink (k STRING, n BIGINT) WITH ('connector' = 'blackhole');
        INSERT INTO sink SELECT MD5(CAST(n AS STRING)), COUNT(*)
        FROM t GROUP BY MD5(CAST(n AS STRING));
    """


def test_a_ttl_frees_the_disk_of_an_idle_job(calve):
    job = calve.start_sql(watching(calve, "3 s"))
    places = [calve.folder / name for name in ("one", "two", "warehouse/_calve/jobs")]
    job.wait_until(lambda: all(bytes_under(place) > 1e6 for place in places), "state on disk")
    job.wait_until(lambda: all(bytes_under(place) < 4e5 for place in places), "free disks")
    job.stop()


def test_the_next_run_removes_what_a_killed_one_left(calve):
    sql = watching(calve, "0")
    calve.write("one/shard-of-mine/notes", "kept")
    job = calve.start_sql(sql)
    job.wait_until(lambda: list(calve.folder.glob("*/calve-state/state/*/*.sst")), "state on disk")
    job.kill()
    left = list(calve.folder.glob("*/calve-state/state/*"))

    job = calve.start_sql(sql)
    job.wait_until(lambda: not any(path.exists() for path in left), "the removal")
    job.stop()
    assert not list(calve.folder.glob("*/calve-state/state/*"))
    assert (calve.folder / "one/shard-of-mine/notes").read_text() == "kept"

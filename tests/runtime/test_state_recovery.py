"""What a job with state does on its next run: after damage, an edit, or a change to its tables."""

import shutil

import pytest

from tests.harness import pipeline
from tests.harness.streams import LEAVE_OPEN, NO_CACHE
from tests.runtime import stateful
from tests.runtime.stateful import EVENTS, PAIRS, TOTALS, script

CHANGED = "has changed in a way that its state cannot follow"
COUNTING = f"""
    CREATE TABLE source (id BIGINT) WITH ({pipeline.FILES}, 'format' = 'json');
    CREATE TABLE screen (n BIGINT) WITH ('connector' = 'print');
    INSERT INTO screen SELECT COUNT(*) FROM source;
"""


def flip(contents):
    middle = len(contents) // 2
    return contents[:middle] + bytes([contents[middle] ^ 1]) + contents[middle + 1 :]


def test_it_carries_on_at_any_parallelism_and_cache_size(job):
    job.advance("--parallelism", 1)
    job.advance("--parallelism", 5, *NO_CACHE)
    job.advance("--parallelism", 2, sql=job.sql.replace("shards' = '2'", "shards' = '16'"))
    job.assert_exact()
    job.assert_tidy()

    before = job.heads(), job.checkpoints()
    job.run()
    assert (job.heads(), job.checkpoints()) == before


def test_a_checkpoint_writes_only_what_has_changed(job):
    job.sql = script(PAIRS).replace("SET 'dead", "SET 'state.cache-size' = '64 KiB'; SET 'dead")
    job.add_input(50_000)
    job.run()
    first = set(job.state_files())
    job.advance()
    sizes = {path: path.stat().st_size for path in job.state_files()}
    assert (
        0
        < sum(size for path, size in sizes.items() if path not in first)
        < sum(sizes.values()) / 20
    )
    assert job.ids("db.pairs") == stateful.pairs(stateful.readable(job.count))


def test_state_that_gave_no_rows_is_kept_with_its_position(job):
    job.sql = script(PAIRS)
    for _ in range(4):
        job.add_input(10)
        job.run()
        max((job.calve.folder / "in").iterdir()).unlink()
    assert job.ids("db.pairs") == stateful.pairs(stateful.readable(40))


def test_damage_is_named_and_nothing_is_loaded(job):
    job.advance()
    job.add_input()
    record, file = job.checkpoints()[-1], job.state_files()[-1]
    for path, damage, words in [
        (file, flip, "its checksum does not match"),
        (file, lambda contents: contents[:-1], "was written with"),
        (file, None, "is missing"),
        (record, flip, "is damaged"),
        (record, lambda contents: contents[:-1], "is damaged"),
        (record, lambda contents: b"", "is damaged"),
        (record, lambda contents: contents.replace(b":1,", b":2,", 1), "comes from a newer calve"),
    ]:
        contents = path.read_bytes()
        path.write_bytes(damage(contents)) if damage else path.unlink()
        said = job.refusal()
        assert words in said
        assert str(path) in said
        path.write_bytes(contents)
    job.run()
    job.assert_exact()


def test_a_damaged_checkpoint_that_nothing_has_committed_is_passed_over(faulty_job):
    job = faulty_job
    job.advance()
    job.crash("checkpoint.published:1")
    newest = max(job.state_files())
    newest.write_bytes(flip(newest.read_bytes()))
    assert f'{newest.name}" is damaged; going back' in job.run().stderr
    job.assert_exact()


def test_a_job_whose_checkpoint_is_gone_or_old_refuses_to_guess(job, iceberg):
    jobs, old = job.calve.warehouse / "_calve/jobs", job.calve.folder / "old"
    job.advance()
    shutil.copytree(jobs, old)
    job.advance()
    shutil.rmtree(jobs)
    job.add_input()
    assert "its checkpoint is gone" in job.refusal()
    old.rename(jobs)
    assert "does not have the rows that go with the job's state" in job.refusal()

    job.run("--fresh")
    job.advance()
    assert job.rows("db.totals") == stateful.totals(stateful.readable(job.count))
    earlier = stateful.pairs(stateful.readable(100))
    assert job.ids("db.pairs") == sorted(earlier + stateful.pairs(stateful.readable(job.count)))
    job.assert_tidy()


def test_tables_that_are_made_again_are_filled_again_only_all_together(job, iceberg):
    job.advance()
    iceberg.catalog.drop_table("db.events")
    job.advance()
    assert job.ids("db.events") == stateful.readable(job.count)

    iceberg.catalog.drop_table("db.pairs")
    assert "dropped and made again" in job.refusal()
    for table in stateful.TABLES:
        iceberg.catalog.drop_table(table)
    assert "the job starts over" in job.advance().stderr
    job.assert_exact()


def test_rows_that_were_rolled_back_can_be_skipped_but_not_replayed(job, iceberg):
    job.advance()
    head = job.heads()["db.pairs"]
    job.advance()
    iceberg.table("db.pairs").manage_snapshots().rollback_to_snapshot(head).commit()
    job.add_input()
    assert "was rolled back" in job.refusal()
    assert "savepoint" in job.refusal("-D", "recovery.after-rollback=replay")
    job.run("-D", "recovery.after-rollback=skip")
    kept = [n for n in stateful.pairs(stateful.readable(150)) if not 50 <= n < 100]
    assert job.ids("db.pairs") == kept


def test_a_sink_with_no_marker_carries_on_from_the_checkpoint(job):
    job.sql = COUNTING
    assert "starts with empty state" in job.advance().stderr
    renamed = COUNTING.replace("source", "origin")
    result = job.advance(sql=renamed)
    assert "empty state" not in result.stderr
    printed = result.stdout.splitlines()
    assert (printed[0], printed[-1]) == ("-U[50]", "+U[100]")
    assert CHANGED in job.refusal(sql=renamed.replace("COUNT(*)", "MAX(id)"))
    job.state_files()[0].unlink()
    assert "is missing" in job.refusal(sql=renamed)
    job.checkpoints()[0].unlink()
    assert "its checkpoint is gone" in job.refusal()


def test_the_state_of_a_removed_statement_is_named_and_serves_when_it_is_back(job):
    job.advance(sql=script(TOTALS))
    (checkpoint,) = job.checkpoints()
    said = job.advance(sql=script(EVENTS)).stderr
    assert f'{checkpoint.parent}" holds the state for default_catalog.db.totals' in said
    assert "holds the state" not in job.run(sql=script(TOTALS)).stderr
    assert job.rows("db.totals") == stateful.totals(stateful.readable(job.count))


@pytest.mark.parametrize("cache", [(), NO_CACHE])
def test_a_longer_ttl_keeps_what_is_alive_and_brings_nothing_back(faulty_job, cache):
    job = faulty_job
    for hours, ttl, ids in [(0, "1 h", [0, 1]), (2, "1 h", [2]), (4, "1 d", [7, 9])]:
        job.calve.write_jsonl(f"in/{hours}", [{"id": id} for id in ids])
        job.options = {"env": {"CALVE_CLOCK_AHEAD_MS": str(hours * 3_600_000)}}
        job.run(*cache, "-D", f"table.exec.state.ttl={ttl}", sql=script(TOTALS))
    assert job.rows("db.totals") == [(0, 1, 7), (1, 1, 1), (2, 2, 11)]


def test_a_longer_ttl_brings_back_no_row_of_a_join(faulty_job):
    sql = two_sources("INSERT INTO db.pairs SELECT a.id FROM l a JOIN r b ON a.id / 10 = b.id")
    faulty_job.calve.write("r/empty", "")
    feeds = [(0, "1 h", "l", 10), (50, "1 h", "l", 11), (70, "1 h", "l", 20), (80, "1 d", "r", 1)]
    for minutes, ttl, side, id in feeds:
        faulty_job.calve.write_jsonl(f"{side}/{minutes}", [{"id": id}])
        faulty_job.options = {"env": {"CALVE_CLOCK_AHEAD_MS": str(minutes * 60_000)}}
        faulty_job.run("-D", f"table.exec.state.ttl={ttl}", sql=sql)
    assert faulty_job.ids("db.pairs") == [11]


def test_state_that_only_a_checkpoint_knows_is_not_dropped_for_a_new_table(job):
    job.advance(sql=COUNTING)
    counting = "INSERT INTO screen SELECT COUNT(*) FROM source;"
    both = f"CREATE TABLE db.pairs (id BIGINT); EXECUTE STATEMENT SET BEGIN {counting} {PAIRS} END;"
    assert CHANGED in job.refusal(sql=COUNTING.replace(counting, both))


def test_inserts_that_part_or_join_with_fresh_carry_on_afterwards(job):
    together = script(TOTALS, PAIRS)
    apart = together.replace("EXECUTE STATEMENT SET BEGIN", "").replace("END;", "")
    job.advance(sql=together)
    for sql in (apart, together):
        assert CHANGED in job.refusal(sql=sql)
        job.run("--fresh", sql=sql)
        job.advance(sql=sql)
        assert job.rows("db.totals") == stateful.totals(stateful.readable(job.count))
        assert job.ids("db.pairs").count(job.count - 1) == 1


def test_a_statement_that_nobody_can_run_again_leaves_no_state(job):
    job.add_input()
    result = job.calve.run("sql", "-D", "execution.runtime-mode=streaming", "-e", COUNTING)
    assert result.stdout.endswith("[50]\n")
    assert not list(job.calve.warehouse.rglob("state-*/**/*0*"))


def test_edits_that_keep_the_layout_carry_on(job):
    ttl = "SET 'table.exec.state.ttl' = '1 d';"
    job.sql = ttl + job.sql
    job.advance(sql=ttl + script(PAIRS, TOTALS))
    job.advance(sql=ttl + script(EVENTS, TOTALS, PAIRS))
    job.advance(sql=job.sql.replace("source", "origin"))
    job.advance(sql=job.sql.replace("'1 d'", "'2 h'"))
    job.assert_targets_exact()

    job.advance(sql=job.sql.replace("SUM(id) FROM source", "SUM(id) FROM source WHERE id < 210"))
    assert job.rows("db.totals") == stateful.totals(stateful.readable(210))
    job.advance(sql=job.sql.replace("SELECT b.id", "SELECT -b.id"))
    assert job.ids("db.pairs")[0] == -299
    job.assert_tidy()


def test_other_edits_are_refused(job):
    job.advance()
    job.add_input()
    distinct = "INSERT INTO db.events SELECT a.id FROM source a JOIN source b ON a.id = b.id;"
    for inserts, detail in [
        ((TOTALS.replace("SUM", "MAX"), PAIRS), "no state with the keys, columns and functions"),
        ((TOTALS, EVENTS), "no longer runs with the others"),
        ((TOTALS, PAIRS, distinct), "no state with the keys"),
        ((TOTALS, "INSERT INTO db.pairs SELECT id FROM source;"), "is gone from it"),
        (("INSERT INTO db.pairs SELECT id FROM source;",), "which would be lost"),
        ((distinct,), "would lack the rows read so far"),
    ]:
        for sql in (script(*inserts), script(*inserts).replace("source", "origin")):
            said = job.refusal(sql=sql)
            assert CHANGED in said
            assert detail in said
            assert "--fresh" in said
    job.run()
    job.assert_exact()


def two_sources(statements):
    files = "'connector' = 'filesystem', 'format' = 'json'"
    return f"""
        CREATE TABLE l (id BIGINT) WITH ({files}, 'path' = 'l');
        CREATE TABLE r (id BIGINT) WITH ({files}, 'path' = 'r');
        CREATE TABLE db.pairs (id BIGINT);
        {statements}
    """


def test_sources_that_change_sides_are_refused(job):
    job.calve.write_jsonl("l/0", [{"id": 1}])
    job.calve.write_jsonl("r/0", [{"id": 2}])
    job.run(sql=two_sources("INSERT INTO db.pairs SELECT a.id FROM l a JOIN r b ON a.id = b.id"))
    swapped = two_sources("INSERT INTO db.pairs SELECT a.id FROM r a JOIN l b ON a.id = b.id")
    assert "other operators or sides" in job.refusal(sql=swapped)


@pytest.mark.parametrize("sink", ["db.sums", "screen"])
def test_a_source_can_be_added_to_state_but_not_replaced(job, sink):
    def sql(query):
        return two_sources(f"""
            CREATE TABLE db.sums (k INT, total BIGINT, PRIMARY KEY (k) NOT ENFORCED);
            CREATE TABLE screen (k INT, total BIGINT) WITH ('connector' = 'print');
            CREATE TABLE made (id BIGINT) WITH ('connector' = 'datagen', 'number-of-rows' = '1');
            INSERT INTO {sink} SELECT 0, SUM(id) FROM ({query});
        """)

    job.calve.write_jsonl("l/0", [{"id": 1}])
    job.calve.write_jsonl("r/0", [{"id": 20}])
    job.run(sql=sql("SELECT id FROM l"))
    assert "the state was not made from" in job.refusal(sql=sql("SELECT id FROM made"))
    printed = job.run(sql=sql("SELECT id FROM r UNION ALL SELECT id FROM l")).stdout
    assert printed.endswith("[0, 21]\n") if sink == "screen" else job.rows(sink) == [(0, 21)]


def test_input_that_is_read_once_stays_in_the_state(job):
    job.calve.query("CREATE TABLE db.wanted (id BIGINT); INSERT INTO db.wanted VALUES (3), (60);")
    job.sql = script(
        "INSERT INTO db.pairs SELECT s.id FROM source s JOIN db.wanted w ON s.id = w.id;"
    )
    job.advance()
    job.advance()
    assert job.ids("db.pairs") == [3, 60]


@pytest.mark.parametrize("together", [False, True])
def test_two_inserts_into_one_table_each_keep_their_own_state(job, together):
    inserts = [
        f"INSERT INTO db.pairs SELECT b.id FROM {name} a JOIN {name} b ON a.id + 1 = b.id;"
        for name in "lr"
    ]
    for turn in range(3):
        job.calve.write_jsonl(f"l/{turn}", [{"id": turn}])
        job.calve.write_jsonl(f"r/{turn}", [{"id": 10 + turn}])
        inserts.reverse()
        text = "".join(inserts)
        job.run(sql=two_sources(f"EXECUTE STATEMENT SET BEGIN {text} END" if together else text))
    assert job.ids("db.pairs") == [1, 2, 11, 12]


def test_a_renamed_table_keeps_its_state(job, iceberg):
    job.advance()
    iceberg.catalog.rename_table("db.pairs", "db.couples")
    job.advance(sql=job.sql.replace("db.pairs", "db.couples"))
    assert job.ids("db.couples") == stateful.pairs(stateful.readable(job.count))


def test_time_is_restored_so_a_row_is_late_as_it_would_have_been(job):
    def sql(name):
        return f"""
            SET 'dead-letter.table' = 'db.rejected';
            CREATE TABLE {name} (ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts)
              WITH ({pipeline.FILES}, 'format' = 'json');
            CREATE TABLE db.pairs (id BIGINT);
            INSERT INTO db.pairs
              SELECT SUM(ms) FROM {name} GROUP BY TUMBLE(ts, INTERVAL '1' SECOND);
        """

    for turn, times in enumerate([(100, 1200), (300, 1400), (2500,)]):
        job.calve.write_jsonl(f"in/{turn}", [{"ms": ms} for ms in times])
        job.run(*LEAVE_OPEN, sql=sql(f"source{turn}"))
    assert job.ids("db.pairs") == [100, 2600]
    job.run(sql=sql("source"))
    assert job.ids("db.pairs") == [100, 2500, 2600]
    assert job.iceberg.column("db.rejected", "kind") == ["late"]

#include "table/upsert/upserter.h"

#include "base/fault.h"
#include "base/log.h"
#include "table/upsert/catch_up.h"
#include "table/upsert/finishing.h"
#include "table/upsert/fold.h"

#include <malloc.h>

struct Upserter {
    UpsertSetup setup;
    CommitTarget target;
    const char *signature;
    KeyIndex *index; // NULL if the whole table is replaced.
    Arena arena;
};

// A verdict, and the attempts that were made with it.
typedef struct Draft {
    Verdict verdict;
    int64_t basis_id; // The snapshot that it holds for,
    int32_t schema_id;
    int format_version; // with these two.
    bool is_void;
    LIST(int64_t) attempt_ids;
} Draft;

// One commit.
typedef struct Upsert {
    Upserter *upserter;
    const PendingFiles *pending;
    ChangeLog *log;
    LIST(Draft *) drafts;
    bool is_unsettled; // An attempt got no answer.
    Arena arena;
} Upsert;

Upserter *upserter_create(const UpsertSetup *setup, const CommitTarget *target, Disks *disks) {
    Upserter *upserter = NEW(Upserter);
    *upserter = (Upserter){*setup, *target};
    // A stream that is stopped still commits, unless the index has much to read first.
    if (!setup->is_batch) upserter->setup.stop = NULL;
    Arena *arena = &upserter->arena;
    const UpsertRules *rules = setup->rules;
    upserter->signature = upsert_rules_signature(rules, arena);
    if (target->replacement && replacement_is_whole(target->replacement)) return upserter;

    int32_t *key_ids = ARENA_ARRAY(arena, int32_t, rules->key.count);
    for (size_t i = 0; i < rules->key.count; i++)
        key_ids[i] = rules->key.items[i].id;
    upserter->index = key_index_create(&(KeyIndexOptions){
        .disks = disks,
        .table_name = arena_printf(arena, "%s.%s", target->table.database, target->table.name),
        .key_ids = key_ids,
        .key_count = rules->key.count,
        .version_id = rules->version.id,
        .budget = setup->budget,
        .stop = setup->stop,
    });
    return upserter;
}

void upserter_destroy(Upserter *upserter) {
    if (!upserter) return;
    key_index_destroy(upserter->index);
    arena_deinit(&upserter->arena);
    free(upserter);
}

static TableMetadata *load_table(const Upsert *upsert) {
    const CommitTarget *target = &upsert->upserter->target;
    TableMetadata *table = catalog_load_table(target->catalog, target->table, &(Error){0});
    if (!table || strcmp(table->uuid, upsert->pending->table_uuid) == 0) return table;
    metadata_destroy(table);
    return NULL;
}

static void discard_all(const NameList *urls) {
    for (size_t i = 0; i < urls->count; i++)
        storage_discard(urls->items[i]);
}

// The attempts.

static bool open_log(Upsert *upsert, Error *err) {
    const Upserter *upserter = upsert->upserter;
    if (!upsert->log)
        upsert->log = change_log_open(upsert->pending->changes, upsert->pending->changes_bytes,
                                      upserter->setup.budget, err);
    return upsert->log && (strcmp(upsert->log->signature, upserter->signature) == 0 ||
                           error_set(err, ERR_INPUT,
                                     "the key or the version column has changed since the rows "
                                     "were written"));
}

static bool judge(const Upsert *upsert, const Append *append, Verdict *verdict, Error *err) {
    const Upserter *upserter = upsert->upserter;
    int64_t parent_id = append->snapshot.parent_id;
    KeyIndex *index = parent_id == SNAPSHOT_NONE ? NULL : upserter->index;
    if (index && !key_index_follow(index, append->base, parent_id, err)) return false;

    TaskPool *pool = task_pool_create(1, err);
    if (!pool) return false;
    UpsertEpoch epoch;
    bool ok = upsert_epoch_init(&epoch, &upserter->setup, append->defined, upsert->pending,
                                upsert->log, err);
    if (ok) {
        Completion *completion =
            completion_create(&epoch, index ? key_index_file_count(index) : 0, pool);
        ok = upsert_fold(&epoch, index, completion, verdict, err) &&
             upsert_finish_files(&epoch, completion, pool, verdict, err);
        completion_destroy(completion);
    }
    upsert_epoch_deinit(&epoch);
    task_pool_destroy(pool);
    return ok;
}

static bool try_to_reuse(const Upsert *upsert, Draft *draft, const Append *append, bool *holds,
                         Error *err) {
    const Upserter *upserter = upsert->upserter;
    *holds = !draft->is_void && draft->schema_id == append->defined->schema_id &&
             draft->format_version == append->defined->format_version;
    if (!*holds || !upserter->index) return true;
    CatchUp request = {&upserter->setup, upsert->log, append->base, draft->basis_id,
                       append->snapshot.parent_id};
    return verdict_catch_up(&draft->verdict, &request, holds, err);
}

// A commit that is worked out again and again must not leave a copy of the epoch each time.
static void retire_draft(Upsert *upsert, Draft *draft) {
    if (upsert->is_unsettled) {
        verdict_drop_deletes(&draft->verdict);
        return;
    }
    discard_all(&draft->verdict.written);
    verdict_deinit(&draft->verdict);
    upsert->drafts.count--;
}

static Draft *start_draft(Upsert *upsert, const Append *append) {
    Draft *draft = ARENA_NEW(&upsert->arena, Draft);
    draft->verdict.paths.arena.budget = draft->verdict.arena.budget = upsert->arena.budget;
    draft->schema_id = append->defined->schema_id;
    draft->format_version = append->defined->format_version;
    ARENA_PUSH(&upsert->arena, &upsert->drafts, draft);
    return draft;
}

// Unless `is_exact`, files may have gone since the deletes were chosen: by another's commit, or by
// this very overwrite. What is left of their rows is in other files, which the verdict knows.
static bool delete_rows(Append *append, Verdict *verdict, bool is_exact, Error *err) {
    size_t count = verdict->deletes.count, kept = 0;
    RowDeletes *files =
        arena_copy(append->arena, verdict->deletes.items, count * sizeof(RowDeletes));
    for (size_t i = 0; !is_exact && i < count; i++)
        files[i].live = NULL;
    bool ok = row_delta_plan(append, files, count, err);
    if (is_exact || (!ok && err->kind != ERR_STALE)) return ok;

    bool is_intact = true;
    for (size_t i = 0; i < count; i++) {
        is_intact &= files[i].fate != FATE_GONE && files[i].deleted_before == 0;
        if (files[i].fate != FATE_GONE) files[kept++] = files[i];
    }
    if (!is_intact && verdict->leans_on_table)
        return error_set(err, ERR_CONFLICT, "another writer changed rows that were to be updated");
    return ok || row_delta_plan(append, files, kept, err);
}

static bool draft_and_delete(Upsert *upsert, Append *append, Error *err) {
    Draft *draft = upsert->drafts.count ? upsert->drafts.items[upsert->drafts.count - 1] : NULL;
    bool reuses = false;
    if (!upsert_rules_check(upsert->upserter->setup.rules, &append->defined->shape, err) ||
        !open_log(upsert, err) || (draft && !try_to_reuse(upsert, draft, append, &reuses, err)))
        return false;
    if (reuses) {
        log_debug("the upserts were carried over to a later snapshot");
    } else {
        if (draft) retire_draft(upsert, draft);
        draft = start_draft(upsert, append);
    }

    Verdict *verdict = &draft->verdict;
    draft->is_void = true;
    if (!reuses && !judge(upsert, append, verdict, err)) return false;
    if (verdict->has_manifest) {
        append->manifest = verdict->manifest.path ? &verdict->manifest : NULL;
        append->added_bytes = verdict->bytes;
    }
    if (!delete_rows(append, verdict, !reuses && !upsert->upserter->setup.overwrites, err))
        return false;

    draft->is_void = false;
    draft->basis_id = append->snapshot.parent_id;
    ARENA_PUSH(&upsert->arena, &draft->attempt_ids, append->snapshot.id);
    return fault_point("upsert.planned", err);
}

static bool plan_attempt(void *context, Append *append, bool *refused, Error *err) {
    Upsert *upsert = context;
    if (draft_and_delete(upsert, append, err)) return true;
    *refused = upsert->upserter->setup.is_batch && err->kind != ERR_CONFLICT;
    if (err->kind != ERR_NOT_FOUND) return false;

    // Another copy of the job may have landed this very epoch, and tidied up after it.
    TableMetadata *now = load_table(upsert);
    if (now && append_parent_id(now, append->branch) != append->snapshot.parent_id)
        err->kind = ERR_CONFLICT;
    metadata_destroy(now);
    return false;
}

// Afterwards.

// NULL if it was another copy of the job that landed the epoch, or if the table cannot tell.
static const Draft *find_landed(const Upsert *upsert) {
    TableMetadata *table = load_table(upsert);
    const Draft *landed = NULL;
    for (size_t i = 0; table && i < upsert->drafts.count; i++) {
        const Draft *draft = upsert->drafts.items[i];
        for (size_t j = 0; j < draft->attempt_ids.count; j++)
            if (metadata_snapshot(table, draft->attempt_ids.items[j])) landed = draft;
    }
    metadata_destroy(table);
    return landed;
}

static void tidy_up(const Upsert *upsert, EditCounts *counts) {
    storage_discard(upsert->pending->changes);
    if (upsert->drafts.count == 0) return;
    const Draft *last = upsert->drafts.items[upsert->drafts.count - 1];
    bool is_plain = upsert->drafts.count == 1 && !last->verdict.has_manifest;
    const Draft *landed = is_plain ? last : find_landed(upsert);
    edit_counts_sum(counts, &(landed ? landed : last)->verdict.counts);

    for (size_t i = 0; landed && i < upsert->drafts.count; i++) {
        const Draft *draft = upsert->drafts.items[i];
        discard_all(draft == landed ? &draft->verdict.replaced : &draft->verdict.written);
    }
}

// A rebuild can take minutes, which the table's upkeep need not wait out. If this fails, so will
// the attempt, unless the commit turns out to have landed already.
static void follow_early(const Upsert *upsert) {
    const Upserter *upserter = upsert->upserter;
    TableMetadata *table = upserter->index ? load_table(upsert) : NULL;
    int64_t head_id = table ? append_parent_id(table, upserter->target.branch) : SNAPSHOT_NONE;
    Error err;
    if (table && !key_index_follow(upserter->index, table, head_id, &err))
        log_debug("the key index could not follow the table yet: %s", err.message);
    metadata_destroy(table);
}

bool upserter_commit(Upserter *upserter, Committer *committer, Commit commit, EditCounts *counts,
                     Error *err) {
    Upsert upsert = {upserter, commit.files, .arena.budget = upserter->setup.budget};
    commit.hook = (CommitHook){plan_attempt, &upsert};
    commit.is_unsettled = &upsert.is_unsettled;
    // What the table writer has just freed lies in other threads' heaps, and is no use to this one.
    if (commit.files->bytes > (int64_t)upsert_share_bytes(&upserter->setup)) malloc_trim(0);
    follow_early(&upsert);
    bool landed = committer_commit(committer, &commit, err);
    change_log_close(upsert.log);
    if (landed) tidy_up(&upsert, counts);

    bool none_will_land = !landed && err->kind != ERR_OUTCOME_UNKNOWN && err->kind != ERR_CONFLICT;
    for (size_t i = 0; i < upsert.drafts.count; i++) {
        Draft *draft = upsert.drafts.items[i];
        if (none_will_land) discard_all(&draft->verdict.written);
        verdict_deinit(&draft->verdict);
    }
    arena_deinit(&upsert.arena);
    return landed;
}

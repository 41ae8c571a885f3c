// over_positions.c: the ranks, and LAG, which queues the codes of its last values.
#include "expr/aggregates/table.h"
#include "expr/key_code.h"
#include "operator/keyed/over.h"

static void push_code(StateQueue *queue, const Buffer *code) {
    memcpy(state_queue_push(queue, code->length), buffer_bytes(code).data, code->length);
}

static void renew_queue(StateQueue *queue, int64_t count, Buffer *code) {
    for (Bytes first; count > 0 && (first = state_queue_first(queue)).data; count--) {
        code->length = 0;
        buffer_append(code, first.data, first.length);
        state_queue_pop(queue);
        push_code(queue, code);
    }
}

// `numbers` has each row's number in its partition.
static Vector find_lagged(Over *over, const Partitions *partitions, const Batch *batch,
                          size_t position, const int64_t *numbers) {
    Arena *arena = over->keyed.arena;
    const AggregateCall *call = &over->plan->positions.items[position];
    int64_t lag = over_lag_rows(call);
    StateQueue *queues = ARENA_ARRAY(arena, StateQueue, partitions->count);
    Buffer code = {0};
    VectorBuilder out;
    builder_init(&out, call->aggregate->type, batch->row_count, arena);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        uint32_t i = partitions->of_rows[row];
        StateQueue *queue = &queues[i];
        if (!queue->table) {
            *queue =
                state_queue_of(over->queues, partitions->groups[i].key, (uint16_t)(position + 1),
                               &partitions->heads[i]->lags[position], arena);
            if (partitions->needs_renewing[i])
                renew_queue(queue, MIN(numbers[row] - 1, lag), &code);
        }
        code.length = 0;
        value_encode(&code, &batch->columns[call->arguments.items[0]], row);
        push_code(queue, &code);

        if (numbers[row] > lag) {
            value_decode(&out, state_queue_first(queue).data);
            state_queue_pop(queue);
        } else if (call->arguments.count > 1) {
            builder_append_row(&out, &batch->columns[call->arguments.items[1]], row);
        } else {
            builder_append_null(&out);
        }
    }
    buffer_deinit(&code);
    return builder_finish(&out);
}

void over_find_positions(Over *over, const Partitions *partitions, const Batch *batch,
                         const int64_t *times_us, Vector *results) {
    int64_t *ranks[WINDOW_DENSE_RANK + 1];
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        ranks[i] = arena_allocate(over->keyed.arena, batch->row_count * sizeof(int64_t));
    bool by_event = over->keyed.plan->inputs[0].waits;
    for (uint32_t row = 0; row < batch->row_count; row++) {
        OverHead *head = partitions->heads[partitions->of_rows[row]];
        if (head->row_count++ == 0 || !by_event || times_us[row] != head->last_us) {
            head->rank = head->row_count;
            head->dense_rank++;
        }
        head->last_us = times_us[row];
        ranks[WINDOW_ROW_NUMBER][row] = head->row_count;
        ranks[WINDOW_RANK][row] = head->rank;
        ranks[WINDOW_DENSE_RANK][row] = head->dense_rank;
    }

    for (size_t i = 0; i < over->plan->positions.count; i++) {
        const Aggregate *aggregate = over->plan->positions.items[i].aggregate;
        int function = aggregate->function->variant;
        results[i] = function <= WINDOW_DENSE_RANK
                         ? (Vector){aggregate->type, batch->row_count, .values = ranks[function]}
                         : find_lagged(over, partitions, batch, i, ranks[WINDOW_ROW_NUMBER]);
    }
}

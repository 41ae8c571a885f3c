#include "state/disks/balance.h"

#include <math.h>
#include <stdlib.h>

#define GAP_MIN 0.3         // In utilisation, between the two disks before the move,
#define GAIN_MIN 0.15       // and between the busy one before and the other after.
#define SHARE_MAX (2.0 / 3) // A shard that causes more of the load would only take it along.
#define RATE_MIN (64.0 * KIB)
#define OVERHEAD_MAX 2 // What a file system may make of the shards' own bytes.
#define SLOWDOWN_MAX 2
#define SSD_SPEEDUP 2 // Over a hard disk, at the least.

enum {
    BURST_MS_MAX = 15 * 60 * 1000,
    WARY_MS = 24 * 60 * 60 * 1000, // After its move, for which a shard sits bursts out.
    SHOW_MS = 5 * 60 * 1000,       // In which a new load makes its disk count as busy, if at all.
};

static bool has_rested(int64_t moved_ms, int64_t rest_ms, int64_t now_ms) {
    return moved_ms == 0 || llabs(now_ms - moved_ms) >= rest_ms;
}

static bool wants_relief(const Balance *balance, const ShardView *shard) {
    const DiskView *disk = &balance->disks[shard->disk];
    int64_t since_ms = disk->load.busy_since_ms, patience_ms = balance->patience_ms;
    if (!has_rested(shard->moved_ms, WARY_MS, balance->now_ms))
        patience_ms = MAX(patience_ms, BURST_MS_MAX);
    return shard->rate >= RATE_MIN && since_ms > 0 && balance->now_ms - since_ms >= patience_ms &&
           has_rested(disk->moved_ms, DISK_REST_MS, balance->now_ms) &&
           has_rested(shard->moved_ms, SHARD_REST_MS, balance->now_ms);
}

// What the kernel counts beyond the shards' own bytes is the work of other programs, unless it
// came with the shard.
static double share_of_load(const ShardView *shard, const DiskView *disk) {
    double known = fmax(disk->shard_rate, shard->rate), all = disk->load.bytes.minute;
    bool came_with_it = !has_rested(shard->moved_ms, SHOW_MS, disk->load.busy_since_ms);
    return shard->rate / (all > OVERHEAD_MAX * known && !came_with_it ? all : known);
}

// An idle disk shows no latency, yet a hard disk is slower than even a busy SSD. Of a disk with no
// statistics nothing is known.
static bool can_relieve(const Balance *balance, const DiskView *disk, const DiskView *busy) {
    return disk->load.sampled_ms > 0 && !(busy->kind == DEVICE_SSD && disk->kind == DEVICE_HDD) &&
           disk_load_peak(&disk->load) + GAP_MIN <= busy->load.utilisation.minute &&
           disk_load_latency(&disk->load).five_minutes <=
               SLOWDOWN_MAX * fmax(disk_load_latency(&busy->load).minute, 1) &&
           has_rested(disk->moved_ms, DISK_REST_MS, balance->now_ms);
}

bool balance_find_relief(const Balance *balance, Relief *relief) {
    double best = 0;
    for (size_t i = 0; i < balance->shard_count; i++) {
        const ShardView *shard = &balance->shards[i];
        const DiskView *from = &balance->disks[shard->disk];
        if (!wants_relief(balance, shard)) continue;
        double share = share_of_load(shard, from), before = from->load.utilisation.minute;

        for (size_t number = 0; number < balance->disk_count; number++) {
            const DiskView *to = &balance->disks[number];
            bool is_faster = from->kind == DEVICE_HDD && to->kind == DEVICE_SSD;
            if (share > SHARE_MAX && !is_faster) continue;
            double added = share * before / (is_faster ? SSD_SPEEDUP : 1);
            double after = disk_load_peak(&to->load) + added;
            if (to->room_bytes <= shard->bytes || !can_relieve(balance, to, from) ||
                after + GAIN_MIN > before)
                continue;
            // The fall in the sum of the two squared loads, which is largest for an even split.
            double gain = added * (before - after);
            if (gain <= best) continue;
            best = gain;
            *relief = (Relief){i, number};
        }
    }
    return best > 0;
}

// simulate_placement: compares the placement policies on the hosts of placement_model.h. It takes
// no arguments, and prints a line of JSON for each scenario and policy, the same on every run.
#include "placement_model.h"

#include <stdio.h>

enum { STARTS = 10000, SEED = 1 };

static const Scenario scenarios[] = {
    {3, 12, false, STARTS, SEED},
    {3, 12, true, STARTS, SEED},
    {20, 10, false, STARTS, SEED},
    {20, 10, true, STARTS, SEED},
};

int main(void) {
    for (const Scenario *each = scenarios; each < scenarios + COUNT_OF(scenarios); each++)
        for (const Policy *policy = policies; policy->name; policy++) {
            Outcome outcome = placement_simulate(each, policy);
            printf("{\"shards\": %d, \"disks\": %d, \"host\": \"%s\", \"policy\": \"%s\", "
                   "\"starts\": %d, \"collisions\": %d, \"busiest_mean\": %.4f, "
                   "\"busiest_p99\": %.4f, \"foresight_mean\": %.4f}\n",
                   each->shards, each->disks, each->is_shared ? "shared" : "empty", policy->name,
                   each->starts, outcome.collisions, outcome.busiest_mean, outcome.busiest_p99,
                   outcome.foresight_mean);
        }
    return fflush(stdout) != 0;
}

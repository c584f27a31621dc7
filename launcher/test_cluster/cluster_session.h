/* How a command comes by a test cluster that is ready, and gives it up. */
#pragma once

#include "launcher/test_cluster/cluster_spec.h"
#include "launcher/test_cluster/control_client.h"

#include <signal.h>

struct tenancy {
    struct arena *arena;
    struct recipe recipe;
    struct cluster cluster;
    struct link link;
    bool is_held; /* by this command, so that it ends with it */
    bool is_from_pool;
    int64_t began_ms;
    sigset_t first_mask;
    int interrupts; /* a signalfd for the signals that end a command */
};

#define AUTO_TENANCY CLEANUP(tenancy_end)

/* Reads the recipe, and from then on holds those signals back. `tenancy` starts zeroed. */
bool tenancy_begin(struct tenancy *tenancy, struct arena *arena, const struct options *options,
                   struct error *err);

/* Finds the cluster of that name, claims one from the pool, or starts one. A NULL name asks for one
 * that is lent, under a name of its own. */
bool tenancy_obtain(struct tenancy *tenancy, const char *name, struct error *err);

enum outcome {
    OUTCOME_READY,
    OUTCOME_FAILED,
    OUTCOME_REMOVED, /* by someone else */
};

/* Shows progress on a terminal, and logs the cluster's warnings, or why it failed. The second takes
 * a removal for a failure too. */
enum outcome tenancy_await(struct tenancy *tenancy);
bool tenancy_await_ready(struct tenancy *tenancy);

bool tenancy_is_interrupted(const struct tenancy *tenancy);

/* Writes the cluster's own kubeconfig, and returns its path. */
bool tenancy_write_kubeconfig(const struct tenancy *tenancy, const char **path, struct error *err);

/* Removes the cluster if it is still held. A signal that was held back then takes its course. */
void tenancy_end(struct tenancy *tenancy);

/* What is said to HAProxy's master process, and what its answers mean. */
#pragma once

#include "patches/front_door/haproxy.h"

struct backend_choice {
    int slot;     /* where new requests go */
    bool rescues; /* and so do those that wait for the other slot's server */
    uint64_t authorities_hash;
};

/* A line for the master's socket that sets one worker's backend, and prints how many requests it
 * has. */
const char *master_set_backend(struct arena *arena, const struct plan *plan, const char *worker,
                               struct backend_choice choice);

/* The workers' process ids, old ones too, in the answer to "show proc". */
struct texts master_read_workers(struct arena *arena, const char *answer);

/* Adds to `*load` the requests other than watches that the answer to `master_set_backend` shows
 * under way at `slot`. False if the worker did not answer, as when it has ended meanwhile. */
bool master_add_load(const char *answer, int slot, int64_t *load);

/* Whether the answer to "reload" says that another was under way, so that this one was not taken.
 */
bool master_read_busy(const char *answer);

/* Whether the answer to "show proc" says that the last reload left the old worker in charge. */
bool master_read_reload_failure(const char *answer);

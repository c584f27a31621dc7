/* Tells which other replicas of davit are still there.
 *
 * While a replica knows of any other, it renews a Lease of its own. Another is gone once we have
 * seen several of our own renewals go by, and none of its. So no clock is involved, and nobody
 * seems gone because etcd is down, or because we were stalled ourselves. */
#pragma once

#include "hooks/common/hook.h"

enum replica_state {
    REPLICA_UNHEARD, /* it has not renewed since we began to listen */
    REPLICA_ALIVE,
    REPLICA_GONE,
};

struct replicas;

/* It wakes the hook when a replica's state changes. Free it when the hook stops. */
struct replicas *replicas_new(struct hook *hook);
void replicas_free(struct replicas *replicas);

/* The same after a restart on this machine. */
const char *replicas_own_id(const struct replicas *replicas);

/* From now on, others hear from us if they ask. */
void replicas_listen(struct replicas *replicas);

/* Begins to follow that replica, if it is new to us. */
enum replica_state replicas_check(struct replicas *replicas, const char *id);

/* Nobody's state becomes REPLICA_GONE but at the first. The second forgets those, so that one that
 * comes back is given time again. */
void replicas_begin_run(struct replicas *replicas);
void replicas_forget_gone(struct replicas *replicas);

/* Why our Lease cannot be renewed or the others' seen, or NULL. */
const char *replicas_failure(const struct replicas *replicas);

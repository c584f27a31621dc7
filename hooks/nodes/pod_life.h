/* A pod's life as a kubelet would report it: from a pod and its facts to the next thing to do. */
#pragma once

#include "hooks/nodes/pod_obstacles.h"

struct pod_place {
    const char *node_address;
    const char *free_address; /* for a pod that has none yet */
    const char *now;
};

/* It is worthless if the facts have a `wanted` afterwards. A zeroed one asks for nothing. */
struct pod_step {
    json_t *status; /* owned; the fields to write, or NULL if the pod has them all */
    bool is_deletion;
    const char *obstacle; /* why the pod waits, so that it must be looked at again; or NULL */
    const char *event_reason;
    const char *failing_job; /* that need not try again, or NULL */
};

struct pod_step pod_life_next(struct pod_facts *facts, const struct pod_place *place);

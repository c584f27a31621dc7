/* Creates and repairs a list of APIServices, but for those that a policy hands to an operator.
 *
 * Its watches only wake it. Each run reads afresh, the record first, and every write is against the
 * version that was read. So a replica never undoes a newer decision with an older view, and never
 * overwrites an APIService that the operator has claimed meanwhile. */
#pragma once

#include "hooks/apiservices/handover.h"
#include "hooks/common/hook.h"

/* A hook's whole state. */
struct controller {
    const struct handover_policy *policy;
    json_t *wanted; /* by name */
    struct hook_watch apiservices;
    struct hook_watch operator_resources;
    json_t *repairs; /* how many of each there have been lately */
    int64_t window_ends_ms;
    bool record_was_refused;

    /* Of one run. */
    struct arena arena;
    json_t *config_map;
    struct handover_record record;
    bool has_record; /* false if the ConfigMap is not ours to write */
    json_t *operator_resource;
    bool knows_operator;
    json_t *stored; /* by name */
    struct texts names;
    struct texts theirs;
    size_t next;
};

void controller_start(struct hook *hook, const struct handover_policy *policy);
void controller_run(struct hook *hook);
void controller_stop(struct hook *hook);

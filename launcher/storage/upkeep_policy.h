/* What an etcd's size and alarms call for, as pure functions. */
#pragma once

#include "lib/kube/etcd_maintenance.h"

struct upkeep_facts {
    struct etcd_status status; /* with the quota, if that is known at all */
    bool is_embedded;
    int64_t disk_free_bytes;
    /* What has been done since the last pause, whether or not it helped. */
    bool has_compacted;
    bool has_defragmented;
};

/* On the disk, for a defragmentation. */
bool upkeep_policy_has_room(const struct upkeep_facts *facts);

/* ETCD_READ_STATUS if there is nothing to do. */
enum etcd_task upkeep_policy_next(const struct upkeep_facts *facts);

/* Why writes fail, and what to do; or NULL. */
const char *upkeep_policy_problem(struct arena *arena, const struct upkeep_facts *facts);

/* Why they soon may; or NULL. */
const char *upkeep_policy_warning(struct arena *arena, const struct upkeep_facts *facts);

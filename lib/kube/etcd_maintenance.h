/* The calls with which one looks after an etcd member. */
#pragma once

#include "lib/net/http.h"

#include <stdint.h>

struct etcd_status {
    uint64_t cluster_id;
    int64_t revision;
    int64_t size_bytes;
    int64_t in_use_bytes;
    int64_t quota_bytes; /* 0 before etcd 3.6, which does not tell it */
    bool is_full;        /* the alarm NOSPACE is raised */
    bool is_corrupt;     /* any other alarm is */
    bool is_leaderless;
    uint64_t full_member;
    char version[32];
};

enum etcd_task {
    ETCD_READ_STATUS,
    ETCD_COMPACT, /* drops all history before the status's revision, and waits for that */
    ETCD_DEFRAGMENT,
    ETCD_DISARM, /* clears the status's alarm NOSPACE */
    ETCD_REARM,  /* raises it again */
};

/* Room for one task at a time. The caller sets the first three, and zeroes the rest. It must not
 * move while in use. */
struct etcd_maintenance {
    struct http_client *http;
    void (*on_done)(const char *failure, void *context); /* NULL for success */
    void *context;

    struct etcd_status status; /* as it was last read */
    enum etcd_task task;
    bool is_refused;        /* the last failure was etcd's own answer */
    struct http_call *call; /* NULL while it is idle */
};

/* Cancels the task that is under way, if there is one. */
void etcd_maintenance_start(struct etcd_maintenance *maintenance, const struct http_peer *member,
                            enum etcd_task task);
void etcd_maintenance_cancel(struct etcd_maintenance *maintenance);

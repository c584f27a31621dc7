/* Reads a running cluster and tries pods on it, with several requests under way at once. Each call
 * blocks. */
#pragma once

#include "launcher/admit/kinds.h"
#include "lib/kube/api.h"

struct live_cluster {
    struct event_base *loop;
    struct api api;
    size_t open_requests;
    const char *label; /* a selector for the next lists, which the caller may set; or NULL */
};

#define AUTO_LIVE_CLUSTER CLEANUP(live_cluster_close)

/* It starts zeroed, and borrows the peer. */
bool live_cluster_open(const struct http_peer *admin, struct live_cluster *cluster,
                       struct error *err);
void live_cluster_close(struct live_cluster *cluster);

/* Appends every object of these kinds, with its kind, to the array. A kind that is not served has
 * none. Each must name its resource. */
bool live_cluster_list(struct live_cluster *cluster, const struct known_kind *kinds, size_t count,
                       json_t *objects, struct error *err);

/* The caller fills the first part and zeroes the rest. */
struct dry_run {
    json_t *pod; /* with its namespace */
    const char *controller;

    struct live_cluster *cluster;
    struct arena *arena;
    struct api_call call;
    int status;
    const char *failure; /* NULL if the pod is admitted */
};

/* Has the server try to create each pod, as its controller. */
void live_cluster_try(struct arena *arena, struct live_cluster *cluster, struct dry_run *runs,
                      size_t count);

/* The names and addresses of what a test cluster only simulates. */
#pragma once

#include "flags/plan.h"
#include "lib/net/network.h"

/* RFC 2544 sets these aside for tests, so no real host has one. */
#define NODE_NETWORK "198.18.0.0/16"
#define LOAD_BALANCER_NETWORK "198.19.0.0/16"

#define NOTHING_ANSWERS                                                                            \
    "davit only simulates the pods of this cluster, so nothing answers at a pod or its Service"

enum {
    MAX_NODES = 1000
};

bool simulation_is_wanted(const struct plan *plan);

/* Nodes count from 0. The second returns -1 for a name that none of `count` nodes has. */
const char *simulation_node_name(struct arena *arena, int index);
int simulation_node_index(const char *name, int count);

/* One of a network's addresses, never its first or its last. Numbers that are close give different
 * ones, so an object's resourceVersion will do, and nothing needs to be remembered. */
const char *simulation_address(struct arena *arena, const char *network, int64_t number);

/* Unused test clusters that wait to be claimed. Each spec has a pool of its own, and each member
 * records the pool's size, so a pool is nothing but its members. The registry must be open. */
#pragma once

#include "launcher/test_cluster/daemon.h"

/* Whether the cluster waits in the spec's pool, or for a NULL spec in any. */
bool pool_has(const struct cluster *cluster, const struct cluster_spec *spec);

/* Starts members until there are as many as `model` says, and adds them to the registry's list. */
bool pool_fill(struct registry *registry, const struct cluster_spec *spec, struct cluster model,
               struct error *err);

/* Takes the oldest member that is healthy, holds it through `client`, gives it the name and use of
 * `*cluster`, and starts its replacement. False if there is none; if there is a pool all the same,
 * it logs why. */
bool pool_claim(struct registry *registry, const struct cluster_spec *spec, struct cluster *cluster,
                struct control_client *client);

/* The life of one test cluster: it makes the files, runs the supervisor as its owner, tells
 * commands how the cluster is, and removes it all. */
#pragma once

#include "launcher/test_cluster/cluster_log.h"
#include "launcher/test_cluster/cluster_spec.h"
#include "launcher/test_cluster/registry.h"

/* For the cluster's own process. `socket` is listening for commands. Returns the exit status. */
int cluster_owner_run(const struct cluster *cluster, const struct cluster_spec *spec,
                      struct cluster_log log, int socket);

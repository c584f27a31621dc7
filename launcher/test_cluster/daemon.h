/* Starts the process behind a test cluster, detached from the command that asked for it. */
#pragma once

#include "launcher/test_cluster/cluster_spec.h"
#include "launcher/test_cluster/control_client.h"

/* Adds the cluster to the open registry, and starts its daemon in a session of its own. If `owner`
 * is given, it holds the cluster from before there is a process. */
bool daemon_start(const struct registry *registry, const struct cluster_spec *spec,
                  struct cluster *cluster, struct control_client *owner, struct error *err);

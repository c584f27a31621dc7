/* How a test cluster differs from one that `init` makes and `run` starts. */
#pragma once

#include "flags/plan.h"
#include "launcher/test_cluster/cluster_spec.h"

/* Trades durability for time, and memory too if its start `is_awaited`. It does so through this
 * process's environment. What the user has set there stays. */
void cluster_defaults_set_environment(bool is_awaited);

/* Makes a new etcd serve sooner, through this process's environment. */
void cluster_defaults_shorten_election(void);

/* Adds the defaults of a test cluster, and refuses a plan that listens beyond loopback, or keeps
 * its data elsewhere. It borrows `folder`, the cluster's own. */
void cluster_defaults_adjust_plan(struct plan *plan, const struct cluster_spec *spec,
                                  const char *folder);

/* Whether kube-apiserver stores all in the cluster's own etcd, as no overlay says otherwise. */
bool cluster_defaults_has_own_etcd(const struct plan *plan);

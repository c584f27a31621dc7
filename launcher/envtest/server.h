/* envtest's kube-apiserver: a test cluster on envtest's etcd, which this process holds.
 *
 * envtest takes the first answer from /healthz for the end of the start. So kube-apiserver listens
 * on a private port, and envtest's own is relayed to it only once the hooks are ready too. */
#pragma once

#include "launcher/supervisor/settings.h"
#include "launcher/test_cluster/cluster_settings.h"

/* Blocks until it is signalled, the tests' process has died, or the cluster has failed. Logs any
 * failure, and copies the cluster's log to standard error. */
bool envtest_server_run(struct arena *arena, const struct run_settings *run,
                        const struct cluster_settings *own);

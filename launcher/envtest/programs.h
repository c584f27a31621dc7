/* The two servers that envtest starts from davit's folder. envtest stops them only if the tests'
 * process lives to, so each watches for that process's death itself. */
#pragma once

#include "launcher/supervisor/settings.h"
#include "launcher/test_cluster/cluster_settings.h"

/* The real etcd. `words` are the program and its flags. Blocks. `status` is waitpid's. */
bool envtest_etcd_run(const struct texts *words, int *status, struct error *err);

/* Holds a test cluster on envtest's etcd. envtest takes the first answer from /healthz for the end
 * of the start, so envtest's port is relayed to kube-apiserver only once the hooks are ready too.
 *
 * Blocks until it is signalled, the tests' process has died, or the cluster has failed. Logs any
 * failure, and copies the cluster's log to standard error. */
bool envtest_server_run(struct arena *arena, const struct run_settings *run,
                        const struct cluster_settings *own);

/* None unless the options ask for some, as envtest's suites set their pods' status themselves. */
void envtest_choose_nodes(struct run_settings *run);

/* Tries pods on a running cluster whose PodSecurity labels may still be catching up with its SCC
 * grants. It blocks. */
#pragma once

#include "launcher/admit/live_cluster.h"

/* As `live_cluster_try`, but it tries again, for some seconds, while a label is behind.
 * `namespaces` has those of the cluster, by name. */
bool live_labels_try(struct arena *arena, struct live_cluster *cluster, json_t *namespaces,
                     struct dry_run *runs, size_t count, struct error *err);

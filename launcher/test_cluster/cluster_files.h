/* Fills a new test cluster's folder, and reserves its ports. */
#pragma once

#include "launcher/test_cluster/cluster_spec.h"
#include "launcher/test_cluster/registry.h"

/* `settings` are those to run it with: the spec's, pointed at these files and ports. */
bool cluster_files_write(struct arena *arena, const struct cluster *cluster,
                         const struct cluster_spec *spec, struct run_settings *settings,
                         struct error *err);

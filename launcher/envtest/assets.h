/* Writes the folder that envtest is given as KUBEBUILDER_ASSETS. Its kube-apiserver and etcd are
 * scripts that call this davit, with every binary and file named by its absolute path. */
#pragma once

#include "launcher/test_cluster/cluster_spec.h"

/* `folder` is absolute. It replaces the programs only in a folder that it made. */
bool assets_write(const char *folder, const struct cluster_spec *spec, struct error *err);

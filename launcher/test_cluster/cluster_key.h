/* A test cluster's key: a digest of each thing that it is made from, with that thing's name. */
#pragma once

#include "launcher/supervisor/settings.h"
#include "launcher/test_cluster/cluster_settings.h"
#include "lib/base/error.h"

struct key_sources {
    const struct run_settings *run;
    struct cluster_options options;
    struct texts configs;  /* their paths */
    struct texts overlays; /* their texts */
    const struct hook_manifests *manifests;
    const struct findings *problems; /* of reading those */
    struct texts built;              /* the manifests of each kustomization */
};

bool cluster_key_make(struct arena *arena, const struct key_sources *sources, const char **key,
                      struct error *err);

#define CLUSTER_KEY_BUILD "build of davit"
#define CLUSTER_KEY_VARIABLES "ETCD_, KUBE_ or Go variables"

/* The names of the parts of `key` that `other` has differently, or lacks. */
struct texts cluster_key_compare(struct arena *arena, const char *key, const char *other);

/* One digest, which is the same for any two clusters that store the same objects as they start. */
const char *cluster_key_for_seed(struct arena *arena, const char *key);

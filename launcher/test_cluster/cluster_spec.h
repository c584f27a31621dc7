/* What a test cluster is made from: its settings, with all that can be read only once. */
#pragma once

#include "launcher/supervisor/settings.h"
#include "launcher/test_cluster/cluster_settings.h"
#include "lib/base/error.h"

struct overlay {
    const char *path; /* NULL for one from a pipe, which cannot be read again */
    const char *text;
};

struct cluster_spec {
    struct run_settings run; /* with the binaries and the controllers that the options imply */
    struct cluster_settings own;
    struct {
        struct overlay *items;
        size_t count;
    } overlays;
    struct texts built; /* the manifests of each kustomization */
    const char *key;    /* two clusters with the same one are as good as each other */
};

bool cluster_spec_read(struct arena *arena, const struct run_settings *run,
                       const struct cluster_settings *own, struct cluster_spec *spec,
                       struct error *err);

/* Whether the files are still as they were when the key was made. */
bool cluster_spec_is_current(const struct cluster_spec *spec);

/* Paths to an empty config and then the overlays, which are good for the life of this process. */
struct texts cluster_spec_list_configs(struct arena *arena, const struct cluster_spec *spec);

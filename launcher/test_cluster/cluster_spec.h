/* What a test cluster is made from. Two with the same key are as good as each other. */
#pragma once

#include "launcher/supervisor/settings.h"
#include "lib/base/error.h"

struct overlay {
    const char *path; /* NULL for one from a pipe, which cannot be read again */
    const char *text;
};

struct cluster_spec {
    const struct run_settings *settings;
    struct {
        struct overlay *items;
        size_t count;
    } overlays;
    const char *key;
};

bool cluster_spec_read(struct arena *arena, const struct run_settings *settings,
                       struct cluster_spec *spec, struct error *err);

/* Whether the files are still as they were when the key was made. */
bool cluster_spec_is_current(const struct cluster_spec *spec);

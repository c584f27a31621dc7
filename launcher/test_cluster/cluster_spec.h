/* What a test cluster is made from. Two with the same key are as good as each other. */
#pragma once

#include "launcher/cli/options.h"
#include "lib/base/error.h"

struct overlay {
    const char *path; /* NULL for one from a pipe, which cannot be read again */
    const char *text;
};

struct recipe {
    const struct options *options;
    struct {
        struct overlay *items;
        size_t count;
    } overlays;
    const char *key;
};

bool recipe_read(struct arena *arena, const struct options *options, struct recipe *recipe,
                 struct error *err);

/* Whether the files are still as they were when the key was made. */
bool recipe_is_current(const struct recipe *recipe);

/* Keeps a binary's capabilities on disk until the binary's file changes. The cache is only ever a
 * saving: one that is missing, damaged or unwritable is passed over in silence. */
#pragma once

#include "flags/capabilities.h"

struct cache {
    const char *program; /* "kube-apiserver", a companion, or "etcd" for its version alone */
    const char *binary;
    const char *folder; /* NULL for no cache */
    const char *path;
    const char *stamp; /* the format's version and the binary's identity */
};

/* Call before asking the binary anything, so that answers are never filed under a newer file. */
struct cache cache_open(struct arena *arena, const char *folder, const char *program,
                        const char *binary);

/* From the cache, or else from the binary, whose description is then stored. */
bool cache_describe(const struct cache *cache, struct capabilities *capabilities,
                    struct error *err);

void cache_store(const struct cache *cache, const struct capabilities *capabilities);

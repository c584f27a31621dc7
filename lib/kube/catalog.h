/* Finds the resource that a person means by "po", "Pod" or "deploy.v1.apps", as kubectl does. */
#pragma once

#include "lib/kube/api.h"

enum {
    CATALOG_LANES = 8 /* requests at a time, to a server that has no aggregated discovery */
};

struct resource {
    const char *group; /* "" for the core */
    const char *version;
    const char *plural;
    const char *singular;
    const char *kind;
    struct texts short_names;
    bool is_namespaced;
};

/* In the server's order of preference. */
struct resources {
    struct resource *items;
    size_t count;
};

/* The caller fills the first part and zeroes the rest. It must not move while in use. The resource
 * that is found lives in the arena, and a failure only as long as the call. */
struct catalog {
    struct arena *arena;
    struct api api;
    const char *type;
    int timeout_ms;
    void (*on_found)(const struct resource *resource, const char *failure, void *context);
    void *context;

    struct resources resources;
    struct {
        struct catalog_version *items;
        size_t count;
    } versions;
    size_t asked;
    size_t answered;
    struct texts unreadable; /* group versions */
    struct api_call call;
};

void catalog_find(struct catalog *catalog);
void catalog_cancel(struct catalog *catalog);

/* "apps/v1", or "v1". */
const char *resource_api_version(struct arena *arena, const struct resource *resource);

/* `namespace` is NULL for all namespaces, and `name` for the collection. */
const char *resource_path(struct arena *arena, const struct resource *resource,
                          const char *namespace, const char *name);

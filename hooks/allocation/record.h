/* The record by which replicas share the allocation of blocks to namespaces, and the pure function
 * that advances it.
 *
 *   {"lap": 0, "next": ID, "claims": {UID: {"name", "version", "ids", "level"}}}
 *
 * A cursor, `next`, goes round the pool, so a freed block is reused last. A block is claimed in the
 * record before its namespace is patched. Any replica may send that patch, which holds only for the
 * claim's version of the namespace. Within a lap the cursor alone keeps blocks apart. Whoever sees
 * a new lap must list the namespaces afresh before it claims anything. */
#pragma once

#include "admission/plugins/scc/pool.h"
#include "lib/base/map.h"

/* What allocation knows of one namespace. It owns what it points to. */
struct namespace_state {
    struct arena arena;
    const char *name;
    const char *uid;
    int64_t version;
    json_t *annotations;    /* NULL unless it needs a block; then those of the three that it has */
    struct id_ranges taken; /* the numbers of the blocks that it overlaps */
};

struct namespace_state *namespace_state_new(const struct id_pool *pool, const json_t *namespace);
void namespace_state_free(void *state);

struct allocation_view {
    const struct id_pool *pool;
    struct map namespaces;  /* by name */
    bool expects_openshift; /* whose allocator may start at any time */
    int64_t version;        /* up to which every change to a namespace has been seen */
};

/* Returns the next record, which is equal to this one if there is nothing to do. `*starved` is how
 * many namespaces must do without because every block is taken. */
json_t *allocation_advance(const json_t *record, const struct allocation_view *view,
                           size_t *starved);

/* False if the next record differs only by claims that it has dropped, which can wait. */
bool allocation_is_worth_storing(const json_t *record, const json_t *next);

/* The namespace to patch for a claim, or NULL if it is not as the claim found it. */
struct namespace_state *allocation_find_target(const struct allocation_view *view, const char *uid,
                                               const json_t *claim);

/* A new merge patch, which adds the annotations that the namespace lacks. */
json_t *allocation_make_patch(const struct namespace_state *namespace, const json_t *claim);

/* The numbered blocks of ids, each with an SELinux level, that namespaces are given. */
#pragma once

#include "admission/plugins/scc/ranges.h"
#include "lib/base/error.h"

struct id_pool {
    struct id_range ids;
    int64_t block_size;
    const char *level_prefix; /* as in "s0:" */
    int categories;           /* in a level */
    int category_count;       /* that there are to choose from */
    int64_t levels_per_block; /* a block gets the first of them */
};

/* OpenShift's defaults. */
extern const struct id_pool id_pool_default;

/* The first takes "START-END/SIZE", and the second "PREFIX/CATEGORIES" or
 * "PREFIX/CATEGORIES,COUNT". */
bool id_pool_parse_ids(const char *text, struct id_pool *pool, struct error *err);
bool id_pool_parse_levels(struct arena *arena, const char *text, struct id_pool *pool,
                          struct error *err);

/* As many as have both ids and a level. */
int64_t id_pool_count(const struct id_pool *pool);

int64_t id_pool_first_id(const struct id_pool *pool, int64_t block);
const char *id_pool_format_ids(struct arena *arena, const struct id_pool *pool, int64_t block);
const char *id_pool_format_level(struct arena *arena, const struct id_pool *pool, int64_t block);

/* Adds the numbers of the blocks that a namespace's annotations overlap. */
void id_pool_find_taken(struct arena *arena, const struct id_pool *pool, const json_t *annotations,
                        struct id_ranges *blocks);

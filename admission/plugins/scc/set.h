/* A cluster's SCCs, in the order in which a pod is held against them. */
#pragma once

#include "admission/plugins/scc/constraint.h"

struct scc_set;

struct scc_list {
    const struct scc **items;
    size_t count;
};

struct scc_set *scc_set_new(void);
void scc_set_free(struct scc_set *set);

/* Adds or replaces the one of this name, or removes it if `object` is NULL. Returns the new one. */
const struct scc *scc_set_put(struct scc_set *set, const char *name, json_t *object);

/* Both are borrowed until the next change. */
const struct scc *scc_set_get(const struct scc_set *set, const char *name);
struct scc_list scc_set_list(const struct scc_set *set);

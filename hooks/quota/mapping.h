/* Which quotas select which namespaces, both ways. It is indexed by label and annotation, so a
 * change costs about as much as the matches that it affects. */
#pragma once

#include "lib/base/map.h"

#include <jansson.h>

/* A namespace or a quota. */
struct party {
    json_t *facts;            /* a namespace's metadata, or a quota's selector */
    struct index_link *links; /* one for each term under which it is in the index */
    size_t link_count;
    struct map partners; /* the parties of the other side that it is mapped to */
    char name[];
};

struct mapping_side {
    struct map parties;
    struct map index; /* from a term to its parties */
};

/* Starts zeroed, but for the callback, which may be NULL and must not change the mapping. */
struct mapping {
    struct mapping_side namespaces;
    struct mapping_side quotas;
    size_t pair_count;
    void (*on_pair_changed)(const char *quota, const char *namespace, void *context);
    void *context;
};

/* NULL removes it. A selector must be valid. */
void mapping_set_namespace(struct mapping *mapping, const char *name, const json_t *metadata);
void mapping_set_quota(struct mapping *mapping, const char *name, json_t *selector);

/* NULL if it is not known. */
const struct party *mapping_namespace(const struct mapping *mapping, const char *name);
const struct party *mapping_quota(const struct mapping *mapping, const char *name);

void mapping_clear(struct mapping *mapping);

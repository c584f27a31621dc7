/* Which quotas select which namespaces, both ways. It is indexed by label and annotation, so a
 * change costs about as much as the matches that it affects. */
#pragma once

#include "lib/base/map.h"
#include "lib/base/texts.h"

#include <jansson.h>
#include <stdbool.h>

struct mapping_size {
    size_t namespaces;
    size_t quotas;
    size_t pairs;
};

struct mapping;

/* The callback may be NULL, and must not change the mapping. */
struct mapping *mapping_new(void (*on_pair_changed)(const char *quota, const char *namespace,
                                                    void *context),
                            void *context);
void mapping_free(struct mapping *mapping);

/* Each keeps a reference, to JSON that must not change. NULL removes it. A selector must be valid.
 */
void mapping_set_namespace(struct mapping *mapping, const char *name, json_t *metadata);
void mapping_set_quota(struct mapping *mapping, const char *name, json_t *selector);

bool mapping_has_namespace(const struct mapping *mapping, const char *name);
struct texts mapping_list_namespaces(struct arena *arena, const struct mapping *mapping);

/* Sets of names: each is both key and value. They are empty for what is not known. */
const struct map *mapping_quotas_of(const struct mapping *mapping, const char *namespace);
const struct map *mapping_namespaces_of(const struct mapping *mapping, const char *quota);

struct mapping_size mapping_size(const struct mapping *mapping);

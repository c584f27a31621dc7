/* Whether the keys of an EncryptionConfiguration open the values in a database. */
#pragma once

#include "lib/base/file.h"

#include <jansson.h>

struct database_survey {
    bool has_cluster;
    const char *missing_keys; /* says which keys its current values need and lack, or is NULL */
};

/* `database` is all or part of a mapped file. `root` is what stands before the slash of each
 * resource's keys; others are passed over. A KMS counts as there if the config names it.
 * `rules` are as in encryption_rules.h. */
bool encryption_keys_survey(struct arena *arena, struct file_mapping database, const char *root,
                            const json_t *rules, struct database_survey *survey, struct error *err);

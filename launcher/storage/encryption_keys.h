/* The keys of an EncryptionConfiguration, and whether they open the values in a database.
 * A key is called as in a value's prefix, such as "secretbox:v1:key1". */
#pragma once

#include "lib/base/file.h"

#include <jansson.h>

/* A new object with an array of secrets for each key's name, as each resource has keys of its own.
 * A text that is NULL or no such config has none. */
json_t *encryption_keys_read(const char *text);

struct database_survey {
    bool has_cluster;
    const char *missing_keys; /* says which keys its current values need and lack, or is NULL */
};

/* `database` is all or part of a mapped file. `root` is what stands before the slash of each
 * resource's keys; others are passed over. A KMS counts as there if the config names it. */
bool encryption_keys_survey(struct arena *arena, struct file_mapping database, const char *root,
                            const json_t *keys, struct database_survey *survey, struct error *err);

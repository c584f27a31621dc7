/* Gathers all that is wrong with a Route, field by field. */
#pragma once

#include "admission/plugins/guard.h"

struct faults {
    struct arena *arena;
    struct texts errors;
    const char *first_field;
};

/* `error` is in the words of Kubernetes, such as "Required value". */
void faults_add(struct faults *faults, const char *field, const char *error);
void faults_add_invalid(struct faults *faults, const char *field, const json_t *value,
                        const char *detail);

/* The member at `path` below the field `parent`, which is "" at the top. It is NULL if it is
 * absent, and also, with a fault, if it has another type. */
const json_t *faults_read(struct faults *faults, const json_t *owner, const char *parent,
                          const char *path, json_type type);

/* The same for a string, with "" in place of NULL. */
const char *faults_read_text(struct faults *faults, const json_t *owner, const char *parent,
                             const char *path);

/* "parent.path". */
const char *faults_field(struct faults *faults, const char *parent, const char *path);

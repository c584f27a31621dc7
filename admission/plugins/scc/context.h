/* A security context, of the pod or of one container, while an SCC's strategies work on it. */
#pragma once

#include "admission/plugins/scc/fit.h"

struct security_context {
    struct fit *fit;
    const struct security_context *pod;    /* NULL if this is the pod's */
    const struct pod_container *container; /* likewise */
    const json_t *given;
    json_t *changes;
};

/* Its own value with the changes so far, or NULL. The second falls back on the pod's. */
json_t *context_get(const struct security_context *context, const char *key);
json_t *context_get_effective(const struct security_context *context, const char *key);

/* Takes over the value, which is NULL to remove the key. Setting what is there is no change. */
void context_set(const struct security_context *context, const char *key, json_t *value);

/* Records a violation by the value of `key`, which may go on to name a part of it. */
void context_reject(const struct security_context *context, const char *key, const char *error,
                    const char *remedy);

/* Where the effective value of `key` is written, or else would be. */
const char *context_field(const struct security_context *context, const char *key);

void fit_add_violation(struct fit *fit, struct violation violation);

/* Whether more violations would only be counted, so that their texts need not be made. */
bool fit_is_full(struct fit *fit);

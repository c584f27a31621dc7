/* Which SCCs the service accounts of each namespace may use, and so which PodSecurity level it
 * needs. It is told of one object at a time, in any order, and keeps little of each. */
#pragma once

#include "admission/plugins/security_level.h"

#include <jansson.h>
#include <stdbool.h>

enum grant_source {
    GRANTS_SCCS,
    GRANTS_ACCOUNTS,
    GRANTS_CLUSTER_ROLES,
    GRANTS_ROLES,
    GRANTS_CLUSTER_BINDINGS,
    GRANTS_BINDINGS,
    GRANT_SOURCES,
};

/* The level of this namespace may be about to change, or that of any if it is "". It is called in
 * the middle of a change, so it must not use the grants. */
typedef void grants_callback(const char *namespace, void *context);

struct grants;

/* The callback may be NULL. */
struct grants *grants_new(grants_callback *on_change, void *context);
void grants_free(void *value); /* grants, as a hook owns them */

/* `key` is "namespace/name" or "name", and `object` is NULL once it is gone. */
void grants_put(struct grants *grants, enum grant_source source, const char *key, json_t *object);

/* The loosest level among those SCCs, or restricted if there is none. */
enum security_level grants_level(const struct grants *grants, const char *namespace,
                                 bool range_has_root);

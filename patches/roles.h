/* The cluster roles and bindings that OpenShift adds to upstream's. */
#pragma once

#include "lib/base/error.h"

#include <jansson.h>

/* A new array of ClusterRoles and ClusterRoleBindings. */
json_t *roles_make(void);

/* A new ClusterRole with the rules that come with the APIService of this name; or NULL. */
json_t *roles_make_for_api(const char *apiservice);

/* Adds to `stored` the rules, subjects and labels of `wanted` that it lacks, and takes nothing
 * away, as upstream does for its own roles. One that opted out of updates is left as it is. */
bool roles_merge(json_t *stored, json_t *wanted, struct error *err);

/* The cluster roles and bindings that OpenShift adds to upstream's. */
#pragma once

#include "lib/base/error.h"

#include <jansson.h>

/* A new array of ClusterRoles and ClusterRoleBindings, for a cluster that has the APIServices whose
 * names are the keys of `apiservices`. */
json_t *roles_make(const json_t *apiservices);

/* Fails if `stored`, which may be NULL, is a binding that no update can make into `wanted`. */
bool roles_check(const json_t *stored, const json_t *wanted, struct error *err);

/* A copy of `stored` with the rules, subjects and labels of `wanted` that it lacks. It takes
 * nothing away, as upstream does for its own roles, and one that opted out of updates is left as it
 * is. */
json_t *roles_merge(const json_t *stored, void *wanted);

/* False while an aggregated role lacks its rules, or those that it gathers from the role `below`.
 * Either may be NULL. */
bool roles_is_filled(const json_t *role, const json_t *below);

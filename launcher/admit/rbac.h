/* RBAC's decisions, from roles and bindings that are in no cluster. */
#pragma once

#include "admission/plugins/facts.h"

#include <stdbool.h>

struct rbac;

/* It starts with upstream's cluster-admin, and with admin, edit and view for others to add to. */
struct rbac *rbac_new(void);
void rbac_free(struct rbac *rbac);

/* Rewrites a binding of authorization.openshift.io as RBAC's own, and leaves anything else. */
void rbac_convert(json_t *object);

/* Keeps a reference to a role or a binding, and ignores any other kind. A later one replaces an
 * earlier one of its name. A namespaced one must name its namespace. */
void rbac_add(struct rbac *rbac, json_t *object);

/* Call it once, after the last object and before the first question. */
void rbac_finish(struct rbac *rbac);

bool rbac_allows(const struct rbac *rbac, const char *namespace, const struct access *access);

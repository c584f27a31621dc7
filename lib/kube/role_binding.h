/* What an RBAC binding names. `namespace` is the binding's own, or "" for a ClusterRoleBinding. The
 * caller frees each text. */
#pragma once

#include <jansson.h>

#define ACCOUNT_USER_PREFIX "system:serviceaccount:"

/* "NAMESPACE/NAME" for a Role, "/NAME" for a ClusterRole, or NULL if it can bind no such role. */
char *role_binding_role(const char *namespace, const json_t *binding);

/* "User/NAME" or "Group/NAME" for one of its subjects. A service account is given as its user. */
char *role_binding_subject(const char *namespace, const json_t *subject);

/* The RoleBindingRestrictions that RestrictSubjectBindings reads. */
#pragma once

#include <jansson.h>

#define RESTRICTION_GROUP "authorization.openshift.io"
#define RESTRICTION_PLURAL "rolebindingrestrictions"

/* A new reference. */
json_t *restriction_make_crd(void);

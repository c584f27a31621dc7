/* The fields of a SecurityContextConstraints object, and what follows from their types: a check of
 * its shape, and the form in which OpenShift stores it. */
#pragma once

#include "lib/base/error.h"

#include <jansson.h>

#define SCC_GROUP "security.openshift.io"
#define SCC_PLURAL "securitycontextconstraints"
#define SCC_KIND "SecurityContextConstraints"
#define SCC_COLLECTION "/apis/" SCC_GROUP "/v1/" SCC_PLURAL

/* Whether each field has its type. */
bool scc_check_shape(json_t *scc, struct error *err);

/* Writes out the empty fields that OpenShift always writes, and removes those that it never does.
 * Fields that davit does not know stay. */
void scc_normalize(json_t *scc);

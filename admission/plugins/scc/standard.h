/* The SCCs that OpenShift ships, and the roles and bindings that go with them. A release is the N
 * of OpenShift 4.N. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum {
    SCC_OLDEST_RELEASE = 11,
    SCC_NEWEST_RELEASE = 21,
    KUBERNETES_MINOR_OFFSET = 13, /* OpenShift 4.N has Kubernetes 1.(N + 13) */
};

/* New arrays. With `grants_restricted`, everyone may use `restricted` too, as in OpenShift 3. */
json_t *scc_make_standard(int release);
json_t *scc_make_roles(int release, bool grants_restricted);

/* The release that brought the standard SCC of this name, or 0 if all have it or none does. */
int scc_first_release(const char *name);

/* The SCCs that OpenShift ships, and the roles and bindings that go with them. */
#pragma once

#include "admission/plugins/scc/set.h"

/* New arrays. With `grants_restricted`, everyone may use `restricted` too, as in OpenShift 3. */
json_t *scc_make_standard(void);
json_t *scc_make_roles(bool grants_restricted);

/* The name of one that the set lacks, or NULL. */
const char *scc_find_missing_standard(const struct scc_set *set);

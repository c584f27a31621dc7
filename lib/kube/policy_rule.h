/* One rule of an RBAC role, held against a request. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct policy_request {
    const char *verb;
    const char *group;
    const char *resource; /* may have a subresource, as in "pods/log" */
    const char *name;     /* may be NULL */
    const char *url;      /* instead of the last three, for a request that names no resource */
};

bool policy_rule_allows(const json_t *rule, const struct policy_request *request);

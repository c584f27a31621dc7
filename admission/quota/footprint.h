/* What one object uses of a quota, as upstream's ResourceQuota reckons it.
 * A resource is named as in a quota: "pods", or "deployments.apps". */
#pragma once

#include "admission/quota/usage.h"

#include <time.h>

/* It owns its memory. A zeroed one uses nothing. */
struct footprint {
    struct usage usage;
    json_t *scopes; /* each scope that it is in, with its values where the scope has them */
};

struct footprint footprint_measure(const char *resource, const json_t *object, time_t now);
void footprint_clear(struct footprint *footprint);

/* Whether more than the object's metadata counts, so that an update can change its footprint. */
bool footprint_needs_spec(const char *resource);

/* The resource whose objects use up a name of `hard`, or NULL if nothing does. Borrowed from it. */
const char *footprint_resource_of(const char *name);

/* Another whose objects do, on a server where devices are extended resources; or NULL. */
const char *footprint_second_resource_of(const char *name);

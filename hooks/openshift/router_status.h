/* The status that OpenShift's default router gives a Route. All here is pure. */
#pragma once

#include "lib/base/arena.h"

#include <jansson.h>
#include <stdbool.h>

/* The host that the Route asks for, or "". */
const char *router_host(struct arena *arena, const json_t *route, const char *domain);

/* Whether a change to a Route can matter to the others that ask for its host. */
bool router_claim_differs(const json_t *before, const json_t *after);

/* The Route's new `status.ingress`, or NULL if it is right as it is. `rivals` is an object whose
 * members are all Routes that ask for the same host, this one too, in the order of their asking. */
json_t *router_want_ingress(const json_t *route, json_t *rivals, const char *domain, json_t *now);

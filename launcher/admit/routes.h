/* How `davit admit` judges a Route: as OpenShift's own API server would, for a project's admin. */
#pragma once

#include "admission/plugins/route/route.h"

/* The guards for Routes are on unless a config has turned them off. */
struct guard_set routes_make_guards(const struct guard_set *given);

/* The same facts, but the user may choose a host and a certificate. */
struct facts routes_make_facts(struct facts given);

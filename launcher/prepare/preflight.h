/* What must be true of this machine for a plan to run: its files, keys and certificates. */
#pragma once

#include "flags/plan.h"
#include "launcher/cli/options.h"

/* Adds an `invalid` finding to the plan for each problem, and a `dropped` one for each warning.
 * Returns the etcd binary, if the plan needs one and there is one. */
const char *preflight_check(struct plan *plan, const struct options *options);

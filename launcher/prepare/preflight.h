/* What kube-apiserver needs of a plan and of this machine: its files, keys and certificates. */
#pragma once

#include "flags/plan.h"

/* Adds an `invalid` finding to the plan for each problem, and a `dropped` one for each warning. The
 * config must be readable. */
void preflight_check(struct plan *plan);

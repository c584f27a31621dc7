/* Finds the workloads, claims and Routes of a cluster that are not ready, each with its cause. */
#pragma once

#include "lib/base/texts.h"

#include <jansson.h>

/* A line for each. `objects` has the workloads, their pods, the claims, the Routes and the events.
 * With `only_stuck`, it leaves out all but those that time alone will not mend. */
struct texts unready_list(struct arena *arena, const json_t *objects, bool only_stuck);

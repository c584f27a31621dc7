/* Makes up the ranges of a namespace that is not known. A pod cannot count on any one id or level,
 * so they are ranges that it does not name. */
#pragma once

#include "admission/plugins/scc/pool.h"

/* A new object of annotations. `pod` may be NULL. */
json_t *assume_ranges(const struct id_pool *pool, const json_t *pod);

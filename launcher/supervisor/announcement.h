/* The lines that tell the user that all is ready: once, and again after each time that it was not.
 */
#pragma once

#include "flags/plan.h"

#include <stdint.h>

/* The first one also says how to reach the server. */
void announcement_log(const struct plan *plan, int64_t elapsed_ms, bool is_first);

/* Decides which of davit's own guards are on. */
#pragma once

#include "admission/plugins/table.h"
#include "flags/plan.h"

/* What the config says of them, in any of its places. It starts zeroed. */
struct guard_requests {
    struct values on[GUARD_COUNT]; /* each that is not overruled */
    bool is_forced_off[GUARD_COUNT];
    bool lacks_webhooks; /* one of the two webhook plugins is off */
};

void guards_plan(struct plan *plan, const struct guard_requests *requests);

/* Decides when a ledger no longer needs a charge, because the leader's count has its object or the
 * write can no longer happen. */
#pragma once

#include "hooks/quota/shares.h"

struct charge_sweep {
    struct quota_view view;
    const json_t *limited; /* the resources that any quota limits, as keys */
    int64_t term;
    int64_t now_ms;
};

/* Drops each spent charge from the draft of a ledger, and marks those that the count covers. Ages
 * are by this replica's own clock: `*first_seen` keeps when it first saw each charge, from one call
 * to the next. It starts as NULL, and the caller frees it. */
void charges_sweep(const struct charge_sweep *sweep, json_t **first_seen, json_t *draft);

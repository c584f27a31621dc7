/* Decides which of davit's own guards are on, and has each read its config. */
#pragma once

#include "admission/config/entry.h"
#include "admission/plugins/table.h"

/* What the config's lists say of them. It starts zeroed. */
struct guard_requests {
    struct values on[GUARD_COUNT];        /* each that is not overruled */
    const struct value *off[GUARD_COUNT]; /* what forces it off, or NULL */
    bool lacks_webhooks;                  /* one of the two webhook plugins is off */
};

/* Adds to `requests` what the config's authorizers ask for. */
void guards_plan(struct plan *plan, struct guard_requests *requests,
                 const struct plugin_entries *entries);

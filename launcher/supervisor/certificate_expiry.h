/* Keeps an eye on when the plan's certificates end, and warns once a day of each that is near it.
 * They are read again and again, because the children pick up a renewed one without a restart. */
#pragma once

#include "flags/plan.h"

#include <event2/event.h>

struct certificate_status {
    const char *path;
    time_t until; /* as it was last readable */
    bool ends_soon;
};

struct certificate_statuses {
    struct certificate_status *items;
    size_t count;
};

struct certificate_expiry;

struct certificate_expiry *certificate_expiry_new(struct event_base *loop);

/* Borrows the plan until the next call. What is near its end now has just been warned of. */
void certificate_expiry_follow(struct certificate_expiry *expiry, const struct plan *plan);

/* Reads the files first, unless that was done a moment ago. */
struct certificate_statuses certificate_expiry_status(struct arena *arena,
                                                      struct certificate_expiry *expiry);

/* Accepts NULL. */
void certificate_expiry_free(struct certificate_expiry *expiry);

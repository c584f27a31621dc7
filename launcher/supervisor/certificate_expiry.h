/* Monitors when the plan's certificates end, and warns once a day of each that is near it.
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

/* `on_change` follows each reading. */
struct certificate_expiry *certificate_expiry_new(struct event_base *loop,
                                                  void (*on_change)(void *context), void *context);

/* Borrows the plan until the next call. What is near its end now has just been warned of. */
void certificate_expiry_follow(struct certificate_expiry *expiry, const struct plan *plan);

/* Has the files read in the background, unless that was done a moment ago. */
void certificate_expiry_refresh(struct certificate_expiry *expiry);
bool certificate_expiry_is_reading(const struct certificate_expiry *expiry);

struct certificate_statuses certificate_expiry_status(struct arena *arena,
                                                      const struct certificate_expiry *expiry);

/* Accepts NULL. */
void certificate_expiry_free(struct certificate_expiry *expiry);

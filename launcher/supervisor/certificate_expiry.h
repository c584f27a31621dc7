/* Keeps an eye on when the plan's certificates end. They are read again and again, because both
 * children pick up a renewed one without a restart. */
#pragma once

#include "flags/plan.h"
#include "lib/net/pem.h"

#include <event2/event.h>

struct expiry_entry {
    const struct plan_certificate *certificate;
    struct validity validity; /* as it was last readable */
    time_t warned;
};

/* Starts zeroed, and must not move while in use. */
struct expiry {
    struct expiry_entry *items;
    size_t count;
    int64_t read_ms;
    struct event *timer;
};

void expiry_open(struct expiry *expiry, struct event_base *loop);

/* Borrows the plan until the next call. What is near its end now has just been warned of. */
void expiry_follow(struct expiry *expiry, const struct plan *plan);

/* Reads the files, unless that was done a moment ago, and warns once a day of each near its end. */
void expiry_refresh(struct expiry *expiry);

void expiry_close(struct expiry *expiry);

/* Notices that a config has changed on disk. It looks each file up by its path once a second, which
 * sees a write, a rename and a swapped symbolic link alike, on any file system. */
#pragma once

#include "flags/plan.h"

#include <event2/event.h>

/* Starts zeroed, and must not move while in use. */
struct lookout {
    json_t *stamps; /* by path */
    bool has_seen_change;
    struct event *timer;
    void (*on_change)(void *context);
    void *context;
};

/* Takes the config files as they are now for read. Call it just before they are. */
void lookout_mark(struct lookout *lookout, const struct texts *configs);

/* Adds the other files that a plan was made from. If it was refused, also those that it only
 * names, because a Secret may arrive after the ConfigMap that needs it. */
void lookout_add_plan(struct lookout *lookout, const struct plan *plan, bool was_refused);

void lookout_start(struct lookout *lookout, struct event_base *loop,
                   void (*on_change)(void *context), void *context);
void lookout_clear(struct lookout *lookout);

/* Runs the children and the hooks on one event loop. After each event it observes its parts, and
 * then takes the steps that the lifecycle calls for. */
#pragma once

#include "launcher/supervisor/startup.h"

/* The owner of a test cluster, which is never reloaded, and is killed rather than stopped. */
struct supervisor_owner {
    void (*on_open)(struct event_base *loop, void *context);
    void (*on_child_start)(const char *name, void *context);
    void (*on_state)(const json_t *state, void *context); /* whenever it may have changed */
    void (*on_close)(void *context);
    void *context;
};

/* Returns davit's exit status once every child has ended, and logs why. `owner` may be NULL. */
int supervisor_run(struct startup *startup, const struct run_settings *settings,
                   const struct supervisor_owner *owner);

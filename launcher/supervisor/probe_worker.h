/* Asks the binary what a reload needs to know. That can take seconds, so another process does it,
 * and the loop goes on supervising and answering the webhook. */
#pragma once

#include "launcher/supervisor/settings.h"
#include "lib/base/process.h"

#include <event2/event.h>

/* Starts zeroed. */
struct scout {
    struct process process;
    int report; /* a file in memory */
    struct event *deadline;
};

bool scout_start(struct scout *scout, struct event_base *loop, const struct run_settings *settings,
                 struct error *err);

/* Once it has been reaped: plans with what it learned, as `planning_run` would have. */
bool scout_finish(struct scout *scout, struct arena *arena, const struct run_settings *settings,
                  struct planning *planning, struct error *err);

/* Harmless if it is not running. */
void scout_stop(struct scout *scout);

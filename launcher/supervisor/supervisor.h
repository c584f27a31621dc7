/* Runs the children and the hooks on one event loop. Each event changes the lifecycle's state, and
 * then the steps that the state calls for are taken. */
#pragma once

#include "launcher/state/state_folder.h"
#include "launcher/supervisor/file_poller.h"
#include "launcher/supervisor/revision.h"
#include "lib/base/notify.h"

/* The owner of a throwaway cluster, which is never reloaded, and is killed rather than stopped. */
struct tenant {
    void (*adjust_plan)(struct plan *plan, const struct binary_settings *binaries);
    void (*on_open)(struct event_base *loop, void *context);
    void (*on_state)(const json_t *state, void *context); /* whenever it may have changed */
    void (*on_close)(void *context);
    void *context;
};

/* What is made ready before the loop runs. */
struct supervision {
    const struct tenant *tenant; /* or NULL */
    struct state_folder state_folder;
    struct notify notify;
    struct lookout lookout;
    struct revision *first; /* checked; the supervisor takes it over */
};

#define AUTO_SUPERVISION CLEANUP(supervision_clear)

/* `supervision` starts zeroed but for the tenant. Logs what is wrong, and makes nothing that a
 * signal would have to clean up after. */
bool supervision_prepare(struct supervision *supervision, const struct run_settings *settings);
void supervision_clear(struct supervision *supervision);

/* Returns davit's exit status once every child has ended, and logs why. */
int supervisor_run(struct supervision *supervision, const struct run_settings *settings);

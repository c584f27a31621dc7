/* Runs the children and the hooks on one event loop. After each event it observes its parts, and
 * then takes the steps that the lifecycle calls for. */
#pragma once

#include "hooks/runner.h"
#include "launcher/supervisor/startup.h"

/* What an owner may use until it is closed. */
struct supervisor_loan {
    struct event_base *loop;
    struct http_client *http;
    const struct plan *plan;
    const struct manifests *manifests;
    const struct runner *runner;
    void (*advance)(void *context); /* has the supervisor ask and tell the owner again */
    void *context;
};

enum server_start {
    START_LATER,
    START_AS_USUAL,
    START_FAST, /* etcd has the bootstrap objects, so the checks of those are not waited for */
};

/* The owner of a test cluster, which is never reloaded, and is killed rather than stopped. */
struct supervisor_owner {
    void (*on_open)(const struct supervisor_loan *loan, void *context);
    void (*on_storage_up)(void *context); /* before each start of kube-apiserver */
    enum server_start (*how_to_start)(void *context);
    void (*on_child_start)(const char *name, void *context);
    void (*on_state)(const json_t *state, void *context); /* whenever it may have changed */
    void (*on_close)(void *context);
    void *context;
};

/* Returns davit's exit status once every child has ended, and logs why. If a worker is
 * stuck then, it exits with that status instead. `owner` may be NULL. */
int supervisor_run(struct startup *startup, const struct run_settings *settings,
                   const struct supervisor_owner *owner);

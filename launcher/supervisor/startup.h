/* What is made ready before the loop runs: the state folder, and the first revision. */
#pragma once

#include "launcher/state/state_folder.h"
#include "launcher/supervisor/revision.h"
#include "lib/base/notify.h"

/* Starts zeroed. The supervisor releases the state folder and the revision. */
struct startup {
    struct state_folder state_folder;
    struct notify notify;
    bool is_hopeless;       /* it failed, and would again until the config is changed */
    json_t *stamps;         /* of the config's files, from before they were read */
    struct revision *first; /* accepted */
};

#define AUTO_STARTUP CLEANUP(startup_clear)

/* Changes the first plan before it is checked. */
struct plan_adjuster {
    void (*adjust)(struct plan *plan, const void *context);
    const void *context;
};

/* Logs what is wrong, and makes nothing that a signal would have to clean up after. `adjuster` may
 * be NULL. */
bool startup_prepare(struct startup *startup, const struct run_settings *settings,
                     const struct plan_adjuster *adjuster);

/* Once signals are caught: makes the run's secrets, and writes the first revision's files. */
bool startup_install(const struct startup *startup, struct arena *arena, struct secrets *secrets,
                     struct error *err);

void startup_clear(struct startup *startup);

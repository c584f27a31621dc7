/* One reading of the config: planned, checked, and with the files that it needs. A reload makes
 * another, and keeps the old one whole until the new one has proved itself. */
#pragma once

#include "launcher/prepare/credentials.h"
#include "launcher/prepare/ports.h"
#include "launcher/state/runtime_folder.h"
#include "launcher/supervisor/lifecycle.h"
#include "launcher/supervisor/settings.h"

struct revision {
    struct arena arena;
    struct planning planning;
    const struct plan *plan;
    struct hook_manifests hooks;
    int webhook_port;
    struct listeners listeners;
    struct {
        const char *path; /* NULL if the plan has no such child */
        const char *file; /* what that led to at the time */
        const char *stamp;
        bool is_proven; /* it has been ready */
    } programs[ROLE_COUNT];
    struct plan_files files; /* the plan's, and those that hold secrets */
    struct runtime runtime;
};

#define AUTO_REVISION CLEANUP(revision_release)

/* Empty, for the caller to fill `planning` in. */
struct revision *revision_new(void);

/* Makes the checks of `davit check`, and adds what they find to the plan's findings. */
void revision_inspect(struct revision *revision, const struct run_settings *settings);

/* Then checks the ports that `running`, which may be NULL, does not hold. Logs the findings. On
 * failure, `err` has the first that stands in the way. */
bool revision_check(struct revision *revision, const struct run_settings *settings,
                    const struct revision *running, struct error *err);

/* Works out the content of the files. */
bool revision_compose(struct revision *revision, const struct secrets *secrets, struct error *err);

/* Writes them into a new runtime folder, which goes when the revision does. */
bool revision_install(struct revision *revision, const struct run_settings *settings,
                      struct error *err);

/* Frees it, and sets the variable to NULL. Accepts NULL. */
void revision_release(struct revision **revision);

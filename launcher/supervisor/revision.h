/* One reading of the config: planned, checked, and with the files that its children need. A reload
 * makes another, and keeps the old one whole until the new one has proved itself. */
#pragma once

#include "launcher/front_door/front_door.h"
#include "launcher/prepare/ports.h"
#include "launcher/supervisor/children/table.h"
#include "launcher/supervisor/settings.h"
#include "lib/base/digest.h"

struct revision_child {
    const char *path; /* of its binary; NULL if the plan has no such child */
    const char *file; /* what that led to at the time */
    const char *stamp;
    struct plan_files files;
    struct plan_files read_once; /* by their paths, as they were when it was composed */
    struct texts replaced;       /* those of them for which it is given a copy in its folder */
    struct runtime folder;       /* where they are, once they have been installed */
    struct digest digest;        /* of all that its process is started from */
    bool is_proven;              /* it has been ready */
};

struct revision {
    int references;
    struct arena arena;
    struct planning planning;
    const struct plan *plan;
    const struct secrets *secrets;
    struct runtime_base base;
    bool is_reload; /* which is told `backups`, and does not look at their disk */
    struct backup_survey backups;
    struct runtime_base check_base; /* for HAProxy's check, in the place of `base`; or empty */
    const char *kubeconfig;         /* an administrator's, or NULL */
    int webhook_port;               /* as kube-apiserver is told, even if nothing listens there */
    struct listeners listeners;
    struct revision_child children[ROLE_SPARE];
    struct hook_inputs hooks;
    struct digest own_digest; /* of all that davit itself takes from it */
};

#define AUTO_REVISION CLEANUP(revision_release)

/* Empty, for the caller to fill `planning` in. The next five are then called in order, but a reload
 * composes before it accepts. Inspecting, checking and composing block. */
struct revision *revision_new(void);

/* Makes those checks of `davit check` that start no program, and adds to the plan's findings. */
void revision_inspect(struct revision *revision, const struct run_settings *settings);

/* The other one is HAProxy's. */
void revision_check_door(struct revision *revision);

/* Checks the ports that `running`, which may be NULL, does not hold, and logs all the findings. On
 * failure, `err` has the first that stands in the way. */
bool revision_accept(struct revision *revision, const struct texts *without,
                     const struct revision *running, struct error *err);

/* Works out the content of the files, and the digests. Borrows the secrets. */
bool revision_compose(struct revision *revision, const struct secrets *secrets, struct error *err);

/* Writes the files of these roles, each into a new folder unless it has one. */
bool revision_install(struct revision *revision, unsigned roles, struct error *err);

/* For the children of these roles, whose processes run on: their folders go to the new revision. */
void revision_carry_over(struct revision *old, struct revision *new, unsigned roles);

/* For a return from `failed` to `good`. The children get the content that was good of each file
 * that they read once, and an etcd that has served the data in a newer minor version stays. */
bool revision_prepare_return(struct revision *good, const struct revision *failed,
                             struct error *err);

/* The child's command line, with any such copies. */
void revision_make_command(struct arena *arena, const struct revision *revision, enum role role,
                           const struct child_launch *launch, struct command_line *command);

/* What a file that the child reads once held, or NULL. */
const char *revision_read_once(const struct revision *revision, enum role role, const char *path);

/* The roles that differ, and those that need them, as ROLE_BITs. */
unsigned revision_find_outdated(const struct revision *old, const struct revision *new);

/* Logs each difference, and returns whether any is in what davit itself takes from the config. */
bool revision_log_changes(const struct revision *old, const struct revision *new);

/* Whether each of its children has been ready. */
bool revision_is_proven(const struct revision *revision);

/* Without the door's folder and the slot. */
struct child_launch revision_launch(const struct revision *revision, enum role role);

struct front_door_inputs revision_door_inputs(const struct revision *revision);

/* It is freed, with its folders, when the last reference goes. Its memory stays for as long as a
 * worker has its plan as input. Both accept NULL, and the second sets the variable to NULL. */
struct revision *revision_retain(struct revision *revision);
void revision_release(struct revision **revision);

/* One reading of the config: planned, checked, and with the files that its children need. A reload
 * makes another, and keeps the old one whole until the new one has proved itself. */
#pragma once

#include "launcher/front_door/front_door.h"
#include "launcher/front_door/haproxy_check.h"
#include "launcher/prepare/ports.h"
#include "launcher/supervisor/children/table.h"
#include "launcher/supervisor/settings.h"
#include "lib/base/digest.h"

struct revision_child {
    const char *path; /* of its binary; NULL if the plan has no such child */
    const char *file; /* what that led to at the time */
    const char *stamp;
    struct plan_files files;
    struct runtime folder; /* where they are, once they have been installed */
    struct digest digest;  /* of all that its process is started from */
    bool is_proven;        /* it has been ready */
};

struct revision {
    int references;
    struct arena arena;
    struct planning planning;
    const struct plan *plan;
    const struct secrets *secrets;
    struct runtime_base base;
    int webhook_port; /* as kube-apiserver is told, even if nothing listens there */
    struct listeners listeners;
    struct revision_child children[ROLE_SPARE];
    struct hook_inputs hooks;
    struct digest own_digest; /* of all that davit itself takes from it */
};

#define AUTO_REVISION CLEANUP(revision_release)

/* Empty, for the caller to fill `planning` in. The next five are then called in order. */
struct revision *revision_new(void);

/* Makes those checks of `davit check` that start no process, and adds to the plan's findings. */
void revision_inspect(struct revision *revision, const struct run_settings *settings);

/* The other one is HAProxy's, and blocks. */
void revision_check_door(struct revision *revision);

/* Checks the ports that `running`, which may be NULL, does not hold, and logs all the findings. On
 * failure, `err` has the first that stands in the way. */
bool revision_accept(struct revision *revision, const struct texts *without,
                     const struct revision *running, struct error *err);

/* Works out the content of the files, and the digests. Borrows the secrets. */
bool revision_compose(struct revision *revision, const struct secrets *secrets, struct error *err);

/* Writes the files of these roles, each into a new folder unless it has one. */
bool revision_install(struct revision *revision, unsigned roles, struct error *err);

/* `revision_check_door` in two halves, for a caller that has HAProxy run in the background. The
 * first is false if there is nothing to check. */
bool revision_begin_door_check(struct revision *revision, struct haproxy_check_request *request);
void revision_end_door_check(struct revision *revision, const char *failure);

/* For the children of these roles, whose processes run on: their folders go to the new revision. */
void revision_carry_over(struct revision *old, struct revision *new, unsigned roles);

/* Whether each of its children has been ready. */
bool revision_is_proven(const struct revision *revision);

/* Without the door's folder and the slot. */
struct child_launch revision_launch(const struct revision *revision, enum role role);

struct front_door_inputs revision_door_inputs(const struct revision *revision);

/* It is freed, with its folders, when the last reference goes. Both accept NULL, and the second
 * sets the variable to NULL. */
struct revision *revision_retain(struct revision *revision);
void revision_release(struct revision **revision);

/* Holds the revision in force, and takes a reload from SIGHUP to a new one, or back to the old.
 *
 * What it restarts depends on whose digest has changed. A child is stopped, and started again after
 * the switch. But behind the front door a new kube-apiserver starts as the spare, beside the old
 * one; once it is ready the two change roles, and the old one is drained and killed. The spare
 * never gets SIGTERM: both publish one address, and on that signal kube-apiserver takes its address
 * out of the kubernetes Endpoints. */
#pragma once

#include "hooks/runner.h"
#include "launcher/front_door/front_door.h"
#include "launcher/supervisor/certificate_expiry.h"
#include "launcher/supervisor/services.h"

/* All that uses a revision. It is borrowed. */
struct reload_settings {
    struct event_base *loop;
    const struct run_settings *run;
    const char *state_folder;
    struct services *services;
    struct runner *runner;
    struct front_door *door; /* or NULL */
    struct certificate_expiry *expiry;
    struct backup_schedule *backups; /* or NULL */
    void (*on_hooks_renewed)(void *context);
    void (*on_change)(void *context); /* when the config has changed, and when it has been read */
    void *context;
};

enum reload_result {
    RELOAD_APPLIED,
    RELOAD_UNCHANGED,
    RELOAD_REFUSED,
    RELOAD_ROLLED_BACK,
    RELOAD_RESULTS,
};

struct reload_history {
    uint64_t begun;
    uint64_t counts[RELOAD_RESULTS];
    time_t ended; /* 0 if none has */
    enum reload_result result;
    char *reason; /* why the last one failed, or NULL */
};

struct reload;

/* Puts the first revision in force, and retains it. The stamps are of its files. */
struct reload *reload_new(const struct reload_settings *settings, struct revision *first,
                          json_t *stamps);

/* Accepts NULL. */
void reload_free(struct reload *reload);

void reload_ask(struct reload *reload);

/* Moves on as far as the state allows, and brings its own part of the state up to date. */
void reload_observe(struct reload *reload, struct lifecycle *state);

/* The steps of the lifecycle. */
void reload_switch(struct reload *reload);
void reload_promote_spare(struct reload *reload);
void reload_end_replacement(struct reload *reload);

/* Whether the revision in force is on trial, with the last good one kept to go back to. */
bool reload_has_fallback(const struct reload *reload);
void reload_roll_back(struct reload *reload, const char *reason);
void reload_note_spare_failure(struct reload *reload, const char *reason);

struct revision *reload_revision(const struct reload *reload); /* the one in force */
const struct plan *reload_plan(const struct reload *reload);   /* of the revision in force */
bool reload_is_under_way(const struct reload *reload);
const struct reload_history *reload_history(const struct reload *reload);
const char *reload_result_name(enum reload_result result);

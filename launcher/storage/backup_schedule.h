/* Takes backups while davit runs. Another process does each, so a slow disk holds up nothing. */
#pragma once

#include "flags/plan.h"
#include "launcher/storage/backup_folder.h"

#include <event2/event.h>

struct backup_settings {
    const char *folder; /* NULL for the default */
    bool is_off;
    int64_t every_ms; /* 0 for only those before an upgrade */
    int keep;
};

struct backup_history {
    time_t last_success; /* 0 if there is no backup */
    char *last_path;
    char *failure; /* of the last attempt, or NULL */
    uint64_t failures;
};

/* What the folder is like. */
struct backup_survey {
    const char *folder; /* NULL for no backups */
    const char *newest; /* the path of that backup, or NULL */
    time_t taken;
    const char *problem; /* why none could be written there, or NULL */

    /* Of every folder that could have been chosen. */
    const char *evidence; /* the path of the newest backup, even one from the future; or NULL */
    time_t evidence_taken;
    bool is_unread;              /* one could not be listed, so it may have any backups */
    const char *listing_failure; /* why not; NULL if it did not answer at all */
};

/* Chooses the folder too. Blocks, but only for a few seconds even if the disk hangs. */
struct backup_survey backup_schedule_survey(struct arena *arena,
                                            const struct backup_settings *settings,
                                            const struct plan *plan, const char *state_folder);

/* Before a start on data that another minor version last served: copies its database. Blocks. */
bool backup_schedule_copy(const struct plan *plan, const char *folder, int keep, struct error *err);

struct backup_schedule;

/* Borrows the settings. `on_change` follows each attempt. */
struct backup_schedule *backup_schedule_new(struct event_base *loop,
                                            const struct backup_settings *settings,
                                            struct backup_survey survey,
                                            void (*on_change)(void *context), void *context);
void backup_schedule_free(struct backup_schedule *schedule);

/* Sets the etcd of the backups to come, and its data's id unless that is NULL. The first call
 * starts the schedule. */
void backup_schedule_set_source(struct backup_schedule *schedule, const struct plan *plan,
                                const char *id);

/* Takes one now, in the place of any that is under way. The history has the result once it is no
 * longer busy. */
void backup_schedule_take(struct backup_schedule *schedule, enum backup_kind kind);
bool backup_schedule_is_busy(const struct backup_schedule *schedule);

const struct backup_history *backup_schedule_history(const struct backup_schedule *schedule);

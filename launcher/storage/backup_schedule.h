/* Takes backups while davit runs. Another process does each, so a slow disk holds up nothing. */
#pragma once

#include "launcher/storage/backup_folder.h"

#include <event2/event.h>

struct backup_settings {
    const char *folder; /* NULL for no backups */
    int64_t every_ms;   /* 0 for only those before an upgrade */
    int keep;
};

struct backup_history {
    time_t last_success; /* 0 if there is no backup */
    char *last_path;
    char *failure; /* of the last attempt, or NULL */
    uint64_t failures;
};

struct backup_schedule;

/* Borrows the settings. `on_change` follows each attempt. */
struct backup_schedule *backup_schedule_new(struct event_base *loop,
                                            const struct backup_settings *settings,
                                            void (*on_change)(void *context), void *context);
void backup_schedule_free(struct backup_schedule *schedule);

/* Takes over the source of the backups to come. The first call starts the schedule. */
void backup_schedule_set_source(struct backup_schedule *schedule, json_t *source);

/* Takes one now, in the place of any that is under way. The history has the result once it is no
 * longer busy. */
void backup_schedule_take(struct backup_schedule *schedule, enum backup_kind kind);
bool backup_schedule_is_busy(const struct backup_schedule *schedule);

const struct backup_history *backup_schedule_history(const struct backup_schedule *schedule);

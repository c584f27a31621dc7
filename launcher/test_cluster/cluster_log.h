/* What a test cluster's daemon has to tell the user. Beside its log, which is text for people, it
 * keeps a file of events for the commands to read: a JSON object on each line, with "version" and
 * either a "level" and a "message" or the name of a "child" that is being started. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <stdbool.h>

/* The two open files, which outlast the folder. One that could not be opened is -1, and empty. */
struct cluster_log {
    int text;
    int events;
};

#define AUTO_CLUSTER_LOG CLEANUP(cluster_log_close)

/* Makes the files, and opens them for writing. False, with errno set, if it cannot. */
bool cluster_log_create(const char *folder, struct cluster_log *log);

/* For the daemon. From the first call on, each of its warnings and errors is also an event. */
void cluster_log_record_problems(struct cluster_log *log);
void cluster_log_record_child(const struct cluster_log *log, const char *name);

struct cluster_log cluster_log_open(const char *folder);
void cluster_log_close(struct cluster_log *log);

/* Writes the text that has not been copied yet to `fd`, which an error calls `name`. */
bool cluster_log_copy_rest(const struct cluster_log *log, int fd, const char *name,
                           struct error *err);

bool cluster_log_has_error(const struct cluster_log *log);

/* Logs the daemon's warnings and errors again, as this process's. The second puts the last lines of
 * the child that was started last before them. */
void cluster_log_repeat_problems(const struct cluster_log *log);
void cluster_log_repeat_failure(const struct cluster_log *log);

/* Why the daemon ended, as far as it said. */
const char *cluster_log_last_error(struct arena *arena, const char *folder);

/* The folder of scheduled backups. Each has its time and its revision in its name, and no other
 * file there is ever touched. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <jansson.h>
#include <stdint.h>
#include <time.h>

enum backup_kind {
    BACKUP_SCHEDULED,
    BACKUP_BEFORE_UPGRADE,
};

struct backup_file {
    const char *path; /* NULL for none */
    time_t taken;
    int64_t revision;
    enum backup_kind kind;
};

/* Of those that are not dated in the future. */
struct backup_file backup_folder_newest(struct arena *arena, const char *folder);

/* Takes a backup, and only then removes the oldest of its kind until `keep` are left. One with a
 * higher revision stays: it may be all there is of a cluster whose data was lost. Blocks. */
bool backup_folder_add(struct arena *arena, const char *folder, const json_t *source,
                       enum backup_kind kind, int keep, struct backup_file *added,
                       struct error *err);

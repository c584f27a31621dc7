/* The folder of scheduled backups. Each has its time, its revision and its data's id in its name,
 * and no other file there is ever touched. */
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
    const char *series; /* the rest of its name: the id and the kind */
};

/* Of those that are not dated in the future. */
struct backup_file backup_folder_newest(struct arena *arena, const char *folder);

/* Takes a backup, and only then removes the oldest of its series until `keep` are left, and lists
 * those. One of other data or with a higher revision stays: it may be all there is of a cluster
 * that was lost. Blocks. */
bool backup_folder_add(struct arena *arena, const char *folder, const json_t *source,
                       enum backup_kind kind, int keep, struct backup_file *added,
                       struct texts *removed, struct error *err);

/* A folder of backups. Each has its time, its revision and its data's id in its name, and the only
 * other file that is touched there is .davit-incoming.db, the one being taken. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <jansson.h>
#include <time.h>

enum backup_kind {
    BACKUP_SCHEDULED,
    BACKUP_BEFORE_UPGRADE,
};

struct backup_order {
    const char *folder;
    const json_t *source; /* as in backup.h, with the data's `id` */
    enum backup_kind kind;
    bool is_etcd_stopped;
    int keep;
};

/* What it points to is in the arena. */
struct backup_outcome {
    const char *path;
    struct texts removed; /* even after a failure */
};

/* Takes a backup, and removes the oldest until `keep` of its kind are left. It first makes room, so
 * that etcd has enough on the same disk, and fails if it cannot. The newest of each kind stays, and
 * so does one of other data or with a higher revision: it may be all there is of a lost cluster.
 * Blocks. */
bool backup_folder_add(struct arena *arena, const struct backup_order *order,
                       struct backup_outcome *outcome, struct error *err);

struct backup_file {
    const char *path; /* NULL for none */
    time_t taken;
    int64_t revision;
    const char *series; /* the rest of its name: the id and the kind */
};

/* Sets `past` to the newest that is not dated in the future, if there is one, and `any` to the
 * newest of all, if that is newer than it. Fails if the folder is there but cannot be listed. */
bool backup_folder_find_newest(struct arena *arena, const char *folder, struct backup_file *past,
                               struct backup_file *any, struct error *err);

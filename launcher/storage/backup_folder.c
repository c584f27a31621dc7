#include "launcher/storage/backup_folder.h"

#include "launcher/storage/backup.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_START "davit-%Y%m%dT%H%M%SZ-r"

static const char *const name_ends[] = {
    [BACKUP_SCHEDULED] = ".db", [BACKUP_BEFORE_UPGRADE] = "-before-upgrade.db"};

struct backup_files {
    struct backup_file *items;
    size_t count;
};

static bool read_name(const char *path, struct backup_file *file)
{
    struct tm date = {0};
    const char *revision = strptime(basename(path), NAME_START, &date);
    char *end = NULL;
    if (!revision)
        return false;
    int64_t number = strtoll(revision, &end, 10);
    *file = (struct backup_file){path, timegm(&date), number, end};
    return end != revision && text_ends(end, ".db");
}

/* The oldest first. */
static struct backup_files list(struct arena *arena, const char *folder)
{
    struct backup_files files = {0};
    struct texts paths = {0};
    struct backup_file file;
    struct error err;
    if (file_list(arena, folder, &paths, &err))
        FOR_EACH(path, &paths)
            if (read_name(*path, &file) && file.taken <= time(NULL))
                LIST_APPEND(arena, &files, file);
    return files;
}

struct backup_file backup_folder_newest(struct arena *arena, const char *folder)
{
    struct backup_files files = list(arena, folder);
    return files.count > 0 ? files.items[files.count - 1] : (struct backup_file){0};
}

static void prune(struct arena *arena, const char *folder, const struct backup_file *added,
                  int keep, struct texts *removed)
{
    struct backup_files files = list(arena, folder);
    int kept = 1;
    for (size_t i = files.count; i-- > 0;) {
        const struct backup_file *file = &files.items[i];
        if (text_equal(file->series, added->series) && file->revision <= added->revision &&
            !text_equal(file->path, added->path) && ++kept > keep && unlink(file->path) == 0)
            texts_add(arena, removed, file->path);
    }
}

bool backup_folder_add(struct arena *arena, const char *folder, const json_t *source,
                       enum backup_kind kind, int keep, struct backup_file *added,
                       struct texts *removed, struct error *err)
{
    const char *incoming = path_resolve(arena, folder, ".davit-incoming.db");
    struct etcd_snapshot snapshot;
    time_t now = time(NULL);
    char start[64];
    strftime(start, sizeof start, NAME_START, gmtime_r(&now, &(struct tm){0}));
    if (!file_make_folders(folder, 0700, err) || !backup_take(source, incoming, &snapshot, err))
        return false;
    const char *series = arena_format(arena, "-%s%s", json_text_at(source, "id"), name_ends[kind]);
    const char *path = path_resolve(
        arena, folder, arena_format(arena, "%s%" PRId64 "%s", start, snapshot.revision, series));
    if (rename(incoming, path) != 0)
        return error_system(err, "write %s", path);
    if (!file_sync_entry(path, err))
        return false;
    *added = (struct backup_file){path, now, snapshot.revision, series};
    prune(arena, folder, added, keep, removed);
    return true;
}

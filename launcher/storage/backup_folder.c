#include "launcher/storage/backup_folder.h"

#include "launcher/storage/backup.h"
#include "launcher/storage/data_folder.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* For etcd's log and for growth. It also needs the size of its database, to defragment it. */
    ETCD_ROOM_BYTES = 256 << 20
};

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

/* The oldest first. A folder that is not there has none. */
static bool list(struct arena *arena, const char *folder, struct backup_files *files,
                 struct error *err)
{
    struct texts paths = {0};
    struct backup_file file;
    if (!file_list(arena, folder, &paths, err))
        return errno == ENOENT || errno == ENOTDIR;
    FOR_EACH(path, &paths)
        if (read_name(*path, &file))
            LIST_APPEND(arena, files, file);
    return true;
}

bool backup_folder_find_newest(struct arena *arena, const char *folder, struct backup_file *past,
                               struct backup_file *any, struct error *err)
{
    struct backup_files files = {0};
    if (!list(arena, folder, &files, err))
        return false;
    FOR_EACH(file, &files) {
        if (file->taken <= time(NULL))
            *past = *file;
        if (file->taken >= any->taken)
            *any = *file;
    }
    return true;
}

static const char *series_of(struct arena *arena, const struct backup_order *order,
                             enum backup_kind kind)
{
    return arena_format(arena, "-%s%s", json_text_at(order->source, "id"), name_ends[kind]);
}

/* Those of one series that a later one has made needless, the oldest first. */
static struct texts list_superseded(struct arena *arena, const char *folder, const char *series)
{
    struct backup_files files = {0};
    const struct backup_file *newest = NULL;
    struct texts paths = {0};
    struct error ignored;
    (void)list(arena, folder, &files, &ignored);
    FOR_EACH(file, &files)
        newest = text_equal(file->series, series) && file->taken <= time(NULL) ? file : newest;
    FOR_EACH(file, &files)
        if (newest && file < newest && text_equal(file->series, series) &&
            file->revision <= newest->revision)
            texts_add(arena, &paths, file->path);
    return paths;
}

/* The size of an external etcd's database is not known, and nor is its disk. */
static int64_t count_needed(struct arena *arena, const struct backup_order *order)
{
    const char *data = json_string_value(json_at(order->source, "data"));
    struct stat database;
    struct stat folder;
    if (!data || stat(path_resolve(arena, data, DATA_DATABASE), &database) != 0 ||
        stat(order->folder, &folder) != 0)
        return 0;
    return database.st_size +
           (database.st_dev == folder.st_dev ? database.st_size + ETCD_ROOM_BYTES : 0);
}

static bool make_room(struct arena *arena, const struct backup_order *order,
                      struct backup_outcome *outcome, struct error *err)
{
    int64_t needed = count_needed(arena, order);
    int64_t possible = data_folder_free_bytes(order->folder);
    struct texts removable = {0};
    for (enum backup_kind kind = 0; kind < COUNT_OF(name_ends); kind++) {
        struct texts paths = list_superseded(arena, order->folder, series_of(arena, order, kind));
        struct stat status;
        FOR_EACH(path, &paths) {
            texts_add(arena, &removable, *path);
            possible += stat(*path, &status) == 0 ? status.st_blocks * S_BLKSIZE : 0;
        }
    }
    FOR_EACH(path, &removable)
        if (possible >= needed && data_folder_free_bytes(order->folder) < needed &&
            unlink(*path) == 0)
            texts_add(arena, &outcome->removed, *path);
    int64_t left = data_folder_free_bytes(order->folder);
    return left >= needed ||
           error_set(err,
                     "skipped, as the disk of %s has %s free, and a backup that leaves etcd room "
                     "needs %s; make room, or name another disk with --backup-dir",
                     order->folder, text_size(arena, left), text_size(arena, needed));
}

bool backup_folder_add(struct arena *arena, const struct backup_order *order,
                       struct backup_outcome *outcome, struct error *err)
{
    const char *incoming = path_resolve(arena, order->folder, ".davit-incoming.db");
    const char *series = series_of(arena, order, order->kind);
    struct etcd_snapshot snapshot;
    time_t now = time(NULL);
    char start[64];
    strftime(start, sizeof start, NAME_START, gmtime_r(&now, &(struct tm){0}));
    if (!file_make_folders(order->folder, 0700, err) || !make_room(arena, order, outcome, err) ||
        !(order->is_etcd_stopped ? backup_copy(order->source, incoming, &snapshot, err)
                                 : backup_take(order->source, NULL, incoming, &snapshot, err)))
        return false;
    outcome->path =
        path_resolve(arena, order->folder,
                     arena_format(arena, "%s%" PRId64 "%s", start, snapshot.revision, series));
    if (rename(incoming, outcome->path) != 0)
        return error_system(err, "write %s", outcome->path);
    if (!file_sync_entry(outcome->path, err))
        return false;
    struct texts older = list_superseded(arena, order->folder, series);
    for (size_t i = 0; i < older.count && older.count - i >= (size_t)order->keep; i++)
        if (!text_equal(older.items[i], outcome->path) && unlink(older.items[i]) == 0)
            texts_add(arena, &outcome->removed, older.items[i]);
    return true;
}

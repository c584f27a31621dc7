#include "launcher/storage/data_folder.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

const char *data_folder_of(const struct plan *plan)
{
    const struct value *folder = plan_etcd_value(plan, "data-dir");
    return folder ? folder->text : NULL;
}

/* etcd goes by its write-ahead log, which it puts in place in one step. */
static const char *log_folder(struct arena *arena, const char *folder)
{
    const char *elsewhere = getenv("ETCD_WAL_DIR");
    return text_is_set(elsewhere) ? elsewhere : path_resolve(arena, folder, DATA_MEMBER "/wal");
}

bool data_folder_has_data(const char *folder)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts paths = {0};
    struct error err;
    /* One that cannot be looked into is not known to be empty. */
    if (!file_list(&arena, log_folder(&arena, folder), &paths, &err))
        return errno != ENOENT && errno != ENOTDIR;
    FOR_EACH(path, &paths)
        if (text_ends(*path, ".wal"))
            return true;
    return false;
}

const char *data_folder_identity(struct arena *arena, const char *folder)
{
    FILE_CALL(folder);
    struct statx status = {0};
    statx(AT_FDCWD, log_folder(arena, folder), 0, STATX_INO | STATX_BTIME, &status);
    return arena_format(arena, "%u:%u %llu %lld.%u", status.stx_dev_major, status.stx_dev_minor,
                        status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

int64_t data_folder_free_bytes(const char *folder)
{
    FILE_CALL(folder);
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 && disk.f_blocks > 0
               ? (int64_t)(disk.f_bavail * disk.f_frsize)
               : INT64_MAX;
}

bool data_folder_lock(const char *folder, int *lock, struct error *err)
{
    if (!file_make_folders(folder, 0700, err))
        return false;
    /* A file system without such locks must still be usable. */
    *lock = file_lock_folder(folder, false);
    return *lock >= 0 || errno != EWOULDBLOCK ||
           error_set(err, "%s is in use by a running davit or by a restore; stop that first",
                     folder);
}

bool data_folder_check(const char *folder, bool requires_data, struct error *err)
{
    FILE_CALL(folder);
    AUTO_ARENA struct arena arena = {0};
    const off_t unused_bytes = 64 << 10; /* as a first start leaves it, if it is killed early */
    struct stat database;
    if (data_folder_has_data(folder))
        return true;
    if (stat(path_resolve(&arena, folder, DATA_DATABASE), &database) == 0 &&
        database.st_size > unused_bytes)
        return error_set(err,
                         "%s has etcd's database but not its write-ahead log, so no write would "
                         "work; bring back " DATA_MEMBER "/wal, or restore a backup; with neither, "
                         "use `davit restore %s/" DATA_DATABASE " --database-copy -c CONFIG`",
                         folder, folder);
    if (file_is_folder(path_resolve(&arena, folder, DATA_RESTORING)))
        return error_set(err, "a restore into %s was cut off; run `davit restore` again", folder);
    return !requires_data ||
           error_set(err,
                     "%s holds no etcd data, and --require-data is set; mount its volume, or bring "
                     "a backup back with `davit restore FILE -c CONFIG`",
                     folder);
}

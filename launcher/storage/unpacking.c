#include "launcher/storage/unpacking.h"

#include "launcher/storage/data_folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Without the folder that a new file system has. */
static bool list_content(struct arena *arena, const char *folder, struct texts *paths)
{
    struct texts all = {0};
    struct error ignored;
    bool is_listed = file_list_all(arena, folder, &all, &ignored);
    FOR_EACH(path, &all)
        if (!text_ends(*path, "/lost+found"))
            texts_add(arena, paths, *path);
    return is_listed;
}

static bool claim(struct arena *arena, const char *folder, struct unpacking *unpacking,
                  struct error *err)
{
    struct texts content = {0};
    if (!text_is_printable(folder))
        return error_set(err,
                         "the folder's path must be printable UTF-8, as it goes into the config");
    unpacking->has_made_folder = mkdir(folder, 0700) == 0;
    if ((!unpacking->has_made_folder && errno != EEXIST) || !list_content(arena, folder, &content))
        return error_system(err, "make %s", folder);
    if (content.count > 0)
        return error_set(err,
                         "%s exists, and a restore never overwrites; name a new or empty folder",
                         content.items[0]);
    unpacking->folder = folder;
    return true;
}

static bool create(const char *path, const char *bytes, size_t length, mode_t mode,
                   struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    if (!file_make_folders(path_folder(&arena, path), 0700, err))
        return false;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, (mode & 0755) | 0600);
    return (fd >= 0 && file_write_all(fd, bytes, length) && fsync(fd) == 0) ||
           error_system(err, "write %s", path);
}

bool unpacking_run(const struct archive_content *content, const char *folder,
                   struct unpacking *unpacking, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *data = content->inventory.data;
    if (!claim(&arena, folder, unpacking, err))
        return false;
    /* First, so that davit does not start an empty cluster here if this is cut off. */
    if (data ? !file_make_folders(arena_format(&arena, "%s/%s/" DATA_RESTORING, folder, data), 0700,
                                  err)
             : !create(path_resolve(&arena, folder, ARCHIVE_SNAPSHOT), content->snapshot.bytes,
                       content->snapshot.length, 0600, err))
        return false;
    FOR_EACH(file, &content->inventory) {
        AUTO_BUFFER struct buffer moved = {0};
        inventory_move(file, folder, &moved);
        if (!create(path_resolve(&arena, folder, file->name), buffer_text(&moved), moved.length,
                    file->status.st_mode, err))
            return false;
    }
    return true;
}

void unpacking_clear(struct unpacking *unpacking)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts content = {0};
    struct error err;
    if (unpacking->is_kept || !unpacking->folder ||
        !list_content(&arena, unpacking->folder, &content))
        return;
    FOR_EACH(path, &content)
        (void)file_remove_tree(*path, &err);
    if (unpacking->has_made_folder)
        rmdir(unpacking->folder);
}

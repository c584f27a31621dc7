#include "launcher/state/runtime_folder.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/privacy.h"
#include "lib/base/text.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_TEMPLATE "davit-run-XXXXXX"

/* Returns a descriptor that holds the lock, or -1 if the folder is in use or not ours. */
static int lock_folder(const char *path)
{
    struct stat status;
    bool is_ours =
        lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
    return is_ours ? file_lock_folder(path, false) : -1;
}

static void sweep(const char *base)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts paths = {0};
    struct error err;
    (void)file_list(&arena, base, &paths, &err);
    FOR_EACH(path, &paths) {
        const char *name = strrchr(*path, '/') + 1;
        if (!text_after(name, "davit-run-") || strlen(name) != strlen(FOLDER_TEMPLATE))
            continue;
        AUTO_CLOSE int lock = lock_folder(*path);
        if (lock >= 0 && !file_remove_tree(*path, &err))
            log_warning("%s", err.text);
    }
}

bool runtime_path_is_usable(const char *path)
{
    return !strpbrk(path, ",:");
}

bool runtime_prepare_base(struct runtime_base base, struct error *err)
{
    if (!runtime_path_is_usable(base.path))
        return error_set(err, "%s has a comma or a colon in its path", base.path);
    return file_make_folders(base.path, 0700, err) && privacy_ensure(base.path, err);
}

static bool try_create(struct runtime_base base, struct runtime *runtime, struct error *err)
{
    AUTO_FREE char *path = memory_format("%s/" FOLDER_TEMPLATE, base.path);
    if (!runtime_prepare_base(base, err))
        return false;
    sweep(base.path);
    if (!mkdtemp(path))
        return error_system(err, "make a folder in %s", base.path);
    int lock = lock_folder(path);
    if (lock < 0) {
        error_write_system(err, "lock %s", path);
        rmdir(path);
        return false;
    }
    *runtime = (struct runtime){STEAL(path), lock, base.is_ours};
    return true;
}

bool runtime_create(struct runtime_base base, struct runtime *runtime, struct error *err)
{
    /* Another davit may sweep the new folder before it is locked, or remove the empty base. */
    for (int attempt = 0; attempt < 10; attempt++)
        if (try_create(base, runtime, err))
            return true;
    return error_set(err, "runtime folder: %s; choose another with --runtime-dir", err->text);
}

bool runtime_write(const struct runtime *runtime, const char *name, const char *text,
                   struct error *err)
{
    AUTO_FREE char *path = memory_format("%s/%s", runtime->path, name);
    return file_replace(path, text, err) ||
           error_set(err,
                     "runtime folder: %s; make room there, or choose another with --runtime-dir",
                     err->text);
}

void runtime_remove(struct runtime *runtime)
{
    struct error err;
    if (!runtime->path)
        return;
    if (!file_remove_tree(runtime->path, &err))
        log_warning("%s", err.text);
    file_close(&runtime->lock);
    if (runtime->base_is_ours)
        rmdir(dirname(runtime->path)); /* fails, as it should, while another run uses it */
    free(STEAL(runtime->path));
}

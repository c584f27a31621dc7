#include "launcher/init/change_set.h"

#include "launcher/init/scaffold.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    JOURNAL_VERSION = 1
};

struct change_set {
    struct arena *arena;
    const char *folder;
    int lock;
    json_t *files;
};

const char *change_set_path(const struct change_set *set, const char *name)
{
    return path_resolve(set->arena, set->folder, name);
}

bool change_set_read(const struct change_set *set, const char *name, const char **text,
                     struct error *err)
{
    const char *changed = json_string_value(json_object_get(set->files, name));
    if (changed)
        *text = arena_copy(set->arena, changed);
    return changed || file_read_text(set->arena, change_set_path(set, name), text, err);
}

void change_set_put(struct change_set *set, const char *name, const char *text)
{
    json_object_del(set->files, name);
    json_object_set_new(set->files, name, json_string_nocheck(text));
}

bool change_set_has(const struct change_set *set, const char *name)
{
    struct stat status;
    return stat(change_set_path(set, name), &status) == 0 ? status.st_size > 0 : errno != ENOENT;
}

bool change_set_reserve(const struct change_set *set, const char *name, const char *like,
                        struct error *err)
{
    struct stat model;
    const char *path = change_set_path(set, name);
    if (stat(change_set_path(set, like), &model) != 0)
        return error_system(err, "read %s", change_set_path(set, like));
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return (fd >= 0 && fchown(fd, model.st_uid, model.st_gid) == 0 &&
            fchmod(fd, model.st_mode & ACCESSPERMS) == 0) ||
           error_system(err, "make %s with the owner and mode of %s", path, like);
}

static bool apply(const struct change_set *set, json_t *files, struct texts *written,
                  struct error *err)
{
    const char *name = NULL;
    json_t *text = NULL;
    json_object_foreach(files, name, text) {
        file_remove_partials(change_set_path(set, name));
        if (!json_is_string(text) ||
            !file_rewrite(change_set_path(set, name), json_string_value(text), err))
            return error_set(err, "%s; mend that and run this again, which finishes the change",
                             json_is_string(text) ? err->text : CHANGE_SET_JOURNAL " is damaged");
        texts_add(set->arena, written, change_set_path(set, name));
    }
    return unlink(change_set_path(set, CHANGE_SET_JOURNAL)) == 0 ||
           error_system(err, "remove %s", change_set_path(set, CHANGE_SET_JOURNAL));
}

bool change_set_commit(struct change_set *set, struct texts *written, struct error *err)
{
    json_auto_t *journal = json_pack("{s:i, s:O}", "version", JOURNAL_VERSION, "files", set->files);
    AUTO_FREE char *text = json_dumps(journal, JSON_COMPACT);
    if (!text)
        return error_set(err, "a file in %s is not UTF-8 text; save it as that", set->folder);
    return file_rewrite(change_set_path(set, CHANGE_SET_JOURNAL), text, err) &&
           apply(set, set->files, written, err);
}

static bool finish_earlier(const struct change_set *set, struct error *err)
{
    const char *path = change_set_path(set, CHANGE_SET_JOURNAL);
    const char *text = NULL;
    file_remove_partials(path);
    if (!file_is_regular(path))
        return true;
    if (!file_read_text(set->arena, path, &text, err))
        return false;
    json_auto_t *journal = json_loads(text, 0, NULL);
    if (json_integer_value(json_at(journal, "version")) != JOURNAL_VERSION)
        return error_set(
            err, "%s has a format that this davit does not know; use the davit that made it", path);
    log_info("finishing a change to %s that was cut off", set->folder);
    return apply(set, json_at(journal, "files"), &(struct texts){0}, err);
}

bool change_set_open(struct arena *arena, const char *folder, struct change_set **set,
                     struct error *err)
{
    const char *format = NULL;
    if (!file_read_text(arena, path_resolve(arena, folder, SCAFFOLD_FORMAT_FILE), &format, err))
        return error_set(err, "%s; name a folder that `davit init` made", err->text);
    if (!text_equal(format, SCAFFOLD_FORMAT))
        return error_set(
            err, "%s has a format that this davit does not know; use the davit that made it",
            folder);
    *set = arena_alloc(arena, sizeof **set);
    /* Not the folder itself, whose lock a test cluster holds for its whole life. */
    const char *keys = path_resolve(arena, folder, "pki");
    **set = (struct change_set){arena, folder, file_lock_folder(keys, true), json_object()};
    return ((*set)->lock >= 0 || error_system(err, "lock %s", keys)) && finish_earlier(*set, err);
}

void change_set_close(struct change_set **set)
{
    if (!*set)
        return;
    json_decref((*set)->files);
    file_close(&(*set)->lock);
    *set = NULL;
}

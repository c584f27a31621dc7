#include "launcher/init/sharing.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

bool sharing_find_group(const char *name, gid_t *group, struct error *err)
{
    const struct group *entry = getgrnam(name);
    int64_t number = entry ? (int64_t)entry->gr_gid : -1;
    if (!entry && (!text_parse_integer(name, &number) || number < 0 || number >= UINT32_MAX))
        return error_set(err, "--group %s: no such group; make it first, or give its number", name);
    *group = (gid_t)number;
    return true;
}

bool sharing_apply(const char *folder, const struct texts *made, gid_t group, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts withheld = texts_of(&arena, path_resolve(&arena, folder, SCAFFOLD_KUBECONFIG));
    struct texts authorities = scaffold_list_authorities(&arena);
    FOR_EACH(stem, &authorities)
        texts_add(&arena, &withheld,
                  path_resolve(&arena, folder, arena_format(&arena, "%s.key", *stem)));
    /* These two may have been there before. */
    struct texts paths = texts_of(&arena, folder);
    texts_add(&arena, &paths, path_resolve(&arena, folder, "pki"));
    FOR_EACH(path, made)
        texts_add(&arena, &paths, *path);
    FOR_EACH(path, &paths) {
        struct stat status;
        mode_t added = file_is_folder(*path) ? S_IRGRP | S_IXGRP : S_IRGRP;
        if (!texts_has(&withheld, *path) &&
            (stat(*path, &status) != 0 || chown(*path, (uid_t)-1, group) != 0 ||
             chmod(*path, (status.st_mode & ALLPERMS) | added) != 0))
            return error_system(err, "--group: give %s to that group", *path);
    }
    return true;
}

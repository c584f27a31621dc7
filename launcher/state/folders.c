#include "launcher/state/folders.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/privacy.h"
#include "lib/base/texts.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The XDG specification says to pass over a relative path. */
static const char *absolute_variable(const char *name)
{
    const char *path = getenv(name);
    return path && *path == '/' ? path : NULL;
}

/* systemd lists a unit's folders with colons between them. */
static const char *systemd_folder(struct arena *arena, const char *variable)
{
    struct texts paths = texts_split(arena, absolute_variable(variable), ":");
    return paths.count > 0 ? paths.items[0] : NULL;
}

static const char *xdg_folder(struct arena *arena, const char *variable, const char *under_home)
{
    const char *base = absolute_variable(variable);
    const char *home = absolute_variable("HOME");
    if (!base && home)
        base = path_resolve(arena, home, under_home);
    return base ? path_resolve(arena, base, "davit") : NULL;
}

const char *folders_state(struct arena *arena, const struct folder_settings *settings)
{
    if (settings->state)
        return path_absolute(arena, settings->state);
    const char *path = systemd_folder(arena, "STATE_DIRECTORY");
    if (path)
        return path;
    /* A container's user often has a home in name only. */
    path = xdg_folder(arena, "XDG_STATE_HOME", ".local/state");
    return path && access(file_nearest(arena, path), W_OK) == 0 ? path : NULL;
}

const char *folders_temporary_state(struct arena *arena, const struct folder_settings *settings)
{
    return path_resolve(arena, folders_runtime(arena, settings).path, "davit-state");
}

static const char *find_cache(struct arena *arena, const struct folder_settings *settings)
{
    const char *path = settings->cache ? settings->cache : systemd_folder(arena, "CACHE_DIRECTORY");
    if (path)
        return path;
    if (!settings->state && !systemd_folder(arena, "STATE_DIRECTORY"))
        return xdg_folder(arena, "XDG_CACHE_HOME", ".cache");
    /* A service that was given a state folder often has no home that it can write to. root may name
     * that folder too, as for a backup, and then does without its cache. */
    const char *state = folders_state(arena, settings);
    FILE_CALL(state);
    struct error err;
    return privacy_check_owner(state, &err) ? path_resolve(arena, state, "cache") : NULL;
}

bool folders_open_cache(struct arena *arena, const struct folder_settings *settings,
                        const char **path, struct error *err)
{
    *path = find_cache(arena, settings);
    FILE_CALL(*path);
    return !*path || privacy_ensure(*path, err) ||
           error_set(err, "cache folder: %s, or choose another with CACHE_DIRECTORY", err->text);
}

const char *folders_data(struct arena *arena)
{
    return xdg_folder(arena, "XDG_DATA_HOME", ".local/share");
}

struct runtime_base folders_runtime(struct arena *arena, const struct folder_settings *settings)
{
    const char *given = settings->runtime ? path_absolute(arena, settings->runtime)
                                          : systemd_folder(arena, "RUNTIME_DIRECTORY");
    if (given)
        return (struct runtime_base){given, false};
    /* After su, the variable still names the other user's folder. */
    const char *session = absolute_variable("XDG_RUNTIME_DIR");
    struct stat status;
    if (session && stat(session, &status) == 0 && status.st_uid == geteuid())
        return (struct runtime_base){path_resolve(arena, session, "davit"), true};
    const char *temporary = absolute_variable("TMPDIR");
    const char *name = arena_format(arena, "davit-%u", geteuid());
    return (struct runtime_base){path_resolve(arena, temporary ? temporary : "/tmp", name), true};
}

const char *folders_held_state(struct arena *arena, const struct folder_settings *settings)
{
    const char *path = folders_state(arena, settings);
    return path ? path : folders_temporary_state(arena, settings);
}

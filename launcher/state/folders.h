/* Where davit keeps things: where it is told to, then systemd's folders, then the XDG ones. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <stdbool.h>

/* Each is NULL unless it was given. */
struct folder_settings {
    const char *state;
    const char *runtime;
    const char *cache;
};

/* These return paths that may not exist yet, or NULL where there is no home folder. */
const char *folders_state(struct arena *arena, const struct folder_settings *settings);
const char *folders_data(struct arena *arena);

/* Gives the cache folder, which it keeps private, or NULL if this user has none. */
bool folders_open_cache(struct arena *arena, const struct folder_settings *settings,
                        const char **path, struct error *err);

/* The state folder of a user who has none. */
const char *folders_temporary_state(struct arena *arena, const struct folder_settings *settings);

struct runtime_base {
    const char *path;
    bool is_ours; /* davit chose the name, so it may remove it */
};

struct runtime_base folders_runtime(struct arena *arena, const struct folder_settings *settings);

/* Whichever of the two state folders a run would hold. */
const char *folders_held_state(struct arena *arena, const struct folder_settings *settings);

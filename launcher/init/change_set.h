/* New contents for files of an `init` folder, which take effect all or none: they are first written
 * to one journal, and whichever command comes next finishes what a killed one has left. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <jansson.h>

/* JSON: `version`, and each file's text by its name under `files`. It holds keys. */
#define CHANGE_SET_JOURNAL "pki/.journal"

struct change_set;

/* Locks the folder, checks its format, and finishes an earlier set. */
bool change_set_open(struct arena *arena, const char *folder, struct change_set **set,
                     struct error *err);
void change_set_close(struct change_set **set);

#define AUTO_CHANGE_SET CLEANUP(change_set_close)

/* Names are relative to the folder. */
const char *change_set_path(const struct change_set *set, const char *name);

/* The file as it will be. */
bool change_set_read(const struct change_set *set, const char *name, const char **text,
                     struct error *err);

/* Files are written in the order in which they were last put. */
void change_set_put(struct change_set *set, const char *name, const char *text);

/* Whether the file is there, and is more than the empty one that the next function leaves. */
bool change_set_has(const struct change_set *set, const char *name);

/* Makes an empty file with the owner and mode of `like`, for the commit to fill. */
bool change_set_reserve(const struct change_set *set, const char *name, const char *like,
                        struct error *err);

/* Lists the paths that it has written. */
bool change_set_commit(struct change_set *set, struct texts *written, struct error *err);

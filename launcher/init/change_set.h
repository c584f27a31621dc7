/* New contents for files of an `init` folder, which take effect all or none: they are first written
 * to one journal, and whichever command comes next finishes what a killed one has left. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <jansson.h>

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

/* Lists the paths that it has written. */
bool change_set_commit(struct change_set *set, struct texts *written, struct error *err);

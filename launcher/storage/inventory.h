/* The files that a cluster needs beside its data: its configs, each file that those name, and so on
 * down, and the rest of a folder that `init` made.
 *
 * Each gets a name, which is its path from the first config's folder if it is below that, and else
 * its whole path under "files/". Where a file names another in a way that would not hold in a
 * folder of those names, the inventory says so, and `inventory_move` then rewrites it. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <jansson.h>
#include <sys/stat.h>

enum {
    INVENTORY_MAX_FILES = 10000,
    INVENTORY_MAX_BYTES = 64 << 20,
};

struct inventory_file {
    const char *path;
    const char *name;
    const char *bytes;
    size_t length;
    struct stat status;
    bool is_named; /* and not only in the folder */
    json_t *moves; /* the name for each path in it that must be rewritten */
};

/* It starts zeroed. */
struct inventory {
    struct arena arena;
    struct inventory_file *items;
    size_t count;
    struct texts configs;  /* their names */
    const char *data;      /* the name for the embedded etcd's folder, or NULL */
    struct texts failures; /* for each file that could not be read */
};

#define AUTO_INVENTORY CLEANUP(inventory_clear)

/* `source` is as in backup.h. */
void inventory_take(const json_t *source, struct inventory *inventory);
void inventory_clear(struct inventory *inventory);

/* Appends the file's content as it must be in `folder`. */
void inventory_move(const struct inventory_file *file, const char *folder, struct buffer *content);

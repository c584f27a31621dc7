/* Puts a backup in the place of the embedded etcd's data. etcd's own tool builds the new data
 * inside the data folder, which may be a mount point, and the old data is then moved aside. */
#pragma once

#include "launcher/prepare/binaries.h"
#include "lib/base/file.h"

#include <jansson.h>

struct restore_settings {
    bool is_database_copy; /* from a data folder, and so with no checksum */
    bool allows_missing_keys;
};

struct restore_request {
    struct restore_settings settings;
    const char *name;             /* of the backup, for messages */
    struct file_mapping snapshot; /* borrowed */
    const char *path;             /* of a file with just those bytes, or NULL */
    const json_t *served;         /* the versions that served it, or NULL */
    const char *tool;
};

struct restore_result {
    const char *old_data; /* where it is now; NULL if there was none */
    bool is_revision_raised;
    const char *missing_keys; /* that were allowed to be, or NULL */
};

/* The checks that need no config. */
bool restore_verify(const struct restore_request *request, struct error *err);

/* After those. The plan embeds an etcd, and has no invalid finding. Blocks. */
bool restore_run(const struct plan *plan, const struct restore_request *request,
                 struct restore_result *result, struct error *err);

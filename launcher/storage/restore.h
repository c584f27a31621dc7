/* Puts a backup in the place of the embedded etcd's data. etcd's own tool builds the new data
 * inside the data folder, which may be a mount point, and the old data is then moved aside. */
#pragma once

#include "launcher/prepare/binaries.h"

struct restore_result {
    const char *old_data; /* where it is now; NULL if there was none */
    bool is_revision_raised;
    bool lacks_encryption_key; /* the backup has encrypted values, and the config has no key */
};

/* The plan embeds an etcd, and has no invalid finding. Blocks. */
bool restore_run(const struct plan *plan, const char *backup, const char *tool,
                 struct restore_result *result, struct error *err);

/* Makes a new folder from an archive's files. */
#pragma once

#include "launcher/storage/archive.h"

/* It starts zeroed. Unless it is marked as kept, what it has made is removed when it is cleared. */
struct unpacking {
    const char *folder; /* NULL until it has been found vacant */
    bool has_made_folder;
    bool is_kept;
};

#define AUTO_UNPACKING CLEANUP(unpacking_clear)

/* `folder` is absolute, and must be empty or absent. With no embedded etcd, the snapshot is left in
 * it as a file. */
bool unpacking_run(const struct archive_content *content, const char *folder,
                   struct unpacking *unpacking, struct error *err);
void unpacking_clear(struct unpacking *unpacking);

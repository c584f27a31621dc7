/* The nodes of an `init` folder's running cluster, read and changed as its admin. Each call blocks.
 */
#pragma once

#include "launcher/init/change_set.h"

#include <time.h>

struct roster_addition {
    const char *name;
    struct texts addresses; /* as inet_ntop writes them; none to keep those of a known node */
    const char *folder;     /* for the kubelet's files; it must not exist */
    time_t token_until;
};

/* Allows the node, and writes its files. Its earlier token, if it has one, is deleted. */
bool roster_add(struct arena *arena, const struct change_set *set,
                const struct roster_addition *addition, struct error *err);

/* Deletes its record, its token and its Node. */
bool roster_remove(struct arena *arena, const struct change_set *set, const char *name,
                   struct error *err);

/* Fails, and logs each node's name, if the end of a rotation would cut some off. */
bool roster_check_rotation(struct arena *arena, const struct change_set *set, struct error *err);

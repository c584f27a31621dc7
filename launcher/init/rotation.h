/* Replaces the authorities of a folder that `init` made, in two steps. Between them both
 * generations are trusted, and the servers still show the old one's certificates. */
#pragma once

#include "launcher/init/change_set.h"

enum rotation_stage {
    ROTATION_NEVER_BEGUN,
    ROTATION_BEGUN,
    ROTATION_FINISHED,
};

bool rotation_read_stage(const struct change_set *set, enum rotation_stage *stage,
                         struct error *err);

/* Without the authorities' keys, a rotation cannot finish, and must begin again. */
bool rotation_has_keys(struct arena *arena, const struct change_set *set);

/* New authorities and a new token key, beside the old; and an admin's kubeconfig for both. It needs
 * none of the old keys. */
bool rotation_add_begin(struct arena *arena, struct change_set *set, struct error *err);

/* New keys and certificates for the servers, and no more trust in what was there at the beginning.
 */
bool rotation_add_finish(struct arena *arena, struct change_set *set, struct error *err);

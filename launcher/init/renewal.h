/* Reissues the certificates of a folder that `init` made. Each keeps its names. */
#pragma once

#include "launcher/init/change_set.h"
#include "launcher/init/scaffold.h"

struct renewal {
    struct texts hosts; /* to add to the serving certificate */
    bool rekeys;
    const char *retired; /* PEM of former authorities, whose certificates are taken over; or NULL */
};

/* Whether STEM.crt starts with an authority that someone else made, which is then left alone with
 * all that it has issued. */
bool renewal_is_foreign(struct arena *arena, const struct change_set *set, const char *stem);

/* A certificate that is gone, or that someone else issued, gets a warning and is left. */
bool renewal_add_leaf(struct arena *arena, struct change_set *set, const struct scaffold_leaf *leaf,
                      const struct renewal *renewal, struct error *err);

/* A new key signs tokens, and the earlier ones still verify. */
bool renewal_add_token_key(struct arena *arena, struct change_set *set, struct error *err);

/* All of that: the token key only if it `rekeys`. */
bool renewal_add_all(struct arena *arena, struct change_set *set, const struct renewal *renewal,
                     struct error *err);

/* The first certificate of STEM.crt, and STEM.key, if they are fit to sign. */
bool renewal_read_authority(struct arena *arena, const struct change_set *set, const char *stem,
                            struct identity *authority, struct error *err);

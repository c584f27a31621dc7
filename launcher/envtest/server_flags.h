/* Sorts the flags that envtest gives kube-apiserver by what davit does with them. */
#pragma once

#include "launcher/test_cluster/cluster_settings.h"
#include "lib/base/error.h"
#include "lib/net/address.h"

struct server_flags {
    struct address address; /* where envtest expects the server */
    const char *folder;     /* of its certificates, or NULL */
    struct texts lasting;   /* the same from one start to the next */
    bool names_authorizers;
    struct envtest_share share;
};

bool server_flags_read(struct arena *arena, const struct texts *words, struct server_flags *flags,
                       struct error *err);

/* For the user's own flags, which are stored in the folder: makes their paths absolute, as each
 * package's tests run in another folder, and refuses those that envtest sets. */
bool server_flags_fix(struct arena *arena, struct texts *words, struct error *err);

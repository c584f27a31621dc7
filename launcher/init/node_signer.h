/* Gives a folder of an earlier release the keys that `init` now makes for workers. */
#pragma once

#include "launcher/init/change_set.h"

/* Adds the nodes' signer, and replaces a kubelet client certificate that is an administrator's. It
 * leaves alone what is done already. */
bool node_signer_add(struct arena *arena, struct change_set *set, struct error *err);

/* Turns what was read into the objects that a cluster would end up with. */
#pragma once

#include "lib/kube/manifest.h"

struct expansion_settings {
    struct texts skipped_kinds;
    struct texts parameters; /* for Templates, each as NAME=VALUE */
};

/* Replaces each Template and ClusterServiceVersion with the objects that come of it. It drops the
 * objects of the skipped kinds, and makes a problem of each whose kind is a near miss. */
void expand_manifests(struct arena *arena, const struct expansion_settings *settings,
                      struct manifests *manifests);

/* What the options ask of the hooks, read and checked before anything starts. */
#pragma once

#include "flags/finding.h"
#include "launcher/cli/options.h"
#include "lib/kube/manifest.h"

struct hook_manifests {
    struct manifests manifests;
    struct manifests apiservices;
};

/* A path that is not there is an `invalid` finding. A bad file or object is only a warning. */
struct hook_manifests hook_manifests_read(const struct options *options, struct findings *findings);

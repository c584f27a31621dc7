/* Judges one manifest as the webhook would, and works out what to do about a refusal. */
#pragma once

#include "launcher/admit/offline_cluster.h"

/* A new object, as `davit admit -o json` lists it. NULL if it has no pod, and no guard wants it. */
json_t *assess_manifest(struct offline_cluster *cluster, const struct manifest *manifest);

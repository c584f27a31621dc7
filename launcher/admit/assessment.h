/* Judges one workload as the webhook would, and works out what to do about a refusal. */
#pragma once

#include "launcher/admit/offline_cluster.h"

/* A new object, as `davit admit -o json` lists it. The manifest is of a kind that has a pod. */
json_t *assess_workload(struct offline_cluster *cluster, const struct manifest *manifest);

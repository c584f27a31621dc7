/* Judges one workload as the webhook would, and works out what to do about a refusal. */
#pragma once

#include "launcher/admit/offline_cluster.h"
#include "launcher/admit/workload.h"

/* A new object, as `davit admit -o json` lists it. NULL if it has no pod, and no guard wants it. */
json_t *assess_workload(struct offline_cluster *cluster, const struct workload *workload);

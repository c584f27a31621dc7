/* Finds the pod that a manifest would make, as kube-apiserver would show it to a guard. */
#pragma once

#include "lib/kube/manifest.h"

struct workload_kind {
    const char *group;
    const char *resource;
    const char *pod_path; /* such as "spec.template."; NULL if no pod is made from it */
};

/* NULL if no guard could judge it. */
const struct workload_kind *workload_find_kind(const struct manifest *manifest);

/* A new pod, with Kubernetes' defaults for all that a guard reads. If a value of those has the
 * wrong type, `*field` is its path in the pod, and `err` says what it must be. */
bool workload_make_pod(struct arena *arena, const struct manifest *manifest, json_t **pod,
                       const char **field, struct error *err);

/* The line of a field, such as "spec.containers[0].name" or "metadata.annotations[a.b/c]", or else
 * that of the nearest parent that the manifest has. */
int workload_find_line(const struct manifest *manifest, const char *field);

/* A new object, without nulls and with whole numbers as integers, as kubectl would send it. */
json_t *workload_to_json(const struct manifest *manifest);

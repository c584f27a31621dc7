/* Finds the pods that a manifest would make, as kube-apiserver would show them to a guard. */
#pragma once

#include "launcher/admit/kinds.h"

/* A StatefulSet's pods get its name and a hash like this one as a label's value. */
#define REVISION_LABEL "controller-revision-hash"
#define REVISION_SUFFIX "-0123456789"

/* One pod template of a manifest, or a manifest with none that a guard may still judge. */
struct workload {
    const struct manifest *manifest;
    const struct known_kind *kind; /* NULL for a custom one */
    const char *path;              /* of the template, and "" for a Pod; NULL if there is none */
    const struct node *template;   /* NULL if that is missing */
};

struct workloads {
    struct workload *items;
    size_t count;
};

/* Containers that are in no pod template go to `problems`. */
struct workloads workload_list(struct arena *arena, const struct manifest *manifest,
                               struct texts *problems);

/* A new pod, as its controller would send it. If a value that a guard reads has the wrong type,
 * `*field` is its path in the pod, and `err` says what it must be. */
bool workload_make_pod(struct arena *arena, const struct workload *workload, json_t **pod,
                       const char **field, struct error *err);

/* Where a field of that pod is in the manifest. */
const char *workload_place_field(struct arena *arena, const struct workload *workload,
                                 const char *field);

/* The line of a field, such as "spec.containers[0].name" or "metadata.annotations[a.b/c]", or else
 * that of the nearest parent that the manifest has. */
int workload_find_line(const struct manifest *manifest, const char *field);

/* A new object, without nulls and with whole numbers as integers, as kubectl would send it. */
json_t *workload_to_json(const struct manifest *manifest);

/* The parts of a pod that several guards look at. */
#pragma once

#include "lib/base/arena.h"

#include <jansson.h>
#include <stdbool.h>

struct pod_container {
    json_t *object;   /* borrowed from the pod */
    const char *path; /* below the spec, as in "initContainers[0]" */
    bool is_ephemeral;
};

struct pod_containers {
    struct pod_container *items;
    size_t count;
};

/* Init containers first, and ephemeral ones last. */
struct pod_containers pod_list_containers(struct arena *arena, const json_t *pod);

/* An annotation of any object, or NULL. */
const char *pod_annotation(const json_t *pod, const char *key);
void pod_annotate(json_t *pod, const char *key, const char *value);

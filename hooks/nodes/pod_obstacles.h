/* Finds what would surely keep a kubelet from starting a pod, and says it in the kubelet's words.
 */
#pragma once

#include "lib/base/arena.h"

#include <jansson.h>
#include <stdbool.h>

/* What a decision about one pod rests on. As with a guard, a fact that is not known is noted, and
 * the caller finds it and asks again. */
struct pod_facts {
    struct arena *arena;
    const json_t *pod;
    json_t *objects;    /* by path; JSON's null for one that does not exist */
    const char *wanted; /* the path of the first that was not known, or NULL */
};

/* An object or a list in the pod's namespace, or NULL. `api` is such as "/api/v1". */
const json_t *pod_facts_read(struct pod_facts *facts, const char *api, const char *rest);

/* Each returns NULL if there is no obstacle. */
const char *pod_obstacle_in_volumes(struct pod_facts *facts);
const char *pod_obstacle_in_image(struct arena *arena, const json_t *container);
const char *pod_obstacle_in_container(struct pod_facts *facts, const json_t *container);

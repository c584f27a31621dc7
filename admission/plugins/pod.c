#include "admission/plugins/pod.h"

#include "lib/base/json.h"

struct pod_containers pod_list_containers(struct arena *arena, const json_t *pod)
{
    static const char *const lists[] = {"initContainers", "containers", "ephemeralContainers"};
    struct pod_containers containers = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t index = 0;
        json_t *container = NULL;
        json_array_foreach(json_object_get(json_at(pod, "spec"), lists[i]), index, container)
            LIST_APPEND(arena, &containers,
                        {container, arena_format(arena, "%s[%zu]", lists[i], index),
                         i == COUNT_OF(lists) - 1});
    }
    return containers;
}

const char *pod_annotation(const json_t *pod, const char *key)
{
    return json_string_value(json_object_get(json_at(pod, "metadata.annotations"), key));
}

void pod_annotate(json_t *pod, const char *key, const char *value)
{
    json_object_set_new(json_open_object(json_open_object(pod, "metadata"), "annotations"), key,
                        json_string(value));
}

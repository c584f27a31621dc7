#include "admission/plugins/pod.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

const char *pod_spec_path(const struct guard_request *request)
{
#define PATH(group, resource, path) {resource, path},
    static const char *const paths[][2] = {POD_SPEC_RESOURCES(PATH)};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (text_equal(paths[i][0], request->resource))
            return paths[i][1];
    return "spec";
}

struct pod_containers pod_list_containers(struct arena *arena, const json_t *pod)
{
    return pod_spec_list_containers(arena, json_at(pod, "spec"));
}

struct pod_containers pod_spec_list_containers(struct arena *arena, const json_t *spec)
{
    static const char *const lists[] = {"initContainers", "containers", "ephemeralContainers"};
    struct pod_containers containers = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t index = 0;
        json_t *container = NULL;
        json_array_foreach(json_object_get(spec, lists[i]), index, container)
            LIST_APPEND(arena, &containers,
                        {container, arena_format(arena, "%s[%zu]", lists[i], index),
                         i == COUNT_OF(lists) - 1});
    }
    return containers;
}

void pod_annotate(json_t *pod, const char *key, const char *value)
{
    json_object_set_new(json_open_object(json_open_object(pod, "metadata"), "annotations"), key,
                        json_string(value));
}

#include "launcher/admit/assumed_ranges.h"

#include "admission/plugins/pod.h"
#include "lib/base/json.h"

#include <sys/param.h>

struct named {
    int64_t highest_id;
    bool has_label;
};

static void note_id(const json_t *value, struct named *named)
{
    if (json_integer_value(value) <= INT32_MAX)
        named->highest_id = MAX(named->highest_id, json_integer_value(value));
}

static void note_context(const json_t *context, struct named *named)
{
    const json_t *groups = json_at(context, "supplementalGroups");
    note_id(json_at(context, "runAsUser"), named);
    note_id(json_at(context, "fsGroup"), named);
    for (size_t i = 0; i < json_array_size(groups); i++)
        note_id(json_array_get(groups, i), named);
    named->has_label = named->has_label || json_at(context, "seLinuxOptions");
}

json_t *assume_ranges(const struct id_pool *pool, const json_t *pod)
{
    AUTO_ARENA struct arena arena = {0};
    struct pod_containers containers = pod_list_containers(&arena, pod);
    struct named named = {0};
    note_context(json_at(pod, "spec.securityContext"), &named);
    FOR_EACH(container, &containers)
        note_context(json_at(container->object, "securityContext"), &named);
    int64_t block = named.highest_id < pool->ids.min
                        ? 0
                        : (named.highest_id - pool->ids.min) / pool->block_size + 1;
    /* No pod gets this level, and it reads well in a refusal. */
    return json_pack("{s:s, s:s}", UID_RANGE_ANNOTATION, id_pool_format_ids(&arena, pool, block),
                     MCS_ANNOTATION,
                     named.has_label ? "the namespace's level, which differs for each namespace"
                                     : id_pool_format_level(&arena, pool, 0));
}

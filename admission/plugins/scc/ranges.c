#include "admission/plugins/scc/ranges.h"

#include "lib/base/text.h"
#include "lib/base/texts.h"

#include <string.h>

enum {
    MAX_BLOCKS = 100
};

static bool parse_id(struct arena *arena, const char *start, size_t length, int64_t *id)
{
    return text_parse_integer(text_trim(arena, arena_slice(arena, start, length)), id) &&
           *id >= 0 && *id <= UINT32_MAX;
}

static bool parse_block(struct arena *arena, const char *text, struct id_range *range)
{
    size_t length = strcspn(text, "/-");
    const char *rest = text + length;
    if (*rest == '\0' || !parse_id(arena, text, length, &range->min) ||
        !parse_id(arena, rest + 1, strlen(rest + 1), &range->max))
        return false;
    if (*rest == '/')
        range->max += range->min - 1;
    return range->min <= range->max && range->max <= UINT32_MAX;
}

struct id_ranges id_ranges_parse(struct arena *arena, const char *text)
{
    struct texts blocks = texts_split(arena, text, ",");
    struct id_ranges ranges = {0};
    FOR_EACH(block, &blocks) {
        struct id_range range;
        if (blocks.count > MAX_BLOCKS || !parse_block(arena, *block, &range))
            return (struct id_ranges){0};
        LIST_APPEND(arena, &ranges, range);
    }
    return ranges;
}

bool id_ranges_have(const struct id_ranges *ranges, int64_t id)
{
    FOR_EACH(range, ranges)
        if (id >= range->min && id <= range->max)
            return true;
    return false;
}

static const char *describe(struct arena *arena, const char *name, const json_t *annotations,
                            const char *key, const char *example)
{
    const char *value = json_string_value(json_object_get(annotations, key));
    return arena_format(arena,
                        "annotation %s of namespace %s is malformed: \"%.100s\"; write it like %s",
                        key, name, value ? value : "", example);
}

struct namespace_ranges namespace_ranges_read(struct arena *arena, const char *name,
                                              const json_t *annotations)
{
    static const char block[] = "1000000000/10000";
    const char *groups_key =
        json_object_get(annotations, GROUPS_ANNOTATION) ? GROUPS_ANNOTATION : UID_RANGE_ANNOTATION;
    const json_t *users = json_object_get(annotations, UID_RANGE_ANNOTATION);
    const json_t *level = json_object_get(annotations, MCS_ANNOTATION);
    struct namespace_ranges ranges = {
        .users = id_ranges_parse(arena, json_string_value(users)),
        .groups =
            id_ranges_parse(arena, json_string_value(json_object_get(annotations, groups_key))),
        .level = json_string_value(level),
    };
    if (!users || !level)
        ranges.missing = users ? MCS_ANNOTATION : UID_RANGE_ANNOTATION;
    if (ranges.users.count == 0)
        ranges.users_problem = describe(arena, name, annotations, UID_RANGE_ANNOTATION, block);
    else
        ranges.users.count = 1; /* OpenShift reads no further */
    if (ranges.groups.count == 0)
        ranges.groups_problem = describe(arena, name, annotations, groups_key, block);
    if (!text_is_set(ranges.level))
        ranges.level_problem = describe(arena, name, annotations, MCS_ANNOTATION, "s0:c1,c0");
    return ranges;
}

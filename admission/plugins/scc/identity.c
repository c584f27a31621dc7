/* Whom a pod runs as: its user, its groups and its SELinux label. */
#include "admission/plugins/guard.h"
#include "admission/plugins/scc/strategies.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <string.h>

/* The SCC's own ranges, or else the namespace's. None if those are unusable. */
static struct id_ranges choose_ranges(struct fit *fit, const struct id_strategy *strategy,
                                      struct id_ranges allocated, const char *problem)
{
    if (strategy->ranges.count > 0)
        return strategy->ranges;
    if (problem)
        fit->problem = problem;
    return allocated;
}

/* An id that passes in one namespace fails in the next, so none is ever suggested. */
#define ID_REMEDY "remove it, and the SCC sets an id that is allowed"

static void check_groups(const struct security_context *pod, const char *key, const json_t *groups,
                         const struct id_ranges *ranges)
{
    struct arena *arena = &pod->fit->arena;
    size_t index = 0;
    const json_t *group = NULL;
    json_array_foreach(groups, index, group) {
        int64_t id = json_integer_value(group);
        if (id_ranges_have(ranges, id) || fit_is_full(pod->fit))
            continue;
        const char *detail = arena_format(arena, "%" PRId64 " is not an allowed group", id);
        context_reject(pod, key, field_invalid(arena, groups, detail), ID_REMEDY);
    }
}

static void apply_fs_group(const struct security_context *pod)
{
    struct fit *fit = pod->fit;
    const struct namespace_ranges *allocated = &fit->pod->ranges;
    struct id_ranges ranges =
        choose_ranges(fit, &fit->scc->fs_group, allocated->groups, allocated->groups_problem);
    if (ranges.count == 0)
        return;
    /* Of the namespace's groups, only the first will do. */
    struct id_range first = {ranges.items[0].min, ranges.items[0].min};
    if (fit->scc->fs_group.ranges.count == 0)
        ranges = (struct id_ranges){&first, 1};
    if (!context_get(pod, "fsGroup"))
        context_set(pod, "fsGroup", json_integer(first.min));
    json_auto_t *groups = json_pack("[O]", context_get(pod, "fsGroup"));
    check_groups(pod, "fsGroup", groups, &ranges);
}

static void apply_supplemental_groups(const struct security_context *pod)
{
    static const char key[] = "supplementalGroups";
    struct fit *fit = pod->fit;
    const struct namespace_ranges *allocated = &fit->pod->ranges;
    struct id_ranges ranges = choose_ranges(fit, &fit->scc->supplemental_groups, allocated->groups,
                                            allocated->groups_problem);
    if (ranges.count == 0)
        return;
    if (json_array_size(context_get(pod, key)) == 0)
        context_set(pod, key, json_pack("[I]", (json_int_t)ranges.items[0].min));
    check_groups(pod, key, context_get(pod, key), &ranges);
}

void strategy_groups(const struct security_context *pod)
{
    if (pod->fit->scc->fs_group.type == MUST_RUN_AS)
        apply_fs_group(pod);
    if (pod->fit->scc->supplemental_groups.type == MUST_RUN_AS)
        apply_supplemental_groups(pod);
}

static void apply_user_range(const struct security_context *container)
{
    struct fit *fit = container->fit;
    struct arena *arena = &fit->arena;
    const struct namespace_ranges *allocated = &fit->pod->ranges;
    struct id_ranges ranges =
        choose_ranges(fit, &fit->scc->user, allocated->users, allocated->users_problem);
    if (ranges.count == 0)
        return;
    struct id_range range = ranges.items[0];
    if (!context_get_effective(container, "runAsUser"))
        context_set(container, "runAsUser", json_integer(range.min));
    const json_t *user = context_get_effective(container, "runAsUser");
    if (id_ranges_have(&ranges, json_integer_value(user)))
        return;
    const char *detail =
        fit->scc->user.type == MUST_RUN_AS
            ? arena_format(arena, "must be: %" PRId64, range.min)
            : arena_format(arena, "must be in the ranges: [%" PRId64 ", %" PRId64 "]", range.min,
                           range.max);
    if (allocated->is_assumed && fit->scc->user.ranges.count == 0)
        detail = "must be in the namespace's range, which differs for each namespace";
    context_reject(container, "runAsUser", field_invalid(arena, user, detail), ID_REMEDY);
}

static void check_non_root(const struct security_context *container)
{
    struct arena *arena = &container->fit->arena;
    const json_t *user = context_get_effective(container, "runAsUser");
    const json_t *non_root = context_get_effective(container, "runAsNonRoot");
    if (json_is_false(non_root))
        context_reject(container, "runAsNonRoot", field_invalid(arena, non_root, "must be true"),
                       "remove it, or set it to true");
    else if (user && json_integer_value(user) == 0)
        context_reject(container, "runAsUser",
                       field_invalid(arena, user, "running with the root UID is forbidden"),
                       "remove it, or use any id but 0");
}

void strategy_user(const struct security_context *container)
{
    enum strategy type = container->fit->scc->user.type;
    if (type == MUST_RUN_AS || type == MUST_RUN_AS_RANGE)
        apply_user_range(container);
    const json_t *user = context_get_effective(container, "runAsUser");
    if (!context_get_effective(container, "runAsNonRoot") &&
        (user ? json_integer_value(user) > 0 : type == MUST_RUN_AS_NON_ROOT))
        context_set(container, "runAsNonRoot", json_true());
    if (type == MUST_RUN_AS_NON_ROOT)
        check_non_root(container);
}

static struct texts sorted_categories(struct arena *arena, const char *level)
{
    struct texts categories = {0};
    char *rest = arena_copy(arena, strchr(level, ':') + 1);
    while (rest)
        texts_add(arena, &categories, strsep(&rest, ","));
    texts_sort(&categories);
    return categories;
}

/* The order of the categories does not count. */
static bool levels_are_equal(const char *left, const char *right)
{
    if (text_equal(left, right))
        return true;
    size_t length = strcspn(left, ":");
    if (left[length] != ':' || strlen(left) != strnlen(right, strlen(left) + 1) ||
        strncmp(left, right, length + 1) != 0)
        return false;
    AUTO_ARENA struct arena arena = {0};
    struct texts ours = sorted_categories(&arena, left);
    struct texts theirs = sorted_categories(&arena, right);
    return text_equal(texts_join(&arena, &ours, ","), texts_join(&arena, &theirs, ","));
}

static void check_label_part(const struct security_context *context, const char *part,
                             const char *wanted)
{
    struct arena *arena = &context->fit->arena;
    const char *given = json_text_at(context_get_effective(context, "seLinuxOptions"), part);
    if (text_equal(part, "level") ? levels_are_equal(wanted, given) : text_equal(wanted, given))
        return;
    json_auto_t *value = json_string(given);
    context_reject(context, arena_format(arena, "seLinuxOptions.%s", part),
                   field_invalid(arena, value, arena_format(arena, "must be %s", wanted)),
                   "remove seLinuxOptions, and the SCC sets them");
}

void strategy_selinux(const struct security_context *context)
{
    static const char *const parts[] = {"role", "type", "user"};
    struct fit *fit = context->fit;
    json_t *options = fit->scc->selinux_options;
    const char *level = json_text_at(options, "level");
    if (fit->scc->selinux != MUST_RUN_AS)
        return;
    if (*level == '\0' && fit->pod->ranges.level_problem) {
        fit->problem = fit->pod->ranges.level_problem;
        return;
    }
    level = *level ? level : fit->pod->ranges.level;
    if (!context_get_effective(context, "seLinuxOptions")) {
        json_t *label = options ? json_copy(options) : json_object();
        json_object_set_new(label, "level", json_string(level));
        context_set(context, "seLinuxOptions", label);
    }
    check_label_part(context, "level", level);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        check_label_part(context, parts[i], json_text_at(options, parts[i]));
}

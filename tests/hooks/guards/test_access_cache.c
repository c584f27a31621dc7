/* What the guards' cache takes for the same question. */
#include "hooks/guards/access_cache.h"
#include "tests/support/json_text.h"

#include <event2/event.h>

static bool succeed(struct task *task)
{
    (void)task;
    return true;
}

TEST(questions_that_differ_in_any_part_have_different_keys)
{
    static const struct hook_type type = {.reconcile = succeed};
    struct hook_context context = {.loop = event_base_new()};
    struct hook hook = {.type = &type, .context = &context};
    hook_start(&hook);
    struct access_cache *cache = access_cache_new(&hook);
    json_auto_t *users = parse_json("[{'username': 'a'}, {'username': 'b'},"
                                    "{'username': 'a', 'groups': ['g']},"
                                    "{'username': 'a', 'extra': {'scopes': ['s']}}]");
    const struct access first = {
        .user = json_array_get(users, 0), .verb = "use", .group = "g", .resource = "r"};
    struct access others[] = {first, first, first, first, first, first, first, first};
    others[0].is_cluster_wide = true;
    others[1].verb = "get";
    others[2].group = "";
    others[3].resource = "s";
    others[4].resource = "r/status";
    for (size_t i = 1; i < json_array_size(users); i++)
        others[4 + i].user = json_array_get(users, i);

    struct arena *arena = &hook.arena;
    const char *prefix = access_cache_prefix(arena, cache, first, "n");
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_false(access_is_alike(&first, &others[i]));
        assert_string_not_equal(access_cache_prefix(arena, cache, others[i], "n"), prefix);
    }
    assert_string_not_equal(access_cache_prefix(arena, cache, first, "m"), prefix);
    struct access named = first;
    named.name = "x";
    assert_true(access_is_alike(&first, &named));
    assert_string_equal(access_cache_prefix(arena, cache, named, "n"), prefix);
    hook_stop(&hook);
    event_base_free(context.loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(questions_that_differ_in_any_part_have_different_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

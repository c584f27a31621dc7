#include "launcher/supervisor/restart_policy.h"
#include "lib/base/memory.h"
#include "tests/support/unit.h"

TEST(what_follows_a_failure_depends_on_the_policy_and_on_whether_the_child_was_ever_ready)
{
    static const struct {
        enum restart_policy policy;
        struct failure_facts facts;
        enum failure_outcome outcome;
    } cases[] = {
        {RESTART_LIMITED, {.is_proven = true, .failures = 4}, FAILURE_RESTART},
        {RESTART_LIMITED, {.is_proven = true, .failures = 5}, FAILURE_CRASH_LOOP},
        {RESTART_ALWAYS, {.is_proven = true, .failures = 500}, FAILURE_RESTART},
        {RESTART_NEVER, {.is_proven = true, .failures = 1}, FAILURE_EXIT_LIKEWISE},
        {RESTART_NEVER, {.failures = 1}, FAILURE_EXIT_LIKEWISE},
        {RESTART_LIMITED, {.failures = 1}, FAILURE_EXIT},
        {RESTART_ALWAYS, {.failures = 1}, FAILURE_EXIT},
        {RESTART_LIMITED, {.has_fallback = true, .failures = 1}, FAILURE_ROLL_BACK},
        {RESTART_NEVER, {.has_fallback = true, .failures = 1}, FAILURE_ROLL_BACK},
        {RESTART_LIMITED,
         {.is_proven = true, .has_fallback = true, .failures = 1},
         FAILURE_RESTART},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (restart_policy_decide(cases[i].policy, cases[i].facts) != cases[i].outcome)
            fail_msg("case %zu", i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            what_follows_a_failure_depends_on_the_policy_and_on_whether_the_child_was_ever_ready),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

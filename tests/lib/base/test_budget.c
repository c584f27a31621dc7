#include "lib/base/budget.h"
#include "tests/support/unit.h"

static void ignore(void *context)
{
    (void)context;
}

TEST(those_that_fit_go_ahead_and_the_oldest_may_exceed_it)
{
    struct event_base *loop = event_base_new();
    struct budget *budget = budget_new(loop, 10);
    struct budget_claim claims[] = {
        {.size = 50}, {.size = 60}, {.size = 8}, {.size = 7}, {.size = 4}};
    for (size_t i = 0; i < 5; i++) {
        claims[i].on_granted = ignore;
        assert_int_equal(budget_claim(budget, &claims[i]), i == 0 || i == 2);
    }
    budget_release(&claims[2]);
    event_base_dispatch(loop);
    assert_true(claims[3].is_granted && !claims[4].is_granted && !claims[1].is_granted);
    budget_release(&claims[0]);
    event_base_dispatch(loop);
    assert_true(claims[1].is_granted && !claims[4].is_granted);
    for (size_t i = 0; i < 5; i++)
        budget_release(&claims[i]);
    budget_free(budget);
    event_base_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(those_that_fit_go_ahead_and_the_oldest_may_exceed_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "hooks/quota/outside_charges.h"
#include "lib/base/json.h"
#include "tests/support/json_literal.h"

static json_t *make_status(int routes, int pods)
{
    json_auto_t *used = json_pack("{s:o, s:o}", "routes", json_sprintf("%d", routes), "pods",
                                  json_sprintf("%d", pods));
    return json_pack("{s:{s:o}, s:[{s:s, s:{s:o}}]}", "total", "used", json_copy(used),
                     "namespaces", "namespace", "a", "status", "used", json_copy(used));
}

TEST(anothers_raise_is_held_until_it_is_counted_or_old)
{
    /* Each row follows the one before. */
    static const struct {
        int second;
        int stored; /* 0 if the status has not changed */
        bool is_own;
        int counted;
        int written;
    } steps[] = {
        {0, 3, false, 2, 3}, /* it may have been charged before davit started */
        {1, 0, false, 3, 3},  {2, 0, false, 1, 1}, /* a deletion after the count caught up */
        {3, 4, true, 1, 1},   {4, 1, true, 1, 1},
        {5, 3, false, 1, 3},  {6, 2, false, 1, 2}, /* cluster-policy-controller has counted */
        {49, 0, false, 1, 2}, {50, 0, false, 1, 1},
    };
    struct outside_charges charges = {0};
    json_auto_t *names = json_literal("{'routes': true}");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        int64_t now_ms = (int64_t)steps[i].second * 1000;
        json_auto_t *stored = make_status(steps[i].stored, 9);
        json_auto_t *status = make_status(steps[i].counted, 1);
        json_auto_t *expected = make_status(steps[i].written, 1);
        AUTO_USAGE struct usage counted = {0};
        usage_add_json(&counted, json_at(status, "total.used"));
        if (steps[i].stored)
            outside_charges_note(&charges, stored, names, steps[i].is_own, now_ms);
        outside_charges_settle(&charges, &counted, now_ms);
        outside_charges_apply(&charges, status);
        if (!json_equal(status, expected))
            fail_msg("at second %d", steps[i].second);
    }
    outside_charges_clear(&charges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(anothers_raise_is_held_until_it_is_counted_or_old),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

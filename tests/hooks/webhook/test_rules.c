#include "hooks/webhook/rules.h"
#include "lib/base/json.h"
#include "tests/support/json_text.h"

TEST(the_rules_are_the_union_with_the_weakest_exemption)
{
    static const char *const cases[][2] = {
        {"{}", "{}"},
        {"{'a': {'pods': {'CREATE': 2}}, 'b': {'pods': {'CREATE': 1, 'UPDATE': 2}}}",
         "{'pods': {'CREATE': 1, 'UPDATE': 2}}"},
        {"{'a': {'pods': {'CREATE': 0}}, 'b': {'services': {'CREATE': 1}}}",
         "{'pods': {'CREATE': 0}, 'services': {'CREATE': 1}}"},
        {"{'newer': {'pods': {'CREATE': 99, 'UPDATE': -1}}}",
         "{'pods': {'CREATE': 0, 'UPDATE': 0}}"},
        {"{'a': {'pods': {'CREATE': 3, 'UPDATE': 3}}, 'b': {'pods': {'CREATE': 0, 'UPDATE': 1}}}",
         "{'pods': {'CREATE': 0, 'UPDATE': 3}}"},
        {"{'damaged': 3, 'b': {'pods': []}}", "{}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *entries = parse_json(cases[i][0]);
        json_auto_t *united = rules_unite(entries);
        assert_json(united, cases[i][1]);
    }
}

TEST(a_replica_asks_only_for_what_its_guards_judge_in_that_phase)
{
    struct guard_set guards = {0};
    guards.is_on[guard_find("RestrictSubjectBindings")] = true;
    json_auto_t *mutation = rules_make_entry(&guards, GUARD_MUTATE, NULL);
    json_auto_t *validation = rules_make_entry(&guards, GUARD_VALIDATE, NULL);
    assert_json(mutation, "{}");
    assert_json(validation,
                "{'rolebindings.rbac.authorization.k8s.io': {'CREATE': 0, 'UPDATE': 0}}");
}

TEST(what_quotas_limit_can_be_read_back_from_any_entry)
{
    struct guard_set guards = {0};
    json_auto_t *limited = parse_json("{'pods': true, 'jobs.batch': true}");
    json_auto_t *entries = json_pack("{s:o}", "a", rules_make_entry(&guards, GUARD_VALIDATE, NULL));
    assert_null(rules_find_limited(entries));
    json_object_set_new(entries, "b", rules_make_entry(&guards, GUARD_VALIDATE, limited));
    json_auto_t *found = rules_find_limited(entries);
    assert_true(json_equal(found, limited));
    assert_json(json_at(entries, "b.pods/resize"), "{'UPDATE': 3}");
}

TEST(a_configuration_is_rewritten_only_if_it_differs)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *none = json_object();
    json_auto_t *entries = parse_json("{'a': {'pods': {'CREATE': 2}}}");
    json_auto_t *stored =
        rules_want(NULL, GUARD_VALIDATE, entries, (struct rules_target){7, "pem"});
    struct rules_target target = rules_read_target(&arena, stored);
    json_auto_t *same = rules_want(stored, GUARD_VALIDATE, entries, target);
    json_auto_t *moved =
        rules_want(stored, GUARD_VALIDATE, entries, (struct rules_target){8, "pem"});
    assert_ptr_equal(same, stored);
    assert_int_equal(rules_read_target(&arena, moved).port, 8);
    assert_null(rules_want(stored, GUARD_VALIDATE, none, target));
    json_array_clear(json_at(stored, "webhooks"));
    json_auto_t *repaired = rules_want(stored, GUARD_VALIDATE, entries, target);
    assert_int_equal(json_array_size(json_at(repaired, "webhooks")), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rules_are_the_union_with_the_weakest_exemption),
        cmocka_unit_test(a_replica_asks_only_for_what_its_guards_judge_in_that_phase),
        cmocka_unit_test(what_quotas_limit_can_be_read_back_from_any_entry),
        cmocka_unit_test(a_configuration_is_rewritten_only_if_it_differs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

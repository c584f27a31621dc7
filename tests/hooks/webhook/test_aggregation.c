#include "hooks/webhook/aggregation.h"
#include "hooks/webhook/rules.h"
#include "lib/base/json.h"
#include "tests/support/json_text.h"

#define ENTRY "{'pods': {'CREATE': 2}, 'things.a.example': {'CREATE': 3, 'QUOTA': 3}}"
#define SERVED "{'metadata': {'name': 'v1.a.example'}, 'spec': {'service': {}}}"
#define REVIEW(rest) "{'resource': {'group': 'apiregistration.k8s.io'}, " rest "}"

TEST(a_group_is_anothers_only_if_all_of_it_is_and_davit_needs_none_of_it)
{
    static const char *const cases[][2] = {
        {"{'v1.a.example': {'service': {}}, 'v1.apps': {}}", "{'a.example': true}"},
        {"{'v9.apps': {'service': {}}, 'v1.apps': {'service': null}}", "{}"},
        {"{'v1.': {'service': {}}, 'v1.security.openshift.io': {'service': {}},"
         " 'v1.quota.openshift.io': {'service': {}},"
         " 'v1.authorization.openshift.io': {'service': {}}}",
         "{}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *apiservices = parse_json(cases[i][0]);
        json_auto_t *groups = aggregation_find_groups(apiservices);
        assert_json(groups, cases[i][1]);
    }
}

TEST(a_withheld_rule_matches_nothing_and_can_be_restored)
{
    json_auto_t *groups = parse_json("{'a.example': true}");
    json_auto_t *entries = parse_json("{'own': " ENTRY "}");
    json_t *entry = json_at(entries, "own");
    aggregation_withhold(entry, NULL);
    assert_json(entry, ENTRY);

    aggregation_withhold(entry, groups);
    json_auto_t *withheld = aggregation_find_withheld(entries);
    json_auto_t *stored =
        rules_want(NULL, GUARD_VALIDATE, entries, (struct rules_target){7, "pem"});
    AUTO_FREE char *text = json_dumps(json_at(stored, "webhooks"), 0);
    assert_true(json_equal(withheld, groups));
    assert_null(strstr(text, "a.example"));
    assert_contains(text, "apiservices");

    json_object_set_new(entries, "older", parse_json(ENTRY));
    json_auto_t *none = aggregation_find_withheld(entries);
    assert_json(none, "{}");
    aggregation_withhold(entry, NULL);
    assert_json(json_object_get(entry, "things.a.example"), "{'CREATE': 3, 'QUOTA': 3}");
}

TEST(a_group_returns_when_its_apiservice_goes_or_loses_its_service)
{
    static const char *const cases[][2] = {
        {REVIEW("'oldObject': " SERVED), "a.example"},
        {REVIEW("'oldObject': " SERVED ", 'object': {'spec': {}}"), "a.example"},
        {REVIEW("'oldObject': " SERVED ", 'object': " SERVED), ""},
        {REVIEW("'oldObject': " SERVED ", 'dryRun': true"), ""},
        {REVIEW("'oldObject': {'metadata': {'name': 'v1.quota.openshift.io'}, 'spec': {'service': "
                "{}}}"),
         ""},
        {REVIEW("'oldObject': null"), ""},
        {"{'oldObject': " SERVED "}", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *request = parse_json(cases[i][0]);
        const char *group = aggregation_find_returning(request);
        assert_string_equal(group ? group : "", cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_is_anothers_only_if_all_of_it_is_and_davit_needs_none_of_it),
        cmocka_unit_test(a_withheld_rule_matches_nothing_and_can_be_restored),
        cmocka_unit_test(a_group_returns_when_its_apiservice_goes_or_loses_its_service),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

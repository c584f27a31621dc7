#include "lib/base/json.h"
#include "lib/base/text.h"
#include "patches/roles.h"
#include "tests/support/json_text.h"

#define OPTED_OUT                                                                                  \
    "'metadata': {'annotations': {'rbac.authorization.kubernetes.io/autoupdate': 'false'}}"

TEST(a_merge_only_adds)
{
    /* Stored, wanted and merged. */
    static const char *const cases[][3] = {
        {NULL, "{'rules': [1]}", "{'rules': [1]}"},
        {"{'rules': [2, 1]}", "{'rules': [1, 3]}", "{'rules': [2, 1, 3]}"},
        {"{'subjects': null}", "{'subjects': [1]}", "{'subjects': [1]}"},
        {"{'metadata': {'labels': {'a': '1'}}}", "{'metadata': {'labels': {'b': '2'}}}",
         "{'metadata': {'labels': {'a': '1', 'b': '2'}}}"},
        {"{" OPTED_OUT "}", "{'rules': [1]}", "{" OPTED_OUT "}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *stored = parse_json(cases[i][0]);
        json_auto_t *wanted = parse_json(cases[i][1]);
        json_auto_t *merged = roles_merge(stored, wanted);
        assert_json(merged, cases[i][2]);
    }
}

TEST(a_binding_of_another_role_is_reported_unless_it_opted_out)
{
    static const struct {
        const char *stored;
        bool is_good;
    } cases[] = {
        {NULL, true},
        {"{'roleRef': {'name': 'a'}}", true},
        {"{'roleRef': {'name': 'b'}}", false},
        {"{'roleRef': {'name': 'b'}, " OPTED_OUT "}", true},
    };
    json_auto_t *wanted = parse_json("{'roleRef': {'name': 'a'}}");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *stored = parse_json(cases[i].stored);
        struct error err;
        assert_int_equal(roles_check(stored, wanted, &err), cases[i].is_good);
    }
}

TEST(basic_user_gains_rules_only_with_their_api)
{
    static const struct {
        const char *apiservices;
        size_t rules;
    } cases[] = {
        {NULL, 3},
        {"{'v1.apps.openshift.io': {}}", 3},
        {"{'v1.user.openshift.io': {}}", 4},
        {"{'v1.user.openshift.io': {}, 'v1.project.openshift.io': {}}", 6},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *apiservices = parse_json(cases[i].apiservices);
        json_auto_t *roles = roles_make(apiservices);
        size_t rules = 0;
        for (size_t j = 0; j < json_array_size(roles); j++)
            if (text_equal(json_text_at(json_array_get(roles, j), "metadata.name"), "basic-user"))
                rules = json_array_size(json_at(json_array_get(roles, j), "rules"));
        assert_int_equal(rules, cases[i].rules);
    }
}

#define EDIT(rules) "{'metadata': {'name': 'edit'}, 'aggregationRule': {}, 'rules': " rules "}"
#define VIEW                                                                                       \
    "{'metadata': {'labels': {'rbac.authorization.k8s.io/aggregate-to-edit': 'true'}},"            \
    "'rules': [1]}"

TEST(an_aggregated_role_is_filled_once_it_has_the_rules_below_it)
{
    static const struct {
        const char *role;
        const char *below;
        bool is_filled;
    } cases[] = {
        {NULL, VIEW, true},          {"{'rules': null}", VIEW, true},
        {EDIT("null"), NULL, false}, {EDIT("[2]"), "{'rules': [1]}", true},
        {EDIT("[2]"), VIEW, false},  {EDIT("[2, 1]"), VIEW, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *role = parse_json(cases[i].role);
        json_auto_t *below = parse_json(cases[i].below);
        assert_int_equal(roles_is_filled(role, below), cases[i].is_filled);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_merge_only_adds),
        cmocka_unit_test(a_binding_of_another_role_is_reported_unless_it_opted_out),
        cmocka_unit_test(basic_user_gains_rules_only_with_their_api),
        cmocka_unit_test(an_aggregated_role_is_filled_once_it_has_the_rules_below_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

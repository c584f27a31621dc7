#include "hooks/apiservices/handover.h"
#include "lib/base/json.h"
#include "tests/support/json_text.h"

#define MANAGING "{'status': {'managingOAuthAPIServer': true}}"
#define CLAIMED                                                                                    \
    "{'metadata': {'annotations': {'authentication.operator.openshift.io/managed': ''}}}"

TEST(two_apis_go_to_the_operator_while_it_claims_them)
{
    static const struct {
        const char *name;
        const char *resource;
        const char *apiservice;
        bool is_ours;
    } cases[] = {
        {"v1.oauth.openshift.io", MANAGING, CLAIMED, false},
        {"v1.user.openshift.io", MANAGING, CLAIMED, false},
        {"v1.apps.openshift.io", MANAGING, CLAIMED, true},
        {"v1.user.openshift.io", MANAGING, "{}", true},
        {"v1.user.openshift.io", MANAGING, NULL, true},
        {"v1.user.openshift.io", "{'status': {'managingOAuthAPIServer': false}}", CLAIMED, true},
        {"v1.user.openshift.io", NULL, CLAIMED, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *resource = parse_json(cases[i].resource);
        json_auto_t *apiservice = parse_json(cases[i].apiservice);
        assert_int_equal(handover_is_ours(cases[i].name, resource, apiservice), cases[i].is_ours);
    }
}

TEST(the_record_changes_only_for_the_names_that_this_replica_has)
{
    /* Handed over, this replica's names, theirs now; and then handed over and the message. */
    static const char *const cases[][5] = {
        {"", "a,b", "", "", NULL},
        {"", "a,b", "b", "b", "davit handed over b"},
        {"a", "a,b", "b", "b", "davit took back a, and handed over b"},
        {"z", "a,b", "", "z", NULL},
        {"z", "a,b", "a", "a,z", "davit handed over a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA struct arena arena = {0};
        struct handover_record record = {.handed_over = texts_split(&arena, cases[i][0], ",")};
        struct texts names = texts_split(&arena, cases[i][1], ",");
        struct texts theirs = texts_split(&arena, cases[i][2], ",");
        bool is_change = handover_update_record(&arena, &record, &names, &theirs);
        assert_int_equal(is_change, cases[i][4] != NULL);
        assert_int_equal(record.changes, is_change);
        assert_string_equal(texts_join(&arena, &record.handed_over, ","), cases[i][3]);
        if (is_change)
            assert_string_equal(record.unannounced, cases[i][4]);
    }
}

TEST(a_repair_is_written_only_for_a_real_difference)
{
    /* The wanted spec, the stored one, and the one to write. */
    static const char *const cases[][3] = {
        {"{'service': {}}", "{'service': {'port': 443}}", NULL},
        {"{'service': {}}", "{'service': {'port': 443}, 'caBundle': 'injected'}", NULL},
        {"{'insecureSkipTLSVerify': false, 'caBundle': 'a\\nb'}", "{'caBundle': 'ab'}", NULL},
        {"{'service': {}}", "{'service': {'port': 1}}", "{'service': {'port': 443}}"},
        {"{'caBundle': 'a'}", "{'caBundle': 'b'}", "{'caBundle': 'a'}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *wanted = json_pack("{s:{}, s:o}", "metadata", "spec", parse_json(cases[i][0]));
        json_auto_t *stored = json_pack("{s:{}, s:o}", "metadata", "spec", parse_json(cases[i][1]));
        json_auto_t *repaired = handover_repair(wanted, stored);
        assert_json(json_at(repaired, "spec"), cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_apis_go_to_the_operator_while_it_claims_them),
        cmocka_unit_test(the_record_changes_only_for_the_names_that_this_replica_has),
        cmocka_unit_test(a_repair_is_written_only_for_a_real_difference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

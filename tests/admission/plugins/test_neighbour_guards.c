/* The guards for deletions, APIServices and projects. */
#include "admission/plugins/judge.h"
#include "admission/plugins/local_apiservices.h"
#include "lib/base/json.h"
#include "tests/support/json_literal.h"

static const json_t *any_namespace(enum freshness freshness, void *context)
{
    (void)freshness;
    (void)context;
    return json_null();
}

TEST(only_what_cannot_be_rebuilt_is_kept)
{
    static const struct {
        const char *group;
        const char *resource;
        const char *name;
        enum verdict verdict;
    } cases[] = {
        {"config.openshift.io", "proxies", "cluster", VERDICT_DENY},
        {"config.openshift.io", "proxies", "version", VERDICT_ALLOW},
        {"config.openshift.io", "clusterversions", "version", VERDICT_DENY},
        {"config.openshift.io", "clusterversions", "cluster", VERDICT_ALLOW},
        {"config.openshift.io", "clusteroperators", "cluster", VERDICT_ALLOW},
        {"operator.openshift.io", "storages", "cluster", VERDICT_DENY},
        {"operator.openshift.io", "storages", "other", VERDICT_ALLOW},
        {"operator.openshift.io", "consoles", "cluster", VERDICT_ALLOW},
        {"", "namespaces", "openshift-machine-api", VERDICT_DENY},
        {"", "namespaces", "openshift-console", VERDICT_ALLOW},
        {"", "configmaps", "openshift-config", VERDICT_ALLOW},
    };
    struct guard_set guards = {.is_on = {[GUARD_CONFIGURATION_DELETION] = true,
                                         [GUARD_OPERATOR_DELETION] = true,
                                         [GUARD_NAMESPACE_DELETION] = true}};
    struct facts facts = {.namespace = any_namespace};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_JUDGEMENT struct judgement judgement = {0};
        struct guard_request request = {
            OPERATION_DELETE, cases[i].group, cases[i].resource, "", "", .name = cases[i].name};
        guards_judge(&guards, GUARD_VALIDATE, &request, &facts, &judgement);
        assert_int_equal(judgement.verdict, cases[i].verdict);
    }
}

TEST(only_a_group_that_davit_needs_is_pinned)
{
    static const struct {
        const char *name;
        const char *spec;
        bool is_pinned;
    } cases[] = {
        {"v1.quota.openshift.io", "{'service': {}, 'caBundle': 'YQ=='}", true},
        {"v1.quota.openshift.io", "{'versionPriority': 1}", false},
        {"v2.quota.openshift.io", "{'service': {}}", false},
        {"v1.security.openshift.io", "{'service': {}}", false},
        {"v1.route.openshift.io", "{'service': {}}", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *object = json_pack("{s:{s:s}, s:o}", "metadata", "name", cases[i].name, "spec",
                                        json_literal(cases[i].spec));
        assert_int_equal(shared_group_pin(object, SHARED_QUOTA), cases[i].is_pinned);
        assert_json_is(json_at(object, "spec"),
                       cases[i].is_pinned ? "{'group': 'quota.openshift.io', 'version': 'v1', "
                                            "'groupPriorityMinimum': 1000, 'versionPriority': 100}"
                                          : cases[i].spec);
    }
}

static enum access_answer allow_all(const struct access *access, enum freshness freshness,
                                    void *context)
{
    (void)freshness;
    (void)context;
    assert_json_is(access->user, "{'username': 'ann', 'extra': {'a': ['b']}}");
    return ACCESS_ALLOWED;
}

TEST(only_a_request_for_one_project_can_be_granted)
{
    static const char *const changes[] = {"{}",
                                          "{'name': ''}",
                                          "{'name': 'a/b'}",
                                          "{'namespace': 'shop'}",
                                          "{'group': 'example.com'}",
                                          "{'resource': 'projectrequests'}",
                                          "{'subresource': 'status'}",
                                          "{'verb': 'impersonate'}"};
    struct guard_set guards = {.is_on[GUARD_PROJECT_ACCESS] = true};
    struct facts facts = {.may = allow_all};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        json_auto_t *spec = json_literal(
            "{'user': 'ann', 'extra': {'a': ['b']}, 'resourceAttributes': {'verb': 'get', 'group': "
            "'project.openshift.io', 'resource': 'projects', 'name': 'shop'}}");
        AUTO_JUDGEMENT struct judgement judgement = {0};
        struct guard_request request;
        struct error err;
        json_object_update_new(json_at(spec, "resourceAttributes"), json_literal(changes[i]));
        assert_true(guard_request_read_access(spec, &request, &err));
        guards_judge(&guards, GUARD_AUTHORIZE, &request, &facts, &judgement);
        assert_int_equal(judgement.verdict, VERDICT_ALLOW);
        assert_int_equal(judgement.grants, i == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_cannot_be_rebuilt_is_kept),
        cmocka_unit_test(only_a_group_that_davit_needs_is_pinned),
        cmocka_unit_test(only_a_request_for_one_project_can_be_granted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

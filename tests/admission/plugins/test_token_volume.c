/* The ServiceCA guard. */
#include "admission/plugins/scc/volumes.h"
#include "admission/plugins/table.h"
#include "lib/base/json.h"
#include "tests/support/json_literal.h"

#define CONFIG_MAP(name, key)                                                                      \
    "{'configMap': {'name': '" name "', 'items': [{'key': '" key "', 'path': '" key "'}]}}"
#define SOURCES(key)                                                                               \
    "{'serviceAccountToken': {'path': 'token', 'expirationSeconds': 3607}}, " CONFIG_MAP(          \
        "kube-root-ca.crt", key) ", {'downwardAPI': {'items': [{'path': 'namespace', "             \
                                 "'fieldRef': {'apiVersion': 'v1', "                               \
                                 "'fieldPath': 'metadata.namespace'}}]}}"
#define STOCK SOURCES("ca.crt")
#define EXTENDED STOCK ", " CONFIG_MAP("openshift-service-ca.crt", "service-ca.crt")
#define VOLUME(name, sources) "{'name': '" name "', 'projected': {'sources': [" sources "]}}"
#define TOKEN(sources) VOLUME("kube-api-access-x", sources)
#define PUBLISHED "[{'data': {'service-ca.crt': ''}}]"

static json_t *read_object(const char *path, enum read_need need, void *known)
{
    assert_string_equal(path, "/api/v1/namespaces/shop/configmaps/openshift-service-ca.crt");
    assert_int_equal(need, READ_IF_SERVED);
    return json_array_get(known, 0);
}

TEST(only_the_stock_volume_gets_the_bundle_and_only_if_it_can_mount)
{
    static const struct {
        const char *known; /* an array with the ConfigMap, if that has been read */
        const char *before;
        const char *after; /* NULL if it is the same */
        enum verdict verdict;
    } cases[] = {
        {PUBLISHED, "[{'name': 'a'}, " TOKEN(STOCK) "]", "[{'name': 'a'}, " TOKEN(EXTENDED) "]",
         VERDICT_ALLOW},
        {PUBLISHED, "[" TOKEN(EXTENDED) "]", NULL, VERDICT_ALLOW},
        {PUBLISHED, "[" TOKEN(SOURCES("service-ca.crt")) "]", NULL, VERDICT_ALLOW},
        {PUBLISHED, "[" VOLUME("own", STOCK) "]", NULL, VERDICT_ALLOW},
        {PUBLISHED, "[{'name': 'kube-api-access-x', 'emptyDir': {}}]", NULL, VERDICT_ALLOW},
        {"[null]", "[" TOKEN(STOCK) "]", NULL, VERDICT_ALLOW},
        {"[{'data': {'other': ''}}]", "[" TOKEN(STOCK) "]", NULL, VERDICT_ALLOW},
        {"[]", "[" TOKEN(STOCK) "]", NULL, VERDICT_WAIT},
        {"[]", "[]", NULL, VERDICT_ALLOW},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA struct arena arena = {0};
        json_auto_t *known = json_literal(cases[i].known);
        json_auto_t *pod = json_pack("{s:{s:o}}", "spec", "volumes", json_literal(cases[i].before));
        struct guard_request request = {.group = "",
                                        .resource = "pods",
                                        .subresource = "",
                                        .namespace = "shop",
                                        .name = "p",
                                        .object = pod};
        struct facts facts = {.read = read_object, .context = known};
        struct guard_call call = {&arena, &request, &facts, .object = pod};
        assert_int_equal(guard_of(GUARD_SERVICE_CA)->mutate(&call), cases[i].verdict);
        assert_json_is(json_at(pod, "spec.volumes"),
                       cases[i].after ? cases[i].after : cases[i].before);
        if (cases[i].after)
            assert_true(scc_volume_is_token(json_array_get(json_at(pod, "spec.volumes"), 1)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_stock_volume_gets_the_bundle_and_only_if_it_can_mount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

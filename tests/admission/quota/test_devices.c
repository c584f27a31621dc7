/* No kube-apiserver 1.36 is packaged, so its rules for devices are tested by table. */
#include "admission/quota/devices.h"
#include "tests/support/json_text.h"

#define CLAIM(requests) "{'spec': {'devices': {'requests': [" requests "]}}}"
#define EXACTLY(class, count) "{'exactly': {'deviceClassName': '" class "', 'count': " #count "}}"
#define OF(class, count) "'" class ".deviceclass.resource.k8s.io/devices': '" #count "'"
#define IMPLICIT(class, count)                                                                     \
    "'requests.deviceclass.resource.kubernetes.io/" class "': '" #count "'"

TEST(a_claim_uses_the_most_that_it_can_get)
{
    static const char *const cases[][2] = {
        {CLAIM(""), "{}"},
        {CLAIM(EXACTLY("a", 2) "," EXACTLY("a", 3) "," EXACTLY("b", 1)),
         "{" OF("a", 5) "," OF("b", 1) "}"},
        {CLAIM("{'exactly': {'deviceClassName': 'a', 'allocationMode': 'All'}}"),
         "{" OF("a", 32) "}"},
        {CLAIM("{'firstAvailable': [{'deviceClassName': 'a', 'count': 4},"
               "{'deviceClassName': 'a', 'count': 1}, {'deviceClassName': 'b', 'count': 2}]}"),
         "{" OF("a", 4) "," OF("b", 2) "}"},
        {CLAIM("{'deviceClassName': 'a', 'count': 3}"), "{" OF("a", 3) "}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *claim = parse_json(cases[i][0]);
        AUTO_USAGE struct usage usage = {0};
        devices_measure(claim, &usage);
        json_auto_t *found = usage_to_json(&usage);
        assert_json(found, cases[i][1]);
    }
}

TEST(devices_are_extended_resources_beyond_what_their_pod_asks_for)
{
    static const char *const cases[][3] = {
        {NULL, NULL, "{}"},
        {"{}", NULL, "{" IMPLICIT("a", 8) "}"},
        {"{'a': 'x.io/gpu'}", NULL, "{'requests.x.io/gpu': '8'," IMPLICIT("a", 8) "}"},
        {"{'a': 'x.io/gpu'}", "{'requests.x.io/gpu': '6'}",
         "{'requests.x.io/gpu': '2'," IMPLICIT("a", 8) "}"},
        {"{'a': 'x.io/gpu'}", "{'requests.x.io/gpu': '9'}",
         "{'requests.x.io/gpu': '0'," IMPLICIT("a", 8) "}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *claim = parse_json(CLAIM(EXACTLY("a", 8)));
        json_auto_t *classes = parse_json(cases[i][0]);
        json_auto_t *pod = parse_json(cases[i][1]);
        AUTO_USAGE struct usage of_claim = {0};
        AUTO_USAGE struct usage of_pod = {0};
        devices_measure(claim, &of_claim);
        usage_add_json(&of_pod, pod);
        AUTO_USAGE struct usage extended = devices_as_extended(&of_claim, classes, &of_pod);
        json_auto_t *found = usage_to_json(&extended);
        assert_json(found, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_claim_uses_the_most_that_it_can_get),
        cmocka_unit_test(devices_are_extended_resources_beyond_what_their_pod_asks_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "hooks/openshift/router_status.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/pki.h"
#include "tests/support/json_text.h"

#define DOMAIN "apps.example"
#define TAKEN "HostAlreadyClaimed"
#define HOST "{'host': 'h'}"
#define PATH(path) "{'host': 'h', 'path': '" path "'}"
#define EDGE "{'host': 'h', 'path': '/e', 'tls': {'termination': 'edge'}}"
#define THROUGH "{'host': 'h', 'tls': {'termination': 'passthrough'}}"

struct given {
    const char *namespace;
    const char *created;
    const char *spec;
    const char *reason; /* "" if it is admitted */
};

static json_t *make_route(struct given given)
{
    return json_pack("{s:{s:s, s:s, s:s}, s:o, s:{}}", "metadata", "name", "r", "namespace",
                     given.namespace, "creationTimestamp", given.created, "spec",
                     parse_json(given.spec), "status");
}

/* Writes its status, and returns the reason. A second look must find nothing to change. */
static const char *settle(json_t *route, json_t *rivals)
{
    json_auto_t *now = json_string("now");
    json_object_set_new(json_at(route, "status"), "ingress",
                        router_want_ingress(route, rivals, DOMAIN, now));
    assert_null(router_want_ingress(route, rivals, DOMAIN, json_null()));
    const json_t *own = json_array_get(json_at(route, "status.ingress"), 0);
    const json_t *condition = json_array_get(json_at(own, "conditions"), 0);
    const char *reason = json_text_at(condition, "reason");
    assert_string_equal(json_text_at(condition, "status"), *reason ? "False" : "True");
    return reason;
}

TEST(a_host_goes_to_the_oldest_claim_and_its_namespace)
{
    static const struct given cases[][4] = {
        {{"a", "2", HOST, TAKEN}, {"b", "1", HOST, ""}},
        {{"b", "1", HOST, ""}, {"a", "1", HOST, TAKEN}},
        {{"a", "1", HOST, ""}, {"a", "2", HOST, TAKEN}, {"a", "3", PATH("/x"), ""}},
        {{"a", "1", HOST, ""}, {"b", "2", PATH("/x"), TAKEN}, {"a", "3", PATH("/x"), ""}},
        {{"a", "1", THROUGH, ""}, {"a", "2", EDGE, TAKEN}, {"a", "3", PATH("/e"), ""}},
        {{"a", "1", EDGE, ""}, {"a", "2", THROUGH, TAKEN}},
        {{"a", "1", "{'host': 'h', 'wildcardPolicy': 'Subdomain'}", "RouteNotAdmitted"},
         {"b", "2", HOST, ""}},
        {{"a", "1", "{'host': 'h', 'tls': {'certificate': 'x'}}", "ExtendedValidationFailed"},
         {"b", "2", HOST, TAKEN}},
        {{"a", "1", "{'subdomain': 's'}", ""}, {"b", "2", "{'host': 's." DOMAIN "'}", TAKEN}},
        {{"a", "1", "{}", "NoHostValue"}},
        {{"a", "1", "{'host': 'a_b'}", "InvalidHost"}},
    };
    static const char *const keys[] = {"0", "1", "2"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *rivals = json_object();
        for (size_t j = 0; cases[i][j].spec; j++)
            json_object_set_new(rivals, keys[j], make_route(cases[i][j]));
        for (size_t j = 0; cases[i][j].spec; j++)
            if (!text_equal(settle(json_object_get(rivals, keys[j]), rivals), cases[i][j].reason))
                fail_msg("route %zu of case %zu", j, i);
    }
}

TEST(of_two_from_one_second_the_admitted_one_keeps_the_host_until_it_goes)
{
    json_auto_t *holder = make_route((struct given){"a", "1", HOST, NULL});
    json_auto_t *other = make_route((struct given){"b", "1", HOST, NULL});
    json_auto_t *alone = json_pack("{s:O}", "holder", holder);
    json_auto_t *both = json_pack("{s:O, s:O}", "other", other, "holder", holder);
    assert_string_equal(settle(holder, alone), "");
    assert_string_equal(settle(other, both), TAKEN);
    json_object_del(both, "holder");
    assert_string_equal(settle(other, both), "");
}

TEST(what_other_routers_have_written_stays)
{
    json_auto_t *route = parse_json(
        "{'spec': {'subdomain': 's'}, 'status': {'ingress': [{'routerName': 'other'}]}}");
    json_auto_t *rivals = json_pack("{s:O}", "r", route);
    json_auto_t *now = json_string("now");
    json_auto_t *ingress = router_want_ingress(route, rivals, DOMAIN, now);
    assert_json(ingress,
                "[{'routerName': 'other'}, {'routerName': 'default', 'host': 's." DOMAIN "',"
                " 'wildcardPolicy': 'None', 'routerCanonicalHostname': 'router-default." DOMAIN "',"
                " 'conditions': [{'type': 'Admitted', 'status': 'True',"
                " 'lastTransitionTime': 'now'}]}]");
}

TEST(a_certificate_needs_its_key_and_its_authority)
{
    AUTO_ARENA struct arena arena = {0};
    struct identity ca;
    struct identity other;
    struct identity own;
    struct error err;
    struct certificate_request request = {"ca", .uses = USE_AUTHORITY, .days = 1};
    assert_true(pki_issue(&arena, &request, &ca, &err) &&
                pki_issue(&arena, &request, &other, &err));
    request = (struct certificate_request){"h", .uses = USE_SERVER, .days = 1, .issuer = &ca};
    assert_true(pki_issue(&arena, &request, &own, &err));
    const char *const cases[][4] = {
        {own.certificate, own.key, ca.certificate, ""},
        {arena_format(&arena, "%s%s", own.certificate, own.key), NULL, NULL, ""},
        {own.certificate, NULL, NULL, "ExtendedValidationFailed"},
        {own.certificate, ca.key, NULL, "ExtendedValidationFailed"},
        {own.certificate, own.key, other.certificate, "ExtendedValidationFailed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *route = make_route((struct given){"a", "1", HOST, NULL});
        json_auto_t *rivals = json_pack("{s:O}", "r", route);
        json_object_set_new(json_at(route, "spec"), "tls",
                            json_pack("{s:s, s:s*, s:s*}", "certificate", cases[i][0], "key",
                                      cases[i][1], "caCertificate", cases[i][2]));
        assert_string_equal(settle(route, rivals), cases[i][3]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_goes_to_the_oldest_claim_and_its_namespace),
        cmocka_unit_test(of_two_from_one_second_the_admitted_one_keeps_the_host_until_it_goes),
        cmocka_unit_test(what_other_routers_have_written_stays),
        cmocka_unit_test(a_certificate_needs_its_key_and_its_authority),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "hooks/openshift/description.h"
#include "lib/base/json.h"
#include "tests/support/json_text.h"

static const char *networks[] = {"10.4.0.0/16", "fd01::/48"};

TEST(each_setting_reaches_its_object)
{
    static const struct {
        struct description given;
        const char *path;
        const char *expected;
    } cases[] = {
        {{.release = 12}, "ClusterVersion.status.desired.version", "'4.12.0'"},
        {{.release = 21}, "ClusterVersion.spec.channel", "'stable-4.21'"},
        {{.server_url = "https://[::1]:1"},
         "Infrastructure.status.apiServerURL",
         "'https://[::1]:1'"},
        {{.route_domain = "apps.a.example"}, "Ingress.spec.domain", "'apps.a.example'"},
        {{.route_domain = "apps.a.example"}, "DNS.spec.baseDomain", "'a.example'"},
        {{.route_domain = "a.example"}, "DNS.spec.baseDomain", "'a.example'"},
        {{.pod_networks = {networks, 2}},
         "Network.status.clusterNetwork",
         "[{'cidr': '10.4.0.0/16'}, {'cidr': 'fd01::/48'}]"},
        {{.service_networks = {networks, 1}}, "Network.spec.serviceNetwork", "['10.4.0.0/16']"},
        {{.tls.ciphers = "A:B"}, "APIServer.spec.tlsSecurityProfile", NULL},
        {{.tls.needs_tls13 = true, .lists_ciphers = true},
         "APIServer.spec.tlsSecurityProfile.type",
         "'Modern'"},
        {{.tls.ciphers = "A:B", .lists_ciphers = true},
         "APIServer.spec.tlsSecurityProfile.custom.ciphers",
         "['A', 'B']"},
        {{.cors_origins = {networks, 1}},
         "APIServer.spec.additionalCORSAllowedOrigins",
         "['10.4.0.0/16']"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct description given = cases[i].given;
        given.server_url = given.server_url ? given.server_url : "https://x";
        given.route_domain = given.route_domain ? given.route_domain : "x";
        json_auto_t *objects = description_to_objects(&given);
        assert_json(json_at(objects, cases[i].path), cases[i].expected);
    }
}

TEST(no_two_clusters_have_one_id)
{
    struct description given = {.server_url = "https://x", .route_domain = "x"};
    json_auto_t *first = description_to_objects(&given);
    json_auto_t *second = description_to_objects(&given);
    assert_string_not_equal(json_text_at(first, "ClusterVersion.spec.clusterID"),
                            json_text_at(second, "ClusterVersion.spec.clusterID"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_setting_reaches_its_object),
        cmocka_unit_test(no_two_clusters_have_one_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

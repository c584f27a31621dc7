#include "hooks/service_ca/bundle.h"
#include "tests/support/json_literal.h"

#define BETA "'service.beta.openshift.io/inject-cabundle'"
#define ALPHA "'service.alpha.openshift.io/inject-cabundle'"
#define LEGACY "'service.alpha.openshift.io/inject-vulnerable-legacy-cabundle'"
#define WITH(annotations) "'metadata': {'annotations': {" annotations "}}"
#define ASKING WITH(BETA ": 'true'")
#define ENCODED "'caBundle': 'bmV3'"

TEST(an_object_asks_with_true_in_any_case)
{
    static const struct {
        const char *object;
        bool in_beta;
        bool in_either;
    } cases[] = {
        {"{" ASKING "}", true, true},
        {"{" WITH(BETA ": 'True'") "}", true, true},
        {"{" WITH(ALPHA ": 'true'") "}", false, true},
        {"{" WITH(BETA ": 'false', " ALPHA ": 'true'") "}", false, true},
        {"{" WITH(BETA ": 'yes'") "}", false, false},
        {"{" WITH(LEGACY ": 'true'") "}", false, false},
        {"{}", false, false},
        {NULL, false, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *object = json_literal(cases[i].object);
        assert_int_equal(bundle_is_asked_in_beta(object), cases[i].in_beta);
        assert_int_equal(bundle_is_asked(object), cases[i].in_either);
    }
}

TEST(each_kind_has_its_place_for_the_bundle)
{
    static const struct {
        void (*put)(json_t *object, const char *bundle);
        const char *before;
        const char *after; /* NULL if it is the same */
    } cases[] = {
        {bundle_put_in_config_map, "{'data': {'a': 'b'}}", "{'data': {'service-ca.crt': 'new'}}"},
        {bundle_put_in_webhooks,
         "{'webhooks': [{'clientConfig': {'caBundle': 'old'}}, {'clientConfig': {'url': 'u'}}]}",
         "{'webhooks': [{'clientConfig': {" ENCODED "}}, {'clientConfig': {'url': 'u', " ENCODED
         "}}]}"},
        {bundle_put_in_webhooks, "{}", NULL},
        {bundle_put_in_crd, "{'spec': {'conversion': {'webhook': {'clientConfig': {}}}}}",
         "{'spec': {'conversion': {'webhook': {'clientConfig': {" ENCODED "}}}}}"},
        {bundle_put_in_crd, "{'spec': {'conversion': {'strategy': 'None'}}}", NULL},
        {bundle_put_in_apiservice, "{'spec': {'service': {}}}",
         "{'spec': {'service': {}, " ENCODED "}}"},
        {bundle_put_in_apiservice, "{'spec': {'service': null}}", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *object = json_literal(cases[i].before);
        cases[i].put(object, "new");
        assert_json_is(object, cases[i].after ? cases[i].after : cases[i].before);
    }
}

TEST(the_published_config_map_always_has_the_key_and_asks_for_the_bundle)
{
    /* The stored one, davit's bundle, and the wanted one if that differs. */
    static const char *const cases[][3] = {
        {NULL, "new", "{" ASKING ", 'data': {'service-ca.crt': 'new'}}"},
        {NULL, NULL, "{" ASKING ", 'data': {'service-ca.crt': ''}}"},
        {"{'data': {'service-ca.crt': 'old', 'a': 'b'}}", "new",
         "{" ASKING ", 'data': {'service-ca.crt': 'new'}}"},
        {"{'data': {'service-ca.crt': 'theirs'}}", NULL,
         "{" ASKING ", 'data': {'service-ca.crt': 'theirs'}}"},
        {"{" ASKING "}", NULL, "{" ASKING ", 'data': {'service-ca.crt': ''}}"},
        {"{" WITH(BETA ": 'true', 'a': 'b'") ", 'data': {'service-ca.crt': 'new'}}", "new", NULL},
        {"{" WITH(LEGACY ": 'true'") ", 'data': {'service-ca.crt': 'theirs'}}", NULL, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *stored = json_literal(cases[i][0]);
        json_auto_t *wanted = bundle_want_published(stored, (void *)cases[i][1]);
        assert_json_is(wanted, cases[i][2] ? cases[i][2] : cases[i][0]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_object_asks_with_true_in_any_case),
        cmocka_unit_test(each_kind_has_its_place_for_the_bundle),
        cmocka_unit_test(the_published_config_map_always_has_the_key_and_asks_for_the_bundle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

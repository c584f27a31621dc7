#include "hooks/service_ca/secret.h"
#include "hooks/service_ca/serving.h"
#include "lib/base/json.h"
#include "lib/net/pem.h"
#include "tests/support/json_literal.h"

#define BETA "service.beta.openshift.io/"
#define ALPHA "service.alpha.openshift.io/"
#define ASKS(level, name) "'" level "serving-cert-secret-name': '" name "'"
#define SERVICE(uid, address, annotations)                                                         \
    "{'metadata': {'name': 'web', 'namespace': 'shop', 'uid': '" uid                               \
    "', 'annotations': {" annotations "}}, 'spec': {'clusterIP': '" address "'}}"
#define WEB SERVICE("1", "10.0.0.1", ASKS(BETA, "tls"))
#define HOSTS "web.shop.svc web.shop.svc.cluster.local"

static struct identity make_authority(struct arena *arena)
{
    struct certificate_request request = {.common_name = "ca", .uses = USE_AUTHORITY, .days = 9};
    struct identity authority;
    struct error err;
    assert_true(pki_issue(arena, &request, &authority, &err));
    return authority;
}

static json_t *make_secret(const char *literal, const struct identity *authority)
{
    json_auto_t *service = json_literal(literal);
    json_t *secret = NULL;
    struct error err;
    assert_true(serving_want_secret(service, NULL, authority, time(NULL), &secret, &err));
    return secret;
}

TEST(a_new_secret_follows_its_service)
{
    /* The Service; the Secret's name, the annotation with the UID, and the certificate's hosts. */
    static const char *const cases[][4] = {
        {WEB, "tls", BETA "originating-service-uid", HOSTS},
        {SERVICE("1", "", ASKS(ALPHA, "a")), "a", ALPHA "originating-service-uid", HOSTS},
        {SERVICE("1", "", ASKS(ALPHA, "a") "," ASKS(BETA, "b")), "b",
         BETA "originating-service-uid", HOSTS},
        {SERVICE("1", "None", ASKS(BETA, "tls")), "tls", BETA "originating-service-uid",
         HOSTS " *.web.shop.svc *.web.shop.svc.cluster.local"},
    };
    AUTO_ARENA struct arena arena = {0};
    struct identity authority = make_authority(&arena);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *secret = make_secret(cases[i][0], &authority);
        const json_t *annotations = json_at(secret, "metadata.annotations");
        struct texts hosts = pem_read_hosts(&arena, secret_get(&arena, secret, "tls.crt"));
        assert_string_equal(json_text_at(secret, "type"), "kubernetes.io/tls");
        assert_string_equal(json_text_at(secret, "metadata.name"), cases[i][1]);
        assert_string_equal(json_string_value(json_object_get(annotations, cases[i][2])), "1");
        assert_non_null(json_object_get(annotations, BETA "expiry"));
        assert_non_null(json_object_get(annotations, ALPHA "expiry"));
        assert_string_equal(serving_service_name(secret), "web");
        assert_string_equal(texts_join(&arena, &hosts, " "), cases[i][3]);
        assert_json_is(json_at(secret, "metadata.ownerReferences"),
                       "[{'apiVersion': 'v1', 'kind': 'Service', 'name': 'web', 'uid': '1'}]");
    }
}

enum outcome {
    STAYS,
    RESTORED,
    REISSUED,
    REFUSED,
};

TEST(a_stored_secret_is_written_only_if_it_is_ours_and_will_not_do)
{
    AUTO_ARENA struct arena arena = {0};
    struct identity authority = make_authority(&arena);
    struct identity stranger = make_authority(&arena);
    json_auto_t *good = make_secret(WEB, &authority);
    const char *key = secret_get(&arena, good, "tls.key");
    const char *leaf = pem_split(&arena, secret_get(&arena, good, "tls.crt")).items[0];
    json_auto_t *foreign = make_secret(WEB, &stranger);
    const char *forged = arena_format(
        &arena, "%s%s", pem_split(&arena, secret_get(&arena, foreign, "tls.crt")).items[0],
        authority.certificate);
    const struct {
        enum outcome outcome;
        int day;
        const char *service;
        const json_t *stored;
        const char *key; /* of the data, to set to the value */
        const char *value;
    } cases[] = {
        {STAYS, 364, WEB, .stored = good},
        {REISSUED, 366, WEB, .stored = good},
        {REISSUED, -1, WEB, .stored = good},
        {REISSUED, 0, SERVICE("1", "None", ASKS(BETA, "tls")), .stored = good},
        {REISSUED, 0, WEB, .stored = foreign},
        {REISSUED, 0, WEB, foreign, "tls.crt", forged},
        {REISSUED, 0, WEB, good, "tls.crt", "junk"},
        {REISSUED, 0, WEB, good, "tls.crt", leaf},
        {REISSUED, 0, WEB, good, "tls.key", stranger.key},
        {RESTORED, 0, WEB, good, "extra", "x"},
        {STAYS, 0, SERVICE("2", "", ASKS(BETA, "tls")), good, "extra", "x"},
        {REFUSED, 366, SERVICE("2", "", ASKS(BETA, "tls")), .stored = good},
        {REFUSED, 0, SERVICE("2", "", ASKS(BETA, "tls")), .stored = foreign},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *service = json_literal(cases[i].service);
        json_auto_t *stored = json_deep_copy(cases[i].stored);
        json_auto_t *wanted = NULL;
        struct error err;
        if (cases[i].key)
            secret_set(stored, cases[i].key, cases[i].value);
        time_t now = time(NULL) + (time_t)cases[i].day * 24 * 3600;
        bool can = serving_want_secret(service, stored, &authority, now, &wanted, &err);
        enum outcome outcome = !can                       ? REFUSED
                               : !wanted                  ? STAYS
                               : json_equal(wanted, good) ? RESTORED
                                                          : REISSUED;
        if (outcome != cases[i].outcome)
            fail_msg("case %zu has outcome %d", i, outcome);
        if (outcome != REISSUED)
            continue;
        assert_string_not_equal(secret_get(&arena, wanted, "tls.key"), key);
        assert_true(pem_is_signed_by(secret_get(&arena, wanted, "tls.crt"), authority.certificate));
        assert_int_equal(json_array_size(json_at(wanted, "metadata.ownerReferences")), 1);
    }
}

TEST(a_service_tells_of_its_signer_or_of_its_problem)
{
    json_auto_t *plain = json_object();
    json_auto_t *failed = serving_want_service(plain, "ca", "why");
    json_auto_t *served = serving_want_service(failed, "ca", NULL);
    json_auto_t *failed_again = serving_want_service(served, "ca", "why");
    assert_json_is(json_at(failed, "metadata.annotations"),
                   "{'" BETA "serving-cert-generation-error': 'why', "
                   "'" ALPHA "serving-cert-generation-error': 'why', "
                   "'" BETA "serving-cert-generation-error-num': '1', "
                   "'" ALPHA "serving-cert-generation-error-num': '1'}");
    assert_json_is(json_at(served, "metadata.annotations"),
                   "{'" BETA "serving-cert-signed-by': 'ca', "
                   "'" ALPHA "serving-cert-signed-by': 'ca'}");
    assert_true(json_equal(failed_again, failed));
}

TEST(no_name_can_lead_to_another_path)
{
    static const char *const bad[] = {"", ".", "..", "a/b", "a?b", "a%2f", "A", "a b"};
    struct error err;
    assert_true(serving_check_name("web-1.tls", &err));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(serving_check_name(bad[i], &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_secret_follows_its_service),
        cmocka_unit_test(a_stored_secret_is_written_only_if_it_is_ours_and_will_not_do),
        cmocka_unit_test(a_service_tells_of_its_signer_or_of_its_problem),
        cmocka_unit_test(no_name_can_lead_to_another_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

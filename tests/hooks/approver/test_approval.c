#include "hooks/approver/approval.h"
#include "lib/base/base64.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/openssl.h"
#include "lib/net/pem.h"
#include "lib/net/pki.h"
#include "tests/support/unit.h"

#define CLIENT "kubernetes.io/kube-apiserver-client-kubelet"
#define SERVING "kubernetes.io/kubelet-serving"
#define TOKEN "system:bootstrap:abc234 " NODE_TOKEN_GROUP
#define NODE "system:node:a system:nodes"
#define OWN "O=system:nodes/CN=system:node:a"

struct ask {
    const char *user; /* and then its groups */
    const char *signer;
    const char *subject; /* a ~ stands for a NUL */
    const char *hosts;   /* as in OpenSSL's config; each list after a | is one more extension */
    const char *usages;  /* NULL for a kubelet's */
};

/* What a row leaves out is NULL. */
#define ASK(...)                                                                                   \
    {                                                                                              \
        .user = __VA_ARGS__                                                                        \
    }

static void add_hosts(struct arena *arena, X509_REQ *request, const char *hosts)
{
    struct texts lists = texts_split(arena, hosts, "|");
    STACK_OF(X509_EXTENSION) *extensions = sk_X509_EXTENSION_new_null();
    FOR_EACH(list, &lists)
        sk_X509_EXTENSION_push(extensions,
                               X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, *list));
    assert_true(lists.count == 0 || X509_REQ_add_extensions(request, extensions));
    sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
}

static const char *make_pem(struct arena *arena, struct ask ask, int more_attribute)
{
    AUTO_KEY EVP_PKEY *key = EVP_EC_gen("P-256");
    AUTO_BIO BIO *text = BIO_new(BIO_s_mem());
    X509_REQ *request = X509_REQ_new();
    struct texts parts = texts_split(arena, ask.subject, "/=");
    for (size_t i = 0; i < parts.count; i += 2) {
        char *value = arena_copy(arena, parts.items[i + 1]);
        int length = (int)strlen(value);
        value[strcspn(value, "~")] = '\0';
        assert_true(X509_NAME_add_entry_by_txt(X509_REQ_get_subject_name(request), parts.items[i],
                                               V_ASN1_UTF8STRING, (unsigned char *)value, length,
                                               -1, 0));
    }
    add_hosts(arena, request, ask.hosts);
    assert_true(!more_attribute ||
                X509_REQ_add1_attr_by_NID(request, more_attribute, V_ASN1_SEQUENCE,
                                          (const unsigned char *)"\x30\x00", 2));
    assert_true(X509_REQ_set_pubkey(request, key) && X509_REQ_sign(request, key, EVP_sha256()) &&
                PEM_write_bio_X509_REQ(text, request));
    X509_REQ_free(request);
    return openssl_written_text(arena, text);
}

static json_t *make_csr(struct arena *arena, struct ask ask, const char *pem)
{
    struct texts user = texts_split(arena, ask.user, " ");
    struct texts usages =
        texts_split(arena,
                    ask.usages                        ? ask.usages
                    : text_equal(ask.signer, SERVING) ? "digital signature,server auth"
                                                      : "digital signature,client auth",
                    ",");
    return json_pack("{s:{s:s, s:o, s:s, s:o, s:s}}", "spec", "username", user.items[0], "groups",
                     json_from_texts(&(struct texts){user.items + 1, user.count - 1}), "signerName",
                     ask.signer, "usages", json_from_texts(&usages), "request",
                     base64_encode_text(arena, pem ? pem : make_pem(arena, ask, 0)));
}

static struct node_record make_record(struct arena *arena, const char *name, const char *token_id)
{
    return (struct node_record){
        name, texts_split(arena, "192.0.2.1 2001:db8::1", " "), token_id, "", "old", "", "", {0}};
}

/* In a cluster with the nodes a and b, as the hook does it. */
static struct approval judge(struct arena *arena, struct ask ask, const char *pem)
{
    json_auto_t *csr = make_csr(arena, ask, pem);
    const char *name = approval_find_node(arena, csr);
    struct node_record record =
        make_record(arena, name, text_equal(name, "a") ? "abc234" : "xyz567");
    return approval_judge(arena, csr,
                          text_equal(name, "a") || text_equal(name, "b") ? &record : NULL);
}

TEST(a_node_gets_what_it_was_added_with)
{
    static const struct ask asks[] = {
        ASK(TOKEN, CLIENT, OWN),
        ASK(TOKEN, CLIENT, OWN, NULL, "key encipherment,digital signature,client auth"),
        ASK(NODE, CLIENT, OWN),
        ASK(NODE, SERVING, OWN, "DNS:a,IP:192.0.2.1"),
        ASK(NODE, SERVING, OWN, "IP:2001:DB8:0::1"),
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(asks); i++)
        if (judge(&arena, asks[i], NULL).verdict != APPROVAL_GRANT)
            fail_msg("row %zu: %s", i, judge(&arena, asks[i], NULL).message);
}

TEST(and_nothing_else)
{
    static const struct {
        struct ask ask;
        const char *message;
    } cases[] = {
        {ASK(TOKEN, CLIENT, "O=system:nodes/CN=system:node:b"), "may not ask for the name"},
        {ASK(TOKEN, CLIENT, "O=system:nodes/CN=system:node:unknown"), "may not ask for the name"},
        {ASK(TOKEN, CLIENT, "O=system:nodes/CN=system:node:a?x"), "may not ask for the name"},
        {ASK(TOKEN, CLIENT, "O=system:nodes/CN=a"), "may not ask for the name"},
        {ASK("system:bootstrap:former " NODE_TOKEN_GROUP, CLIENT, OWN), "may not ask for the name"},
        {ASK(NODE, CLIENT, "O=system:nodes/CN=system:node:b"), "may not ask for the name"},
        {ASK(NODE, SERVING, "O=system:nodes/CN=system:node:b", "DNS:b"),
         "may not ask for the name"},
        {ASK(TOKEN, SERVING, OWN, "DNS:a"), "only for a client certificate"},
        {ASK(TOKEN, CLIENT, "O=system:masters/CN=system:node:a"), "only organization"},
        {ASK(NODE, CLIENT, "O=system:masters/" OWN), "only organization"},
        {ASK(NODE, CLIENT, "CN=system:node:a"), "only organization"},
        {ASK(NODE, CLIENT, OWN "/CN=system:node:b"), "subject"},
        {ASK(NODE, CLIENT, OWN "~b"), "subject"},
        {ASK(NODE, CLIENT, OWN "/OU=more"), "subject"},
        {ASK(NODE, CLIENT, "O=system:nodes"), "subject"},
        {ASK(NODE, CLIENT, OWN, "DNS:a"), "may name no host"},
        {ASK(NODE, SERVING, OWN), "must name a host"},
        {ASK(NODE, SERVING, OWN, "DNS:a,DNS:b"), "b is not the name of node a"},
        {ASK(NODE, SERVING, OWN, "DNS:*"), "is not the name"},
        {ASK(NODE, SERVING, OWN, "IP:192.0.2.1,IP:192.0.2.2"), "192.0.2.2 is not an address"},
        {ASK(NODE, SERVING, OWN, "DNS:a,URI:spiffe://a"), "other than one list"},
        {ASK(NODE, SERVING, OWN, "DNS:a|DNS:b"), "other than one list"},
        {ASK(NODE, SERVING, OWN, "DNS:a", "digital signature,server auth,client auth"),
         "\"client auth\""},
        {ASK(NODE, CLIENT, OWN, NULL, "digital signature,client auth,cert sign"), "\"cert sign\""},
        {ASK(NODE, CLIENT, OWN, NULL, "digital signature"), "must ask for the usages"},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct approval approval = judge(&arena, cases[i].ask, NULL);
        if (approval.verdict != APPROVAL_DENY || !strstr(approval.message, cases[i].message))
            fail_msg("row %zu: %d, %s", i, approval.verdict, approval.message);
    }
}

TEST(a_request_that_the_signer_could_read_otherwise_is_denied)
{
    AUTO_ARENA struct arena arena = {0};
    struct ask ask = ASK(NODE, SERVING, OWN, "DNS:a");
    const char *good = make_pem(&arena, ask, 0);
    const char *texts[] = {"", "junk", arena_format(&arena, "%s%s", good, good),
                           arena_format(&arena, "junk\n%s", good),
                           make_pem(&arena, ask, NID_ms_ext_req)};
    assert_int_equal(judge(&arena, ask, good).verdict, APPROVAL_GRANT);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(judge(&arena, ask, texts[i]).verdict, APPROVAL_DENY);
}

TEST(the_requests_of_others_are_left)
{
    static const struct ask asks[] = {
        ASK("ann dev", CLIENT, OWN),
        ASK("system:node:a dev", CLIENT, OWN),
        ASK("system:bootstrap:abc234 system:bootstrappers", CLIENT, OWN),
        ASK("system:node:removed system:nodes", CLIENT, "O=system:nodes/CN=system:node:removed"),
        ASK("system:node:removed system:nodes", CLIENT, OWN),
        ASK(NODE, "kubernetes.io/kube-apiserver-client", OWN),
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(asks); i++)
        if (judge(&arena, asks[i], NULL).verdict != APPROVAL_LEAVE)
            fail_msg("row %zu", i);
}

static struct identity issue(struct arena *arena, const struct identity *issuer, bool is_old)
{
    struct identity made;
    struct certificate_request request = {
        .common_name = "x", .days = 1, .is_timeless = is_old, .issuer = issuer};
    assert_true(pki_issue(arena, &request, &made, &(struct error){0}));
    return made;
}

static bool note(struct arena *arena, struct ask ask, const char *issued,
                 struct node_record *record)
{
    json_auto_t *csr = make_csr(arena, ask, NULL);
    json_object_set_new(csr, "status",
                        json_pack("{s:s}", "certificate", base64_encode_text(arena, issued)));
    return approval_note_issued(arena, csr, record);
}

TEST(a_node_lags_until_it_has_joined_with_the_new_files)
{
    AUTO_ARENA struct arena arena = {0};
    struct identity old = issue(&arena, NULL, false);
    struct identity new = issue(&arena, NULL, false);
    const char *both = arena_format(&arena, "%s%s", new.certificate, old.certificate);
    const char *stale = issue(&arena, &old, true).certificate;
    const char *fresh = issue(&arena, &new, false).certificate;
    struct ask serving = ASK(NODE, SERVING, OWN, "DNS:a");
    struct node_record record = make_record(&arena, "a", "abc234");

    record.authority = old.certificate;
    assert_contains(node_record_find_lag(&record, both, both), "only the old authority");
    record.authority = new.certificate;
    assert_false(note(&arena, (struct ask)ASK(NODE, CLIENT, OWN), fresh, &record));
    assert_false(note(&arena,
                      (struct ask)ASK("system:bootstrap:former " NODE_TOKEN_GROUP, CLIENT, OWN),
                      fresh, &record));
    assert_contains(node_record_find_lag(&record, both, both), "has not started");
    record.client_certificate = stale;
    assert_contains(node_record_find_lag(&record, both, both), "from the old signer");
    assert_true(note(&arena, (struct ask)ASK(TOKEN, CLIENT, OWN), fresh, &record));
    record.serving_certificate = stale;
    assert_contains(node_record_find_lag(&record, both, both), "no serving certificate");
    assert_true(note(&arena, serving, fresh, &record));
    assert_false(note(&arena, serving, fresh, &record));
    assert_false(note(&arena, serving, stale, &record));
    assert_null(node_record_find_lag(&record, both, both));
}

static const char *delay(struct arena *arena, const char *held, const struct node_record *record,
                         const char *signer)
{
    json_auto_t *csr = make_csr(arena, (struct ask)ASK(NODE, CLIENT, OWN), NULL);
    if (held)
        json_object_set_new(json_at(csr, "spec"), "extra",
                            json_pack("{s:[s+]}", "authentication.kubernetes.io/credential-id",
                                      "X509SHA256=", pem_fingerprint(arena, held)));
    return approval_find_delay(csr, record, signer);
}

TEST(only_what_stems_from_the_latest_token_is_renewed_and_not_during_a_rotation)
{
    AUTO_ARENA struct arena arena = {0};
    struct identity old = issue(&arena, NULL, false);
    const char *own = issue(&arena, &old, false).certificate;
    const char *former = issue(&arena, &old, false).certificate;
    struct node_record record = make_record(&arena, "a", "abc234");

    assert_contains(delay(&arena, NULL, &record, "old"), "latest token");
    assert_true(note(&arena, (struct ask)ASK(TOKEN, CLIENT, OWN), own, &record));
    assert_null(delay(&arena, own, &record, "old"));
    assert_null(delay(&arena, NULL, &record, "old"));
    assert_contains(delay(&arena, former, &record, "old"), "latest token");
    assert_contains(delay(&arena, own, &record, "new"), "has been replaced");
    assert_contains(delay(&arena, own, &record, NULL), "has been replaced");
}

TEST(a_record_of_a_later_format_is_refused)
{
    AUTO_ARENA struct arena arena = {0};
    struct node_record record = make_record(&arena, "a", "abc234");
    json_auto_t *stored = node_record_write(&record, NULL);
    struct error err;
    assert_true(node_record_read(&arena, stored, &record, &err));
    json_object_set_new(json_at(stored, "data"), "version", json_string("2"));
    assert_false(node_record_read(&arena, stored, &record, &err));
    assert_contains(err.text, "davit-node-a has a format");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_gets_what_it_was_added_with),
        cmocka_unit_test(and_nothing_else),
        cmocka_unit_test(a_request_that_the_signer_could_read_otherwise_is_denied),
        cmocka_unit_test(the_requests_of_others_are_left),
        cmocka_unit_test(a_node_lags_until_it_has_joined_with_the_new_files),
        cmocka_unit_test(
            only_what_stems_from_the_latest_token_is_renewed_and_not_during_a_rotation),
        cmocka_unit_test(a_record_of_a_later_format_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

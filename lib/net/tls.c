#include "lib/net/tls.h"

#include "lib/base/text.h"
#include "lib/net/openssl.h"

#include <openssl/ssl.h>

static int choose_identity(SSL *connection, void *context)
{
    const struct server_tls *tls = context;
    if (!text_equal(SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name), tls->other_name))
        return 1;
    AUTO_X509 X509 *certificate = openssl_read_certificate(tls->other_identity.certificate);
    AUTO_KEY EVP_PKEY *key = openssl_read_key(tls->other_identity.key);
    return certificate && key && SSL_use_cert_and_key(connection, certificate, key, NULL, 1);
}

static bool apply_policy(SSL_CTX *context, const struct tls_policy *policy)
{
    /* If this OpenSSL has none of the suites, only TLS 1.3 is left. */
    bool has_ciphers = !policy->ciphers || SSL_CTX_set_cipher_list(context, policy->ciphers);
    int version = policy->needs_tls13 || !has_ciphers ? TLS1_3_VERSION : TLS1_2_VERSION;
    ERR_clear_error();
    return SSL_CTX_set_min_proto_version(context, version) &&
           (!policy->groups || SSL_CTX_set1_groups_list(context, policy->groups));
}

bool tls_make_context(const struct server_tls *tls, SSL_CTX **context, struct error *err)
{
    AUTO_X509 X509 *certificate = openssl_read_certificate(tls->identity.certificate);
    AUTO_KEY EVP_PKEY *key = openssl_read_key(tls->identity.key);
    AUTO_X509 X509 *client = tls->client ? openssl_read_certificate(tls->client) : NULL;
    SSL_CTX *made = memory_check(SSL_CTX_new(TLS_server_method()));
    if (!certificate || !key || !SSL_CTX_use_certificate(made, certificate) ||
        !SSL_CTX_use_PrivateKey(made, key) || !apply_policy(made, &tls->policy) ||
        (tls->client && !(client && X509_STORE_add_cert(SSL_CTX_get_cert_store(made), client)))) {
        SSL_CTX_free(made);
        return openssl_fail(err, "load the server's certificate and key");
    }
    if (tls->client)
        SSL_CTX_set_verify(made, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    if (tls->other_name)
        SSL_CTX_set_cert_cb(made, choose_identity, (void *)tls);
    SSL_CTX_set_mode(made, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_options(made, SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(made, SSL_SESS_CACHE_OFF);
    *context = made;
    return true;
}

const char *tls_cipher_name(const char *go_name)
{
    AUTO_FREE char *standard =
        memory_format("%s%s", go_name, text_ends(go_name, "_POLY1305") ? "_SHA256" : "");
    const char *name = OPENSSL_cipher_name(standard);
    return text_equal(name, "(NONE)") || text_after(name, "TLS_") ? NULL : name;
}

const char *tls_group_name(const char *go_number)
{
    static const char *const groups[][2] = {
        {"23", "P-256"}, {"24", "P-384"}, {"25", "P-521"}, {"29", "X25519"}};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (text_equal(go_number, groups[i][0]))
            return groups[i][1];
    return NULL;
}

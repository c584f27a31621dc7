#include "lib/net/pki.h"

#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/net/address.h"
#include "lib/net/openssl.h"

#include <openssl/rand.h>
#include <string.h>

/* In SEC 1 form, the only one that every key flag of kube-apiserver reads. */
static const char *private_key_text(struct arena *arena, const EVP_PKEY *key)
{
    AUTO_BIO BIO *bio = memory_check(BIO_new(BIO_s_mem()));
    if (!PEM_write_bio_PrivateKey_traditional(bio, key, NULL, NULL, 0, NULL, NULL))
        return NULL;
    return openssl_written_text(arena, bio);
}

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

/* Built as a structure, not as OpenSSL's config text, where a comma would start another name. */
static bool add_hosts(X509 *certificate, const struct texts *hosts)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    names = names ? names : memory_check(GENERAL_NAMES_new());
    bool added = true;
    FOR_EACH(host, hosts) {
        int type = address_is_ip(*host) ? GEN_IPADD : GEN_DNS;
        if ((type == GEN_IPADD ? X509_check_ip_asc(certificate, *host, 0)
                               : X509_check_host(certificate, *host, 0,
                                                 X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL)) == 1)
            continue;
        GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, type, *host, 0);
        added = added && name;
        if (name)
            sk_GENERAL_NAME_push(names, name);
    }
    added = added &&
            X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, X509V3_ADD_REPLACE) == 1;
    GENERAL_NAMES_free(names);
    return added;
}

static bool add_extensions(X509 *certificate, X509 *issuer,
                           const struct certificate_request *request)
{
    static const char *const purposes[] = {
        [USE_SERVER] = "serverAuth",
        [USE_CLIENT] = "clientAuth",
        [USE_SERVER | USE_CLIENT] = "serverAuth,clientAuth",
    };
    bool signs = request->uses & USE_AUTHORITY;
    const char *purpose = purposes[request->uses & (USE_SERVER | USE_CLIENT)];
    return add_extension(certificate, issuer, NID_basic_constraints,
                         signs ? "critical,CA:TRUE" : "critical,CA:FALSE") &&
           add_extension(certificate, issuer, NID_key_usage,
                         signs ? "critical,digitalSignature,keyCertSign"
                               : "critical,digitalSignature") &&
           add_extension(certificate, issuer, NID_subject_key_identifier, "hash") &&
           add_extension(certificate, issuer, NID_authority_key_identifier, "keyid") &&
           (!purpose || add_extension(certificate, issuer, NID_ext_key_usage, purpose)) &&
           (request->hosts.count == 0 || add_hosts(certificate, &request->hosts));
}

/* With its type given, OpenSSL does not hold a name to X.520's 64 characters, and nor does Go. */
static bool add_name_part(X509 *certificate, const char *field, const char *value)
{
    return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, V_ASN1_UTF8STRING,
                                      (const unsigned char *)value, -1, -1, 0);
}

static bool set_serial_and_dates(X509 *certificate, int days)
{
    const long clock_skew_s = 3600;
    uint64_t serial = 0;
    return RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), 0, -clock_skew_s, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL);
}

static bool describe_subject(X509 *certificate, EVP_PKEY *key,
                             const struct certificate_request *request)
{
    FOR_EACH(organization, &request->organizations)
        if (!add_name_part(certificate, "O", *organization))
            return false;
    return X509_set_version(certificate, X509_VERSION_3) &&
           set_serial_and_dates(certificate, request->days) &&
           (!request->is_timeless || ASN1_TIME_set(X509_getm_notBefore(certificate), 0)) &&
           add_name_part(certificate, "CN", request->common_name) &&
           X509_set_pubkey(certificate, key);
}

static bool sign(X509 *certificate, X509 *issuer, EVP_PKEY *issuer_key,
                 const struct certificate_request *request)
{
    return issuer && issuer_key &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           add_extensions(certificate, issuer, request) &&
           X509_sign(certificate, issuer_key, EVP_sha256()) > 0;
}

static bool sign_by_issuer(X509 *certificate, const struct certificate_request *request)
{
    AUTO_X509 X509 *issuer = openssl_read_certificate(request->issuer->certificate);
    AUTO_KEY EVP_PKEY *key = openssl_read_key(request->issuer->key);
    return sign(certificate, issuer, key, request);
}

bool pki_issue(struct arena *arena, const struct certificate_request *request,
               struct identity *identity, struct error *err)
{
    AUTO_KEY EVP_PKEY *key = EVP_EC_gen("P-256");
    AUTO_X509 X509 *certificate = memory_check(X509_new());
    AUTO_BIO BIO *text = memory_check(BIO_new(BIO_s_mem()));
    bool made = key && describe_subject(certificate, key, request) &&
                (request->issuer ? sign_by_issuer(certificate, request)
                                 : sign(certificate, certificate, key, request)) &&
                PEM_write_bio_X509(text, certificate);
    const char *key_text = made ? private_key_text(arena, key) : NULL;
    if (!key_text)
        return openssl_fail(err, "make a certificate");
    *identity = (struct identity){openssl_written_text(arena, text), key_text};
    return true;
}

static bool renew_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509_EXTENSION_free(X509_delete_ext(certificate, X509_get_ext_by_NID(certificate, nid, -1)));
    return add_extension(certificate, issuer, nid, value);
}

bool pki_renew(struct arena *arena, const char *pem, const struct certificate_request *request,
               bool rekeys, struct identity *renewed, struct error *err)
{
    AUTO_X509 X509 *certificate = openssl_read_certificate(pem);
    AUTO_X509 X509 *issuer = openssl_read_certificate(request->issuer->certificate);
    AUTO_KEY EVP_PKEY *issuer_key = openssl_read_key(request->issuer->key);
    AUTO_KEY EVP_PKEY *key = rekeys ? EVP_EC_gen("P-256") : NULL;
    AUTO_BIO BIO *text = memory_check(BIO_new(BIO_s_mem()));
    const char *key_text = key ? private_key_text(arena, key) : NULL;
    if (!certificate || !issuer || !issuer_key ||
        (rekeys && (!key_text || !X509_set_pubkey(certificate, key))) ||
        !set_serial_and_dates(certificate, request->days) ||
        !X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) ||
        !renew_extension(certificate, issuer, NID_subject_key_identifier, "hash") ||
        !renew_extension(certificate, issuer, NID_authority_key_identifier, "keyid") ||
        (request->hosts.count > 0 && !add_hosts(certificate, &request->hosts)) ||
        X509_sign(certificate, issuer_key, EVP_sha256()) <= 0 ||
        !PEM_write_bio_X509(text, certificate))
        return openssl_fail(err, "renew the certificate");
    *renewed = (struct identity){openssl_written_text(arena, text), key_text};
    return true;
}

bool pki_make_key(struct arena *arena, const char **private_key, const char **public_key,
                  struct error *err)
{
    AUTO_KEY EVP_PKEY *key = EVP_EC_gen("P-256");
    AUTO_BIO BIO *text = memory_check(BIO_new(BIO_s_mem()));
    const char *key_text =
        key && PEM_write_bio_PUBKEY(text, key) ? private_key_text(arena, key) : NULL;
    if (!key_text)
        return openssl_fail(err, "make a key");
    *private_key = key_text;
    *public_key = openssl_written_text(arena, text);
    return true;
}

bool pki_make_random(unsigned char *bytes, int length, struct error *err)
{
    return RAND_bytes(bytes, length) == 1 || openssl_fail(err, "get random bytes");
}

bool pki_make_token(struct arena *arena, const char **token, struct error *err)
{
    unsigned char bytes[32];
    if (!pki_make_random(bytes, sizeof bytes, err))
        return false;
    *token = text_hexadecimal(arena, bytes, sizeof bytes);
    return true;
}

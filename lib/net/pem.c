#include "lib/net/pem.h"

#include "lib/base/text.h"
#include "lib/net/openssl.h"

#include <arpa/inet.h>
#include <string.h>

static time_t to_time(const ASN1_TIME *stamp)
{
    struct tm parts = {0};
    return ASN1_TIME_to_tm(stamp, &parts) ? timegm(&parts) : 0;
}

bool pem_read_validity(const char *pem, bool bundle, time_t now, struct validity *validity,
                       struct error *err)
{
    AUTO_BIO BIO *text = openssl_read_text(pem);
    struct validity best = {0};
    bool found = false;
    while (!found || bundle) {
        AUTO_X509 X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, NO_PASSPHRASE);
        if (!certificate)
            break;
        struct validity next = {to_time(X509_get0_notBefore(certificate)),
                                to_time(X509_get0_notAfter(certificate))};
        if (!found || (next.from <= now && (best.from > now || next.until > best.until)))
            best = next;
        found = true;
    }
    ERR_clear_error();
    if (!found)
        return error_set(err, "holds no certificate in PEM form; it needs a BEGIN CERTIFICATE "
                              "block, complete and unindented");
    *validity = best;
    return true;
}

bool pem_ends_soon(struct validity validity, time_t now)
{
    const time_t month_s = (time_t)30 * 24 * 3600;
    time_t left_s = validity.until - now;
    return left_s < month_s && left_s < (validity.until - validity.from) / 10;
}

static EVP_PKEY *read_private_key(const char *pem)
{
    EVP_PKEY *key = openssl_read_key(pem);
    ERR_clear_error();
    return key;
}

bool pem_check_private_key(const char *pem, struct error *err)
{
    AUTO_KEY EVP_PKEY *key = read_private_key(pem);
    if (key)
        return true;
    if (strstr(pem, "ENCRYPTED"))
        return error_set(err, "is protected by a passphrase; remove it with `openssl pkey`");
    return error_set(err, "holds no private key in PEM form; it needs a BEGIN ... PRIVATE KEY "
                          "block, complete and unindented");
}

bool pem_key_matches(const char *certificate_pem, const char *key_pem)
{
    AUTO_X509 X509 *certificate = openssl_read_certificate(certificate_pem);
    AUTO_KEY EVP_PKEY *key = read_private_key(key_pem);
    bool matches = certificate && key && X509_check_private_key(certificate, key) == 1;
    ERR_clear_error();
    return matches;
}

bool pem_is_signed_by(const char *certificate_pem, const char *authority_pem)
{
    AUTO_X509 X509 *certificate = openssl_read_certificate(certificate_pem);
    AUTO_X509 X509 *authority = openssl_read_certificate(authority_pem);
    bool is_signed =
        certificate && authority && X509_verify(certificate, X509_get0_pubkey(authority)) == 1;
    ERR_clear_error();
    return is_signed;
}

struct texts pem_split(struct arena *arena, const char *pem)
{
    static const char begin[] = "-----BEGIN ";
    struct texts blocks = {0};
    for (const char *start = strstr(pem, begin); start;) {
        const char *last = strstr(start, "-----END ");
        if (!last)
            break;
        const char *end = last + strcspn(last, "\n");
        texts_add(arena, &blocks,
                  arena_slice(arena, start, (size_t)(end - start) + (*end != '\0')));
        start = strstr(end, begin);
    }
    return blocks;
}

bool pem_is_foreign_to(const char *chain_pem, const char *bundle_pem)
{
    const size_t max_depth = 8;
    AUTO_ARENA struct arena arena = {0};
    struct texts chain = pem_split(&arena, chain_pem);
    struct texts bundle = pem_split(&arena, bundle_pem);
    size_t depth = 0;
    FOR_EACH(link, &chain) {
        if (!strstr(*link, "BEGIN CERTIFICATE") || ++depth > max_depth)
            continue;
        AUTO_X509 X509 *certificate = openssl_read_certificate(*link);
        FOR_EACH(block, &bundle) {
            AUTO_X509 X509 *authority = openssl_read_certificate(*block);
            if (!certificate || (authority && X509_cmp(certificate, authority) == 0) ||
                pem_is_signed_by(*link, *block))
                return false;
        }
    }
    return depth > 0 && strstr(bundle_pem, "BEGIN CERTIFICATE");
}

bool pem_lacks_host(const char *certificate_pem, const char *host)
{
    AUTO_X509 X509 *certificate = openssl_read_certificate(certificate_pem);
    ERR_clear_error();
    return certificate && X509_check_ip_asc(certificate, host, 0) != 1 &&
           X509_check_host(certificate, host, 0, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL) == 0;
}

const char *pem_fingerprint(struct arena *arena, const char *pem)
{
    AUTO_X509 X509 *certificate = openssl_read_certificate(pem);
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    ERR_clear_error();
    return certificate && X509_digest(certificate, EVP_sha256(), sum, &length)
               ? text_hexadecimal(arena, sum, length)
               : NULL;
}

const char *pem_common_name(struct arena *arena, const char *pem)
{
    AUTO_X509 X509 *certificate = openssl_read_certificate(pem);
    char name[256] = "";
    ERR_clear_error();
    if (!certificate)
        return NULL;
    X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name,
                              sizeof name);
    return arena_copy(arena, name);
}

struct texts pem_read_hosts(struct arena *arena, const char *pem)
{
    AUTO_X509 X509 *certificate = openssl_read_certificate(pem);
    GENERAL_NAMES *names =
        certificate ? X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL) : NULL;
    struct texts hosts = {0};
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        if (name->type == GEN_DNS)
            texts_add(arena, &hosts,
                      arena_slice(arena, (const char *)ASN1_STRING_get0_data(name->d.dNSName),
                                  (size_t)ASN1_STRING_length(name->d.dNSName)));
    }
    GENERAL_NAMES_free(names);
    ERR_clear_error();
    return hosts;
}

bool pem_has_organization(const char *certificate_pem, const char *name)
{
    AUTO_X509 X509 *certificate = openssl_read_certificate(certificate_pem);
    const X509_NAME *subject = certificate ? X509_get_subject_name(certificate) : NULL;
    ERR_clear_error();
    for (int i = -1;
         subject && (i = X509_NAME_get_index_by_NID(subject, NID_organizationName, i)) >= 0;)
        if (strcmp((const char *)ASN1_STRING_get0_data(
                       X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, i))),
                   name) == 0)
            return true;
    return false;
}

/* NULL unless it is printable ASCII, in a type that has one byte for each character. */
static const char *read_plain(struct arena *arena, const ASN1_STRING *string)
{
    const unsigned char *bytes = ASN1_STRING_get0_data(string);
    int type = ASN1_STRING_type(string);
    int length = ASN1_STRING_length(string);
    for (int i = 0; i < length; i++)
        if (bytes[i] < ' ' || bytes[i] > '~')
            return NULL;
    bool is_plain =
        type == V_ASN1_PRINTABLESTRING || type == V_ASN1_UTF8STRING || type == V_ASN1_IA5STRING;
    return is_plain && length > 0 ? arena_slice(arena, (const char *)bytes, (size_t)length) : NULL;
}

static bool read_subject(struct arena *arena, const X509_NAME *subject,
                         struct signing_request *request)
{
    for (int i = 0; i < X509_NAME_entry_count(subject); i++) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(subject, i);
        const char *text = read_plain(arena, X509_NAME_ENTRY_get_data(entry));
        int nid = OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry));
        if (text && nid == NID_organizationName)
            texts_add(arena, &request->organizations, text);
        else if (text && nid == NID_commonName && !request->common_name)
            request->common_name = text;
        else
            return false;
    }
    return request->common_name != NULL;
}

static bool read_host(struct arena *arena, const GENERAL_NAME *host,
                      struct signing_request *request)
{
    char address[INET6_ADDRSTRLEN];
    const char *name = host->type == GEN_DNS ? read_plain(arena, host->d.dNSName) : NULL;
    int length = host->type == GEN_IPADD ? ASN1_STRING_length(host->d.iPAddress) : 0;
    if (name)
        texts_add(arena, &request->names, name);
    else if ((length == sizeof(struct in_addr) || length == sizeof(struct in6_addr)) &&
             inet_ntop(length == sizeof(struct in_addr) ? AF_INET : AF_INET6,
                       ASN1_STRING_get0_data(host->d.iPAddress), address, sizeof address))
        texts_add(arena, &request->addresses, arena_copy(arena, address));
    else
        return false;
    return true;
}

/* OpenSSL looks at only one list of extensions, where Go looks at all of them. */
static bool read_hosts(struct arena *arena, X509_REQ *parsed, struct signing_request *request)
{
    if (X509_REQ_get_attr_count(parsed) == 0)
        return true;
    if (X509_REQ_get_attr_count(parsed) != 1 ||
        X509_REQ_get_attr_by_NID(parsed, NID_ext_req, -1) != 0 ||
        X509_ATTRIBUTE_count(X509_REQ_get_attr(parsed, 0)) != 1)
        return false;
    const int absent = -1;
    int found = 0;
    STACK_OF(X509_EXTENSION) *extensions = X509_REQ_get_extensions(parsed);
    GENERAL_NAMES *hosts = X509V3_get_d2i(extensions, NID_subject_alt_name, &found, NULL);
    bool is_read = extensions && (hosts || found == absent);
    for (int i = 0; i < sk_GENERAL_NAME_num(hosts); i++)
        is_read = is_read && read_host(arena, sk_GENERAL_NAME_value(hosts, i), request);
    GENERAL_NAMES_free(hosts);
    sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
    return is_read;
}

static void free_request(X509_REQ **request)
{
    X509_REQ_free(*request);
    ERR_clear_error();
}

bool pem_read_request(struct arena *arena, const char *pem, struct signing_request *request,
                      struct error *err)
{
    AUTO_BIO BIO *text = openssl_read_text(pem);
    CLEANUP(free_request) X509_REQ *parsed = PEM_read_bio_X509_REQ(text, NULL, NULL, NO_PASSPHRASE);
    struct signing_request read = {0};
    if (!parsed || strstr(pem, "-----BEGIN") != pem || strstr(pem + 1, "-----BEGIN"))
        return error_set(err, "is not a single certificate request in PEM form");
    if (!read_subject(arena, X509_REQ_get_subject_name(parsed), &read))
        return error_set(err, "has a subject that is not one plain common name with organizations");
    if (!read_hosts(arena, parsed, &read))
        return error_set(err,
                         "asks for something other than one list of DNS names and IP addresses");
    *request = read;
    return true;
}

bool pem_has_public_key_of(const char *pem, const char *key_pem)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_KEY EVP_PKEY *key = read_private_key(key_pem);
    struct texts blocks = pem_split(&arena, pem);
    FOR_EACH(block, &blocks) {
        AUTO_BIO BIO *text = openssl_read_text(*block);
        AUTO_KEY EVP_PKEY *other = strstr(*block, "PUBLIC KEY-----")
                                       ? PEM_read_bio_PUBKEY(text, NULL, NULL, NO_PASSPHRASE)
                                       : read_private_key(*block);
        bool is_same = key && other && EVP_PKEY_eq(key, other) == 1;
        ERR_clear_error();
        if (is_same || (!other && pem_key_matches(*block, key_pem)))
            return true;
    }
    return false;
}

struct authorities pem_read_authorities(struct arena *arena, const char *pem)
{
    AUTO_BIO BIO *text = openssl_read_text(pem);
    struct authorities found = {0};
    for (X509 *next = NULL; (next = PEM_read_bio_X509(text, NULL, NULL, NO_PASSPHRASE));) {
        AUTO_X509 X509 *certificate = next;
        AUTO_BIO BIO *name = memory_check(BIO_new(BIO_s_mem()));
        AUTO_BIO BIO *anchor = memory_check(BIO_new(BIO_s_mem()));
        X509_NAME_print_ex(name, X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253);
        X509_add1_trust_object(certificate, OBJ_nid2obj(NID_client_auth));
        PEM_write_bio_X509_AUX(anchor, certificate);
        LIST_APPEND(arena, &found,
                    {openssl_written_text(arena, name), openssl_written_text(arena, anchor)});
    }
    ERR_clear_error();
    return found;
}

bool pem_check_verifying_key(const char *pem, struct error *err)
{
    if (strstr(pem, "PUBLIC KEY-----") || strstr(pem, "BEGIN CERTIFICATE-----"))
        return true;
    AUTO_KEY EVP_PKEY *key = read_private_key(pem);
    if (!key)
        return error_set(err, "holds no public key in PEM form; make one from the signing key with "
                              "`openssl pkey -pubout`");
    if (!EVP_PKEY_is_a(key, "RSA") && !strstr(pem, "BEGIN EC PRIVATE KEY"))
        return error_set(err, "is a PKCS#8 private key, which kube-apiserver cannot verify with; "
                              "name its public key instead (`openssl pkey -pubout`)");
    return true;
}

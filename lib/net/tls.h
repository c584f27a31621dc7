/* The server's side of mutual TLS. */
#pragma once

#include "lib/net/pki.h"

#include <openssl/types.h>

/* Limits on a handshake, in OpenSSL's notation. A zeroed one allows TLS 1.2 and OpenSSL's defaults.
 */
struct tls_policy {
    bool needs_tls13;
    const char *ciphers; /* for TLS 1.2 */
    const char *groups;
};

struct server_tls {
    struct tls_policy policy;
    struct identity identity;
    const char *client;     /* the one certificate that is let in, as PEM; NULL lets anyone in */
    const char *other_name; /* a client that asks for it gets the other identity; may be NULL */
    struct identity other_identity;
};

/* It borrows `tls`, if that has another name. The caller frees it with SSL_CTX_free. */
bool tls_make_context(const struct server_tls *tls, SSL_CTX **context, struct error *err);

/* OpenSSL's name for a suite that Go names so; NULL for one that it lacks, or one of TLS 1.3. */
const char *tls_cipher_name(const char *go_name);

/* OpenSSL's name for a curve that Go numbers so, or NULL. */
const char *tls_group_name(const char *go_number);

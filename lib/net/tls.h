/* The server's side of mutual TLS. */
#pragma once

#include "lib/net/pki.h"

#include <openssl/types.h>

struct server_tls {
    struct identity identity;
    const char *client;     /* the one certificate that is let in, as PEM */
    const char *other_name; /* a client that asks for it gets the other identity; may be NULL */
    struct identity other_identity;
};

/* It borrows `tls`, if that has another name. The caller frees it with SSL_CTX_free. */
bool tls_make_context(const struct server_tls *tls, SSL_CTX **context, struct error *err);

/* OpenSSL's name for a suite that Go names so; NULL for one that it lacks, or one of TLS 1.3. */
const char *tls_cipher_name(const char *go_name);

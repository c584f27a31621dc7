/* Making keys, certificates and tokens. Everything passes as PEM text in an arena. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

struct identity {
    const char *certificate;
    const char *key;
};

enum certificate_use {
    USE_AUTHORITY = 1,
    USE_SERVER = 2,
    USE_CLIENT = 4,
};

struct certificate_request {
    const char *common_name;
    struct texts organizations;
    struct texts hosts; /* names and IP addresses */
    unsigned uses;
    int days;
    bool is_timeless; /* valid since long ago, so that a clock which is ahead now does no harm */
    const struct identity *issuer; /* NULL to sign it with its own key */
};

/* A new P-256 key and a certificate for it. */
bool pki_issue(struct arena *arena, const struct certificate_request *request,
               struct identity *identity, struct error *err);

/* The same certificate, valid from now. Of the request it takes the issuer, the days, and hosts to
 * add. The key that it gives back is NULL unless it `rekeys`. */
bool pki_renew(struct arena *arena, const char *pem, const struct certificate_request *request,
               bool rekeys, struct identity *renewed, struct error *err);

/* A new P-256 key pair. */
bool pki_make_key(struct arena *arena, const char **private_key, const char **public_key,
                  struct error *err);

bool pki_make_random(unsigned char *bytes, int length, struct error *err);

/* 256 random bits, in hexadecimal. */
bool pki_make_token(struct arena *arena, const char **token, struct error *err);

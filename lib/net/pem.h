/* Judging keys and certificates that someone else made. An error reads well after a file's name:
 * "tls.key" + ": " + "holds no private key in PEM form". */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <time.h>

struct validity {
    time_t from;
    time_t until;
};

/* When the first certificate is valid; for a `bundle` of authorities, the longest-lived one that
 * has begun, as an expired authority beside its successor is normal. */
bool pem_read_validity(const char *pem, bool bundle, time_t now, struct validity *validity,
                       struct error *err);

/* Less than 30 days and less than a tenth of its life are left. One that is rotated monthly is
 * never far from its end, and that is no cause for alarm. */
bool pem_ends_soon(struct validity validity, time_t now);

bool pem_check_private_key(const char *pem, struct error *err);

/* Whether the first certificate belongs to the key. Both must be readable. */
bool pem_key_matches(const char *certificate_pem, const char *key_pem);

bool pem_is_signed_by(const char *certificate_pem, const char *authority_pem);

/* These two are false if there is no certificate to judge. The first looks only at signatures,
 * through any intermediates that follow the certificate. */
bool pem_is_foreign_to(const char *chain_pem, const char *bundle_pem);
bool pem_lacks_host(const char *certificate_pem, const char *host);

/* Of the first certificate, or NULL. */
const char *pem_common_name(struct arena *arena, const char *pem);

/* The first certificate's SHA-256 in hexadecimal, or NULL. */
const char *pem_fingerprint(struct arena *arena, const char *pem);

/* The DNS names of the first certificate, in its order. */
struct texts pem_read_hosts(struct arena *arena, const char *pem);

bool pem_has_organization(const char *certificate_pem, const char *name);

/* What a certificate request asks for. */
struct signing_request {
    const char *common_name;
    struct texts organizations;
    struct texts names;
    struct texts addresses; /* as inet_ntop writes them */
};

/* Fails for one that asks for anything else, or that another parser could read in another way. */
bool pem_read_request(struct arena *arena, const char *pem, struct signing_request *request,
                      struct error *err);

/* Each block of the text, from its BEGIN line through its END line. */
struct texts pem_split(struct arena *arena, const char *pem);

/* Whether some certificate, public key or private key in `pem` goes with this private key. */
bool pem_has_public_key_of(const char *pem, const char *key_pem);

struct authority {
    const char *name;   /* in RFC 2253's form */
    const char *anchor; /* PEM that OpenSSL trusts for clients even without its root, as Go does */
};

struct authorities {
    struct authority *items;
    size_t count;
};

struct authorities pem_read_authorities(struct arena *arena, const char *pem);

/* Whether kube-apiserver finds a key here that verifies service account tokens. */
bool pem_check_verifying_key(const char *pem, struct error *err);

#include "hooks/service_ca/authority.h"

#include "hooks/common/ownership.h"
#include "hooks/service_ca/secret.h"
#include "lib/base/text.h"
#include "lib/net/pem.h"

#define FORMAT_VERSION "1"

enum {
    LIFE_DAYS = 790,
    RENEWAL_MARGIN_S = 365 * 24 * 3600,
};

bool authority_is_due(const char *certificate, time_t now)
{
    struct validity validity;
    struct error err;
    return !pem_read_validity(certificate, false, now, &validity, &err) || now < validity.from ||
           validity.until - now < RENEWAL_MARGIN_S;
}

bool authority_read(struct arena *arena, const json_t *secret, struct identity *authority,
                    struct error *err)
{
    /* It is published everywhere, so nothing else may come along with it. */
    struct texts blocks = pem_split(arena, secret_get(arena, secret, "certificate"));
    struct identity stored = {blocks.count == 1 ? blocks.items[0] : "",
                              secret_get(arena, secret, "key")};
    if (!text_equal(secret_get(arena, secret, "version"), FORMAT_VERSION))
        return error_set(err, "it is not of version " FORMAT_VERSION ", so this davit signs "
                              "nothing; if no newer one runs, delete it");
    if (!pem_key_matches(stored.certificate, stored.key))
        return error_set(err, "it is damaged, so davit signs nothing; restore it, or delete it "
                              "for a new authority");
    *authority = stored;
    return true;
}

static bool make(time_t now, json_t **wanted, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct certificate_request request = {
        .common_name = arena_format(&arena, "openshift-service-serving-signer@%jd", (intmax_t)now),
        .uses = USE_AUTHORITY,
        .days = LIFE_DAYS};
    struct identity made;
    if (!pki_issue(&arena, &request, &made, err))
        return false;
    *wanted = json_pack("{s:{s:s}}", "metadata", "name", AUTHORITY_SECRET);
    secret_set(*wanted, "version", FORMAT_VERSION);
    secret_set(*wanted, "certificate", made.certificate);
    secret_set(*wanted, "key", made.key);
    ownership_mark(*wanted, NULL);
    return true;
}

bool authority_want(const json_t *stored, time_t now, json_t **wanted, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct identity old;
    struct identity renewed;
    *wanted = NULL;
    if (!stored)
        return make(now, wanted, err);
    if (!authority_is_due(secret_get(&arena, stored, "certificate"), now) ||
        !authority_read(&arena, stored, &old, err))
        return true;
    struct certificate_request request = {.days = LIFE_DAYS, .issuer = &old};
    if (!pki_renew(&arena, old.certificate, &request, false, &renewed, err))
        return false;
    *wanted = json_deep_copy(stored);
    secret_set(*wanted, "certificate", renewed.certificate);
    ownership_mark(*wanted, stored);
    return true;
}

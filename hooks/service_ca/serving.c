#include "hooks/service_ca/serving.h"

#include "hooks/service_ca/annotation.h"
#include "hooks/service_ca/authority.h"
#include "hooks/service_ca/secret.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/pem.h"

#include <string.h>

#define SECRET_NAME "serving-cert-secret-name"
#define SERVICE_NAME "originating-service-name"
#define SERVICE_UID "originating-service-uid"
#define PROBLEM "serving-cert-generation-error"
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

enum {
    LIFE_DAYS = 730,
    MAX_NAME_LENGTH = 253,
};

const char *serving_secret_name(const json_t *service)
{
    return annotation_get(service, ANNOTATION_BOTH, SECRET_NAME);
}

const char *serving_service_name(const json_t *secret)
{
    return annotation_get(secret, ANNOTATION_BOTH, SERVICE_NAME);
}

/* Enough to make it safe in a path. The server judges the rest. */
bool serving_check_name(const char *name, struct error *err)
{
    size_t length = strspn(name, LETTERS_AND_DIGITS "-.");
    return (name[length] == '\0' && length <= MAX_NAME_LENGTH &&
            strspn(name, LETTERS_AND_DIGITS) > 0) ||
           error_set(err, "annotation " SECRET_NAME " is not a valid name for a Secret; use "
                          "lower-case letters, digits, '-' and '.'");
}

bool serving_owns(const json_t *service, const json_t *secret)
{
    const char *uid = json_text_at(service, "metadata.uid");
    return text_equal(annotation_get(secret, ANNOTATION_BETA, SERVICE_UID), uid) ||
           text_equal(annotation_get(secret, ANNOTATION_ALPHA, SERVICE_UID), uid);
}

/* A headless Service's pods have names of their own below its name. */
static struct texts hosts_of(struct arena *arena, const json_t *service)
{
    const char *host = arena_format(arena, "%s.%s.svc", json_text_at(service, "metadata.name"),
                                    json_text_at(service, "metadata.namespace"));
    struct texts hosts = texts_of(arena, host);
    texts_add(arena, &hosts, arena_format(arena, "%s.cluster.local", host));
    if (text_equal(json_text_at(service, "spec.clusterIP"), "None")) {
        texts_add(arena, &hosts, arena_format(arena, "*.%s", host));
        texts_add(arena, &hosts, arena_format(arena, "*.%s.cluster.local", host));
    }
    return hosts;
}

/* The chain ends with the authority, as some clients take it for their bundle. */
static bool will_do(struct identity chain, const struct texts *hosts,
                    const struct identity *authority, time_t now)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts named = pem_read_hosts(&arena, chain.certificate);
    return text_ends(chain.certificate, authority->certificate) &&
           text_equal(texts_join(&arena, &named, " "), texts_join(&arena, hosts, " ")) &&
           !authority_is_due(chain.certificate, now) &&
           pem_is_signed_by(chain.certificate, authority->certificate) &&
           pem_key_matches(chain.certificate, chain.key);
}

static void add_owner(json_t *metadata, const json_t *service)
{
    json_t *uid = json_at(service, "metadata.uid");
    size_t index = 0;
    json_t *owner = NULL;
    if (!json_at(metadata, "ownerReferences"))
        json_object_set_new(metadata, "ownerReferences", json_array());
    json_array_foreach(json_at(metadata, "ownerReferences"), index, owner)
        if (json_equal(json_at(owner, "uid"), uid))
            return;
    json_array_append_new(json_at(metadata, "ownerReferences"),
                          json_pack("{s:s, s:s, s:O, s:O}", "apiVersion", "v1", "kind", "Service",
                                    "name", json_at(service, "metadata.name"), "uid", uid));
}

static json_t *make_secret(const json_t *service, const json_t *stored, struct identity chain,
                           time_t expiry)
{
    enum annotation_level level =
        annotation_get(service, ANNOTATION_BETA, SECRET_NAME) ? ANNOTATION_BETA : ANNOTATION_ALPHA;
    json_t *secret = stored
                         ? json_deep_copy(stored)
                         : json_pack("{s:s, s:{s:s, s:{s:s}}}", "type", "kubernetes.io/tls",
                                     "metadata", "name", serving_secret_name(service),
                                     "annotations", "openshift.io/owning-component", "service-ca");
    annotation_set(secret, level, SERVICE_NAME, json_text_at(service, "metadata.name"));
    annotation_set(secret, level, SERVICE_UID, json_text_at(service, "metadata.uid"));
    annotation_set(secret, ANNOTATION_BOTH, "expiry", clock_date(expiry).text);
    add_owner(json_at(secret, "metadata"), service);
    json_object_del(secret, "data");
    secret_set(secret, "tls.crt", chain.certificate);
    secret_set(secret, "tls.key", chain.key);
    return secret;
}

static bool issue(struct arena *arena, const struct texts *hosts, const struct identity *authority,
                  struct identity *chain, struct error *err)
{
    struct certificate_request request = {.common_name = hosts->items[0],
                                          .hosts = *hosts,
                                          .uses = USE_SERVER,
                                          .days = LIFE_DAYS,
                                          .issuer = authority};
    if (!pki_issue(arena, &request, chain, err))
        return false;
    chain->certificate = arena_format(arena, "%s%s", chain->certificate, authority->certificate);
    return true;
}

bool serving_want_secret(const json_t *service, const json_t *stored,
                         const struct identity *authority, time_t now, json_t **wanted,
                         struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts hosts = hosts_of(&arena, service);
    struct identity chain = {secret_get(&arena, stored, "tls.crt"),
                             secret_get(&arena, stored, "tls.key")};
    struct validity validity;
    bool is_good = will_do(chain, &hosts, authority, now);
    *wanted = NULL;
    if (stored && !serving_owns(service, stored))
        return is_good ||
               error_set(err,
                         "Secret %s was not made for this Service, whose UID is %s; "
                         "delete it, or name another",
                         serving_secret_name(service), json_text_at(service, "metadata.uid"));
    if ((!is_good && !issue(&arena, &hosts, authority, &chain, err)) ||
        !pem_read_validity(chain.certificate, false, now, &validity, err))
        return false;
    json_auto_t *secret = make_secret(service, stored, chain, validity.until);
    *wanted = json_equal(secret, stored) ? NULL : json_incref(secret);
    return true;
}

const char *serving_problem(const json_t *service)
{
    return annotation_get(service, ANNOTATION_BOTH, PROBLEM);
}

json_t *serving_want_service(const json_t *service, const char *signer, const char *problem)
{
    json_t *wanted = json_deep_copy(service);
    annotation_set(wanted, ANNOTATION_BOTH, "serving-cert-signed-by", problem ? NULL : signer);
    annotation_set(wanted, ANNOTATION_BOTH, PROBLEM, problem);
    /* Counting the tries would take a write for each, and OpenShift's operator gives up at ten. */
    annotation_set(wanted, ANNOTATION_BOTH, PROBLEM "-num", problem ? "1" : NULL);
    return wanted;
}

#include "hooks/openshift/router_status.h"

#include "admission/plugins/route/route.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/address.h"
#include "lib/net/pem.h"

#include <stdlib.h>
#include <string.h>

#define ROUTER_NAME "default"

/* Both are NULL for a Route that is admitted. */
struct rejection {
    const char *reason;
    const char *message;
};

struct claim {
    const json_t *route;
    const char *created;
    bool is_admitted; /* for this host, by now */
    size_t arrival;
};

struct claims {
    struct claim *items;
    size_t count;
};

const char *router_host(struct arena *arena, const json_t *route, const char *domain)
{
    const char *host = json_text_at(route, "spec.host");
    const char *subdomain = json_text_at(route, "spec.subdomain");
    return *host || !*subdomain ? host : arena_format(arena, "%s.%s", subdomain, domain);
}

bool router_claim_differs(const json_t *before, const json_t *after)
{
    return !json_equal(json_at(before, "spec"), json_at(after, "spec")) ||
           !json_equal(json_at(before, "metadata.uid"), json_at(after, "metadata.uid"));
}

static json_t *find_item(const json_t *list, const char *key, const char *value)
{
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(list, index, item)
        if (text_equal(json_text_at(item, key), value))
            return item;
    return NULL;
}

static bool is_wildcard(const json_t *route)
{
    return text_equal(json_text_at(route, "spec.wildcardPolicy"), "Subdomain");
}

/* Times of creation have whole seconds. Within one, OpenShift's router goes by the uid, which would
 * let a younger Route win by chance. */
static int compare_claims(const void *left_pointer, const void *right_pointer)
{
    const struct claim *left = left_pointer;
    const struct claim *right = right_pointer;
    int order = strcmp(left->created, right->created);
    if (order == 0)
        order = right->is_admitted - left->is_admitted;
    return order != 0 ? order : left->arrival < right->arrival ? -1 : 1;
}

static struct claims list_claims(struct arena *arena, json_t *rivals, const char *host)
{
    struct claims claims = {0};
    const char *key = NULL;
    json_t *route = NULL;
    json_object_foreach(rivals, key, route) {
        const json_t *own = find_item(json_at(route, "status.ingress"), "routerName", ROUTER_NAME);
        const json_t *condition = find_item(json_at(own, "conditions"), "type", "Admitted");
        bool is_admitted = text_equal(json_text_at(own, "host"), host) &&
                           text_equal(json_text_at(condition, "status"), "True");
        if (!is_wildcard(route))
            LIST_APPEND(arena, &claims,
                        {route, json_text_at(route, "metadata.creationTimestamp"), is_admitted,
                         claims.count});
    }
    if (claims.count > 1)
        qsort(claims.items, claims.count, sizeof *claims.items, compare_claims);
    return claims;
}

/* The oldest claim gives the host to its namespace. There each path goes to the oldest Route, and
 * one with passthrough can share the host with no other that has TLS. */
static const char *find_conflict(struct arena *arena, const json_t *route, struct claims claims)
{
    json_auto_t *paths = json_object(); /* the Route that has each */
    const json_t *with_tls = NULL;
    const json_t *with_passthrough = NULL;
    FOR_EACH(claim, &claims) {
        const json_t *each = claim->route;
        const char *path = json_text_at(each, "spec.path");
        const json_t *tls = json_at(each, "spec.tls");
        bool is_passthrough = text_equal(json_text_at(tls, "termination"), "passthrough");
        bool is_foreign = !text_equal(json_text_at(each, "metadata.namespace"),
                                      json_text_at(claims.items->route, "metadata.namespace"));
        const json_t *holder = json_object_get(paths, path);
        if (!holder && tls)
            holder = is_passthrough ? with_tls : with_passthrough;
        if (each == route && is_foreign)
            return "an older route in another namespace has this host";
        if (each == route && holder)
            return arena_format(arena, "the older route %s has this host",
                                json_text_at(holder, "metadata.name"));
        if (each == route)
            break;
        if (is_foreign || holder)
            continue;
        json_object_set(paths, path, (json_t *)each);
        with_tls = tls ? each : with_tls;
        with_passthrough = is_passthrough ? each : with_passthrough;
    }
    return NULL;
}

/* The key may be in the certificate's text. */
static const char *find_bad_pem(struct arena *arena, const json_t *tls)
{
    const char *certificate = json_text_at(tls, "certificate");
    const char *key = arena_format(arena, "%s\n%s", certificate, json_text_at(tls, "key"));
    struct validity validity;
    struct error err;
    for (const char *const *field = route_pem_fields; *field; field++) {
        const char *pem = json_text_at(tls, *field);
        if (*pem &&
            !(text_equal(*field, "key") ? pem_check_private_key(pem, &err)
                                        : pem_read_validity(pem, false, 0, &validity, &err)))
            return arena_format(arena, "spec.tls.%s %s", *field, err.text);
    }
    if (*certificate && !pem_key_matches(certificate, key))
        return "spec.tls.key is not the key of spec.tls.certificate";
    if (pem_is_foreign_to(certificate, json_text_at(tls, "caCertificate")))
        return "spec.tls.caCertificate has not signed spec.tls.certificate";
    return NULL;
}

/* A Route with a bad certificate still keeps others from its host. */
static struct rejection judge(struct arena *arena, const json_t *route, json_t *rivals,
                              const char *host)
{
    if (is_wildcard(route))
        return (struct rejection){"RouteNotAdmitted", "the default router takes no wildcard route"};
    if (*host == '\0')
        return (struct rejection){"NoHostValue", "the route has neither a host nor a subdomain"};
    if (!address_is_dns_name(host) || route_has_long_label(host))
        return (struct rejection){"InvalidHost", "the host is not a valid DNS name"};
    const char *conflict = find_conflict(arena, route, list_claims(arena, rivals, host));
    if (conflict)
        return (struct rejection){"HostAlreadyClaimed", conflict};
    const char *problem = find_bad_pem(arena, json_at(route, "spec.tls"));
    return (struct rejection){problem ? "ExtendedValidationFailed" : NULL, problem};
}

static json_t *open_item(json_t *list, const char *key, const char *value)
{
    if (!find_item(list, key, value))
        json_array_append_new(list, json_pack("{s:s}", key, value));
    return find_item(list, key, value);
}

static json_t *copy_list(const json_t *list)
{
    return json_is_array(list) ? json_deep_copy(list) : json_array();
}

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text_is_set(text))
        json_object_set_new(object, key, json_string(text));
    else
        json_object_del(object, key);
}

json_t *router_want_ingress(const json_t *route, json_t *rivals, const char *domain, json_t *now)
{
    AUTO_ARENA struct arena arena = {0};
    const char *host = router_host(&arena, route, domain);
    struct rejection rejection = judge(&arena, route, rivals, host);
    const json_t *stored = json_at(route, "status.ingress");
    json_auto_t *ingress = copy_list(stored);
    json_t *own = open_item(ingress, "routerName", ROUTER_NAME);
    set_text(own, "host", host);
    set_text(own, "wildcardPolicy", is_wildcard(route) ? "Subdomain" : "None");
    set_text(own, "routerCanonicalHostname",
             arena_format(&arena, "router-" ROUTER_NAME ".%s", domain));
    json_object_set_new(own, "conditions", copy_list(json_at(own, "conditions")));
    json_t *condition = open_item(json_at(own, "conditions"), "type", "Admitted");
    set_text(condition, "status", rejection.reason ? "False" : "True");
    set_text(condition, "reason", rejection.reason);
    set_text(condition, "message", rejection.message);
    if (json_equal(ingress, stored))
        return NULL;
    json_object_set(condition, "lastTransitionTime", now);
    return STEAL(ingress);
}

/* ValidateRoute: all the rules of a Route's fields. It also has those that MicroShift leaves to its
 * CRD, so that davit's CRD needs no validation rule, which kube-apiserver is slow to load. */
#include "admission/plugins/route/headers.h"
#include "admission/plugins/route/route.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/address.h"

#include <string.h>

#define LONG_HOST_ANNOTATION ROUTE_GROUP "/allow-non-dns-compliant-host"
#define ROUTER_USER "system:serviceaccount:openshift-ingress:router"
#define SECRET_FIELD "spec.tls.externalCertificate"
#define NOT_DNS                                                                                    \
    "must be a DNS name of at most 253 characters, in lower-case letters, digits, hyphens and "    \
    "dots"
#define LONG_LABEL "may have at most 63 characters between its dots"

enum {
    MAX_ALTERNATES = 3,
    MAX_WEIGHT = 256,
};

struct check {
    struct guard_call *call;
    struct faults faults;
    const json_t *spec;
    const json_t *old_spec; /* NULL for a new Route */
    bool is_offline;
    bool is_passthrough;
};

static void refuse(struct check *check, const char *path, const char *detail)
{
    faults_add_invalid(&check->faults, faults_field(&check->faults, "spec", path),
                       json_at(check->spec, path), detail);
}

static const char *read_text(struct check *check, const char *path)
{
    return faults_read_text(&check->faults, check->spec, "spec", path);
}

static const json_t *read_member(struct check *check, const char *path, json_type type)
{
    return faults_read(&check->faults, check->spec, "spec", path, type);
}

static bool is_new(const struct check *check, const char *path)
{
    return !text_equal(json_text_at(check->spec, path), json_text_at(check->old_spec, path));
}

static void check_finalizers(struct check *check)
{
    size_t index = 0;
    const json_t *finalizer = NULL;
    json_array_foreach(json_at(check->call->object, "metadata.finalizers"), index, finalizer) {
        const char *name = json_string_value(finalizer);
        if (name && !strchr(name, '/') && !text_equal(name, "kubernetes") &&
            !text_equal(name, "orphan") && !text_equal(name, "foregroundDeletion"))
            faults_add_invalid(&check->faults,
                               arena_format(check->call->arena, "metadata.finalizers[%zu]", index),
                               finalizer, "must have a domain, as in example.com/name");
    }
}

static void check_names(struct check *check)
{
    const json_t *annotations = json_at(check->call->object, "metadata.annotations");
    bool may_be_long =
        check->is_offline &&
        text_equal(json_string_value(json_object_get(annotations, LONG_HOST_ANNOTATION)), "true");
    const char *host = read_text(check, "host");
    const char *subdomain = read_text(check, "subdomain");
    if (*host && !address_is_dns_name(host))
        refuse(check, "host", NOT_DNS);
    else if (route_has_long_label(host) && is_new(check, "host") && !may_be_long)
        refuse(check, "host", LONG_LABEL);
    if (*subdomain && !address_is_dns_name(subdomain))
        refuse(check, "subdomain", NOT_DNS);
    else if (route_has_long_label(subdomain))
        refuse(check, "subdomain", LONG_LABEL);
}

static void check_wildcard(struct check *check)
{
    const char *policy = read_text(check, "wildcardPolicy");
    bool is_wildcard = text_equal(policy, "Subdomain");
    bool was_wildcard = text_equal(json_text_at(check->old_spec, "wildcardPolicy"), "Subdomain");
    if (*policy && !is_wildcard && !text_equal(policy, "None"))
        refuse(check, "wildcardPolicy", "must be None or Subdomain");
    else if (check->old_spec && is_wildcard != was_wildcard)
        refuse(check, "wildcardPolicy", "field is immutable");
    if (is_wildcard && *json_text_at(check->spec, "host") == '\0')
        refuse(check, "wildcardPolicy", "needs spec.host");
}

static void check_path(struct check *check)
{
    const char *path = read_text(check, "path");
    if (*path && *path != '/')
        refuse(check, "path", "must start with a slash");
    if (strpbrk(path, "# ") && is_new(check, "path"))
        refuse(check, "path", "may have no space and no #");
    if (*path && check->is_passthrough)
        refuse(check, "path", "the router sees no path where spec.tls.termination is passthrough");
}

static void check_backend(struct faults *faults, const json_t *backend, const char *field)
{
    const json_t *weight = faults_read(faults, backend, field, "weight", JSON_INTEGER);
    if (*faults_read_text(faults, backend, field, "name") == '\0')
        faults_add(faults, faults_field(faults, field, "name"), "Required value");
    if (backend && !text_equal(json_text_at(backend, "kind"), "Service"))
        faults_add_invalid(faults, faults_field(faults, field, "kind"), json_at(backend, "kind"),
                           "must be Service");
    if (json_integer_value(weight) < 0 || json_integer_value(weight) > MAX_WEIGHT)
        faults_add_invalid(faults, faults_field(faults, field, "weight"), weight,
                           "must be from 0 to 256");
}

static void check_backends(struct check *check)
{
    struct faults *faults = &check->faults;
    check_backend(faults, read_member(check, "to", JSON_OBJECT), "spec.to");
    const json_t *alternates = read_member(check, "alternateBackends", JSON_ARRAY);
    if (json_array_size(alternates) > MAX_ALTERNATES)
        faults_add(faults, "spec.alternateBackends", "Too many: may have at most 3");
    for (size_t i = 0; i < json_array_size(alternates) && i < MAX_ALTERNATES; i++)
        check_backend(faults, json_array_get(alternates, i),
                      arena_format(faults->arena, "spec.alternateBackends[%zu]", i));
    const json_t *port = read_member(check, "port", JSON_OBJECT);
    const json_t *target = json_at(port, "targetPort");
    if (port && json_integer_value(target) == 0 && json_string_length(target) == 0)
        refuse(check, "port.targetPort", "must be the name or the number of a port");
}

static void check_headers(struct check *check)
{
    const json_t *headers = read_member(check, "httpHeaders", JSON_OBJECT);
    size_t actions = route_check_headers(&check->faults, headers);
    if (check->is_passthrough && (check->is_offline ? actions > 0 : headers != NULL))
        faults_add(&check->faults, "spec.httpHeaders",
                   "Forbidden: the router sees no headers where spec.tls.termination is "
                   "passthrough");
}

/* No message shows a certificate or a key. */
static void check_certificates(struct check *check, const json_t *tls, bool is_edge)
{
    struct faults *faults = &check->faults;
    for (const char *const *key = route_pem_fields; *key; key++)
        if (*faults_read_text(faults, tls, "spec.tls", *key) &&
            (check->is_passthrough || (is_edge && text_equal(*key, "destinationCACertificate"))))
            faults_add(faults, faults_field(faults, "spec.tls", *key),
                       is_edge ? "Forbidden: only the termination reencrypt uses it"
                               : "Forbidden: the termination passthrough uses no certificate");
    const json_t *secret = read_member(check, "tls.externalCertificate", JSON_OBJECT);
    bool is_named = *read_text(check, "tls.externalCertificate.name") != '\0';
    if (is_named && check->is_passthrough)
        faults_add(faults, SECRET_FIELD,
                   "Forbidden: the termination passthrough uses no certificate");
    else if (*json_text_at(tls, "certificate") && (check->is_offline ? is_named : secret != NULL))
        faults_add(faults, SECRET_FIELD, "Forbidden: set either this or spec.tls.certificate");
}

static void check_tls(struct check *check)
{
    const json_t *tls = read_member(check, "tls", JSON_OBJECT);
    const char *termination = json_text_at(tls, "termination");
    const char *insecure = read_text(check, "tls.insecureEdgeTerminationPolicy");
    bool is_edge = text_equal(termination, "edge");
    if (tls && !is_edge && !check->is_passthrough && !text_equal(termination, "reencrypt"))
        refuse(check, "tls.termination", "must be edge, passthrough or reencrypt");
    if (*insecure && !text_equal(insecure, "None") && !text_equal(insecure, "Redirect") &&
        (check->is_passthrough || !text_equal(insecure, "Allow")))
        refuse(check, "tls.insecureEdgeTerminationPolicy",
               check->is_passthrough ? "must be None or Redirect with the termination passthrough"
                                     : "must be Allow, None or Redirect");
    check_certificates(check, tls, is_edge);
}

/* False if a fact is not known yet. */
static bool check_secret(struct check *check, const char *name)
{
    static const char *const verbs[] = {"get", "list", "watch"};
    struct guard_call *call = check->call;
    json_auto_t *router = json_pack("{s:s}", "username", ROUTER_USER);
    const json_t *secret =
        address_is_dns_name(name)
            ? guard_read(call, "/api/v1/namespaces/%s/secrets/%s", call->request->namespace, name)
            : json_null();
    bool is_known = secret != NULL;
    bool is_denied = false;
    for (size_t i = 0; i < COUNT_OF(verbs) && json_is_object(secret); i++) {
        struct access access = {router, verbs[i], "", "secrets", .name = name};
        enum access_answer answer = call->facts->may(&access, FACT_FRESH, call->facts->context);
        is_known = is_known && answer != ACCESS_UNKNOWN;
        is_denied = is_denied || answer == ACCESS_DENIED;
    }
    if (is_denied)
        faults_add(&check->faults, SECRET_FIELD,
                   "Forbidden: " ROUTER_USER " must be allowed to get, list and watch this Secret");
    if (!text_equal(json_text_at(secret, "type"), "kubernetes.io/tls"))
        refuse(check, "tls.externalCertificate.name",
               json_is_object(secret) ? "the Secret must be of type kubernetes.io/tls"
                                      : "there is no such Secret");
    return is_known;
}

static enum verdict validate(struct guard_call *call)
{
    const struct route_validation *settings = call->settings;
    struct check check = {call,
                          {.arena = call->arena},
                          .old_spec = json_at(call->request->old_object, "spec"),
                          .is_offline = settings && settings->is_offline};
    check.spec = faults_read(&check.faults, call->object, "", "spec", JSON_OBJECT);
    check.is_passthrough = text_equal(json_text_at(check.spec, "tls.termination"), "passthrough");
    check_finalizers(&check);
    check_names(&check);
    check_wildcard(&check);
    check_path(&check);
    check_backends(&check);
    check_headers(&check);
    check_tls(&check);
    const char *secret = json_text_at(check.spec, "tls.externalCertificate.name");
    if (*secret && !check.is_offline && !check.is_passthrough && !check_secret(&check, secret))
        return guard_wait(call, "the Secret of " SECRET_FIELD " could not be checked");
    if (check.faults.errors.count == 0)
        return VERDICT_ALLOW;
    call->field = check.faults.first_field;
    return guard_reject_invalid(call, field_errors_join(call->arena, &check.faults.errors));
}

const struct guard route_validation_guard = {
    .name = "ValidateRoute", .rules = route_rules, .validate = validate};

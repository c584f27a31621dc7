/* RouteHostAssignment: a new Route without a host gets one, and only those with a right to
 * routes/custom-host may choose a host or a certificate. */
#include "admission/plugins/route/route.h"
#include "admission/plugins/setup.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"
#include "lib/net/address.h"

#include <string.h>

#define GENERATED_ANNOTATION "openshift.io/host.generated"

static void configure(struct guard_setup *setup)
{
    static const struct record_field layout[] = {{"domain", TYPE_TEXT}};
    struct setting domain;
    guard_setup_read(setup, "HostAssignmentAdmissionConfig", layout, COUNT_OF(layout), &domain);
    const char *text = domain.node ? setting_text(&domain) : DEFAULT_ROUTE_DOMAIN;
    if (!address_is_dns_name(text))
        findings_add(setup->findings, FATE_INVALID, domain.origin,
                     "not a DNS name in lower case; write it like apps.example.com");
    struct host_assignment *settings = arena_alloc(setup->arena, sizeof *settings);
    *settings = (struct host_assignment){text, node_get(setup->configuration.node, "kind") != NULL};
    setup->settings = settings;
}

static bool may_get_host(const json_t *route)
{
    return *json_text_at(route, "spec.subdomain") == '\0' &&
           !text_equal(json_text_at(route, "spec.wildcardPolicy"), "Subdomain");
}

/* "" for a Route whose name the server has yet to generate. */
static const char *generate_host(const struct guard_call *call)
{
    char *name = arena_copy(call->arena, json_text_at(call->object, "metadata.name"));
    for (char *dot = name; (dot = strchr(dot, '.'));)
        *dot = '-';
    return *name ? arena_format(call->arena, "%s-%s.%s", name, call->request->namespace,
                                ((const struct host_assignment *)call->settings)->domain)
                 : "";
}

/* The guard sees its own work again, when it validates and when it is called a second time. */
static bool has_chosen_host(const struct guard_call *call)
{
    const char *host = json_text_at(call->object, "spec.host");
    const char *mark = object_annotation(call->object, GENERATED_ANNOTATION);
    return *host && !(text_equal(mark, "true") && may_get_host(call->object) &&
                      text_equal(host, generate_host(call)));
}

static bool differs(const json_t *left, const json_t *right, const char *path)
{
    return !text_equal(json_text_at(left, path), json_text_at(right, path));
}

/* Anyone may take all certificates away. A Secret may have changed under its old name. */
static bool sets_certificate(const struct guard_call *call)
{
    const json_t *tls = json_at(call->object, "spec.tls");
    const json_t *old_tls = json_at(call->request->old_object, "spec.tls");
    bool has_any = *json_text_at(tls, "externalCertificate.name") != '\0';
    bool is_changed = json_is_object(json_at(tls, "externalCertificate"));
    for (const char *const *field = route_pem_fields; *field; field++) {
        has_any = has_any || *json_text_at(tls, *field);
        is_changed = is_changed || differs(tls, old_tls, *field);
    }
    return has_any && is_changed;
}

static enum access_answer may(const struct guard_call *call, const char *verb)
{
    struct access access = {call->request->user, verb, ROUTE_GROUP,
                            .resource = CUSTOM_HOST_RESOURCE};
    return call->facts->may(&access, FACT_FRESH, call->facts->context);
}

static enum verdict require(struct guard_call *call, enum access_answer answer, const char *verb,
                            const char *field)
{
    if (answer == ACCESS_ALLOWED)
        return VERDICT_ALLOW;
    if (answer == ACCESS_UNKNOWN)
        return guard_wait(call, "it sets %s, and an access review got no answer", field);
    call->field = field;
    return guard_reject_invalid(
        call, arena_format(call->arena,
                           "%s: Forbidden: you do not have permission to %s; that takes the right "
                           "to %s " CUSTOM_HOST_RESOURCE,
                           field, text_equal(field, "spec.tls") ? "set a certificate" : "choose it",
                           verb));
}

static enum verdict validate(struct guard_call *call)
{
    const json_t *old = call->request->old_object;
    bool is_update = call->request->operation == OPERATION_UPDATE;
    if (!is_update && has_chosen_host(call))
        return require(call, may(call, "create"), "create", "spec.host");
    if (is_update && differs(call->object, old, "spec.host"))
        return require(call, may(call, "update"), "update", "spec.host");
    if (is_update && differs(call->object, old, "spec.subdomain"))
        return require(call, may(call, "update"), "update", "spec.subdomain");
    if (!sets_certificate(call))
        return VERDICT_ALLOW;
    enum access_answer answer = may(call, "create");
    if (is_update && answer == ACCESS_DENIED)
        answer = may(call, "update");
    return require(call, answer, "create", "spec.tls");
}

static enum verdict mutate(struct guard_call *call)
{
    const struct host_assignment *settings = call->settings;
    json_t *spec = json_at(call->object, "spec");
    if (!settings->may_clear_host && *json_text_at(spec, "host") == '\0')
        json_object_set(spec, "host", json_at(call->request->old_object, "spec.host"));
    enum verdict verdict = validate(call);
    const json_t *host = json_at(spec, "host");
    if (verdict != VERDICT_ALLOW || call->request->operation != OPERATION_CREATE ||
        (host && !text_equal(json_string_value(host), "")) || !may_get_host(call->object))
        return verdict;
    const char *generated = generate_host(call);
    if (*generated)
        json_object_set_new(spec, "host", json_string(generated));
    json_object_set_new(json_open_object(json_open_object(call->object, "metadata"), "annotations"),
                        GENERATED_ANNOTATION, json_string("true"));
    return VERDICT_ALLOW;
}

const struct guard route_host_guard = {
    .name = "RouteHostAssignment",
    .rules = route_rules,
    .is_extra = true,
    .configure = configure,
    .mutate = mutate,
    .validate = validate,
};

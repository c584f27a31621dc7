/* DefaultRoute: fills in what a Route leaves out, and takes out what it leaves empty. A value of a
 * wrong type stays, for validation to refuse. */
#include "admission/plugins/route/route.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

static bool is_empty(const json_t *value)
{
    return !value || json_is_null(value) || text_equal(json_string_value(value), "") ||
           (json_is_array(value) && json_array_size(value) == 0);
}

static void drop_empty(json_t *owner, const char *const *keys)
{
    for (; *keys; keys++)
        if (is_empty(json_object_get(owner, *keys)))
            json_object_del(owner, *keys);
}

static void default_text(json_t *owner, const char *key, const char *text)
{
    if (is_empty(json_object_get(owner, key)))
        json_object_set_new(owner, key, json_string(text));
}

static void default_backend(json_t *backend)
{
    default_text(backend, "kind", "Service");
    if (!json_at(backend, "weight"))
        json_object_set_new(backend, "weight", json_integer(100));
}

static void default_tls(struct arena *arena, json_t *tls)
{
    static const char *const capitalized[] = {"Edge", "Passthrough", "Reencrypt"};
    drop_empty(tls, route_pem_fields);
    drop_empty(tls, (const char *const[]){"insecureEdgeTerminationPolicy", NULL});
    drop_empty(json_at(tls, "externalCertificate"), (const char *const[]){"name", NULL});
    if (!json_at(tls, "destinationCACertificate"))
        default_text(tls, "termination", "edge");
    for (size_t i = 0; i < COUNT_OF(capitalized); i++)
        if (text_equal(json_text_at(tls, "termination"), capitalized[i]))
            json_object_set_new(tls, "termination", json_string(text_lower(arena, capitalized[i])));
}

static enum verdict mutate(struct guard_call *call)
{
    json_t *spec = json_at(call->object, "spec");
    const json_t *alternates = json_at(spec, "alternateBackends");
    for (size_t i = 0; i < json_array_size(alternates); i++)
        default_backend(json_array_get(alternates, i));
    drop_empty(spec, (const char *const[]){"host", "subdomain", "path", "alternateBackends", NULL});
    default_text(spec, "wildcardPolicy", "None");
    default_backend(json_at(spec, "to"));
    default_tls(call->arena, json_at(spec, "tls"));
    return VERDICT_ALLOW;
}

const struct guard route_defaults_guard = {
    .name = "DefaultRoute", .rules = route_rules, .mutate = mutate};

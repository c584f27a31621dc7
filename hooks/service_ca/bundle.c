#include "hooks/service_ca/bundle.h"

#include "admission/plugins/service_ca.h"
#include "hooks/service_ca/annotation.h"
#include "lib/base/base64.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#define INJECT "inject-cabundle"

static bool says_true(const json_t *object, enum annotation_level level, const char *name)
{
    return text_equal_any_case(annotation_get(object, level, name), "true");
}

bool bundle_is_asked_in_beta(const json_t *object)
{
    return says_true(object, ANNOTATION_BETA, INJECT);
}

bool bundle_is_asked(const json_t *object)
{
    return bundle_is_asked_in_beta(object) || says_true(object, ANNOTATION_ALPHA, INJECT);
}

void bundle_put_in_config_map(json_t *object, const char *bundle)
{
    json_object_set_new(object, "data", json_pack("{s:s}", SERVICE_CA_KEY, bundle));
}

/* Accepts NULL. */
static void put_in_client(json_t *client, const char *bundle)
{
    AUTO_ARENA struct arena arena = {0};
    json_object_set_new(client, "caBundle", json_string(base64_encode_text(&arena, bundle)));
}

void bundle_put_in_webhooks(json_t *object, const char *bundle)
{
    size_t index = 0;
    json_t *webhook = NULL;
    json_array_foreach(json_at(object, "webhooks"), index, webhook)
        put_in_client(json_at(webhook, "clientConfig"), bundle);
}

void bundle_put_in_crd(json_t *object, const char *bundle)
{
    put_in_client(json_at(object, "spec.conversion.webhook.clientConfig"), bundle);
}

void bundle_put_in_apiservice(json_t *object, const char *bundle)
{
    if (json_is_object(json_at(object, "spec.service")))
        put_in_client(json_at(object, "spec"), bundle);
}

json_t *bundle_want_published(const json_t *stored, void *bundle)
{
    json_t *wanted = stored ? json_deep_copy(stored) : json_object();
    /* OpenShift's own publisher can be set to this annotation, and would then remove the other. */
    if (!says_true(stored, ANNOTATION_ALPHA, "inject-vulnerable-legacy-cabundle"))
        annotation_set(wanted, ANNOTATION_BETA, INJECT, "true");
    /* Pods cannot start without the key, and the operator that fills it in is such a pod. */
    if (bundle || !json_object_get(json_at(stored, "data"), SERVICE_CA_KEY))
        bundle_put_in_config_map(wanted, bundle ? bundle : "");
    return wanted;
}

/* ServiceCA: a pod's token volume also gets the service CA's bundle. */
#include "admission/plugins/service_ca.h"

#include "admission/plugins/guard.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

/* Whether it is just as the ServiceAccount plugin makes it. Any other is the user's own, or has the
 * bundle already. */
static bool is_stock_token_volume(const json_t *volume)
{
    const char *token = NULL;
    const char *authority = NULL;
    const char *namespace = NULL;
    return text_after(json_text_at(volume, "name"), "kube-api-access-") &&
           json_unpack(json_at(volume, "projected.sources"),
                       "[{s:{s:s}}, {s:{s:[{s:s}!]}}, {s:{s:[{s:s}!]}}!]", "serviceAccountToken",
                       "path", &token, "configMap", "items", "path", &authority, "downwardAPI",
                       "items", "path", &namespace) == 0 &&
           text_equal(token, "token") && text_equal(authority, "ca.crt") &&
           text_equal(namespace, "namespace");
}

/* A source that nobody publishes would keep the pod from ever starting. */
static enum verdict check_published(struct guard_call *call, bool *is_published)
{
    const struct facts *facts = call->facts;
    const char *path =
        arena_format(call->arena, "/api/v1/namespaces/%s/configmaps/" SERVICE_CA_CONFIG_MAP,
                     call->request->namespace);
    const json_t *stored = facts->read(path, READ_IF_SERVED, facts->context);
    *is_published = json_object_get(json_at(stored, "data"), SERVICE_CA_KEY) != NULL;
    return stored ? VERDICT_ALLOW
                  : guard_wait(call, "ConfigMap " SERVICE_CA_CONFIG_MAP " could not be read");
}

static enum verdict mutate(struct guard_call *call)
{
    size_t index = 0;
    json_t *volume = NULL;
    if (call->facts->lacks_service_ca)
        return VERDICT_ALLOW;
    json_array_foreach(json_at(call->object, "spec.volumes"), index, volume) {
        if (!is_stock_token_volume(volume))
            continue;
        bool is_published = call->facts->publishes_service_ca;
        enum verdict verdict = is_published ? VERDICT_ALLOW : check_published(call, &is_published);
        if (is_published)
            json_array_append_new(json_at(volume, "projected.sources"),
                                  json_pack("{s:{s:s, s:[{s:s, s:s}]}}", "configMap", "name",
                                            SERVICE_CA_CONFIG_MAP, "items", "key", SERVICE_CA_KEY,
                                            "path", SERVICE_CA_KEY));
        return verdict;
    }
    return VERDICT_ALLOW;
}

const struct guard service_ca_guard = {
    .name = "ServiceCA",
    .rules = (const struct guard_rule[]){{"", "pods", OPERATION_CREATE}, {0}},
    .exemption = EXEMPT_PLATFORM,
    .acts_if_called = true,
    .mutate = mutate,
};

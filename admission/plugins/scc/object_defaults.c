/* DefaultSecurityContextConstraints. */
#include "admission/plugins/guard.h"
#include "admission/plugins/scc/object.h"
#include "admission/plugins/scc/schema.h"
#include "admission/plugins/scc/volumes.h"
#include "lib/base/json.h"

/* `allowHostDirVolumePlugin` is older than `volumes`, and has the last word on hostPath. */
static json_t *make_volumes(const json_t *scc)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *given = json_at(scc, "volumes");
    bool allows_host = json_is_true(json_at(scc, "allowHostDirVolumePlugin"));
    bool allows_all = json_is_null(given) || json_array_has_text(given, "*");
    json_auto_t *types = json_set_of(given);
    if (allows_host) {
        json_object_set(types, allows_all ? "*" : "hostPath", json_true());
        return json_sorted_keys(types);
    }
    struct texts every = scc_volume_types(&arena);
    for (size_t i = 0; allows_all && i < every.count; i++)
        json_object_set(types, every.items[i], json_true());
    if (json_object_size(types) == 0)
        json_object_set(types, "none", json_true());
    json_object_del(types, "*");
    json_object_del(types, "hostPath");
    return json_sorted_keys(types);
}

static void set_default(json_t *object, const char *key, json_t *value)
{
    json_auto_t *owned = value;
    if (!json_object_get(object, key))
        json_object_set(object, key, owned);
}

void scc_set_defaults(json_t *scc)
{
    scc_normalize(scc);
    set_default(json_at(scc, "fsGroup"), "type", json_string("RunAsAny"));
    set_default(json_at(scc, "supplementalGroups"), "type", json_string("RunAsAny"));
    set_default(scc, "allowPrivilegeEscalation", json_true());
    json_object_set_new(scc, "volumes", make_volumes(scc));
}

static enum verdict mutate(struct guard_call *call)
{
    struct error err;
    if (!scc_check_shape(call->object, &err))
        return guard_reject_invalid(call, err.text);
    scc_set_defaults(call->object);
    return VERDICT_ALLOW;
}

const struct guard scc_defaults_guard = {
    .name = "DefaultSecurityContextConstraints",
    .follows = "SecurityContextConstraint",
    .rules =
        (const struct guard_rule[]){{SCC_GROUP, SCC_PLURAL, OPERATION_CREATE | OPERATION_UPDATE},
                                    {0}},
    .mutate = mutate,
};

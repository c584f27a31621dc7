#include "launcher/admit/shape.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

struct shape {
    const char *key; /* "*" is every member, and "[]" every item */
    const char *type;
    const struct shape *parts; /* up to one with no key */
};

/* clang-format off */
static const struct shape texts[] = {{"[]", "string", NULL}, {0}};
static const struct shape integers[] = {{"[]", "integer", NULL}, {0}};
static const struct shape text_members[] = {{"*", "string", NULL}, {0}};
static const struct shape records[] = {{"[]", "object", text_members}, {0}};
static const struct shape capabilities[] = {{"add", "array", texts}, {"drop", "array", texts}, {0}};
static const struct shape security_context[] = {
    {"allowPrivilegeEscalation", "boolean", NULL},
    {"capabilities", "object", capabilities},
    {"fsGroup", "integer", NULL},
    {"privileged", "boolean", NULL},
    {"readOnlyRootFilesystem", "boolean", NULL},
    {"runAsNonRoot", "boolean", NULL},
    {"runAsUser", "integer", NULL},
    {"seccompProfile", "object", text_members},
    {"seLinuxOptions", "object", text_members},
    {"supplementalGroups", "array", integers},
    {"sysctls", "array", records},
    {0},
};
static const struct shape port[] = {
    {"containerPort", "integer", NULL}, {"hostPort", "integer", NULL}, {"port", "integer", NULL},
    {0}};
static const struct shape ports[] = {{"[]", "object", port}, {0}};
static const struct shape resources[] = {{"limits", "object", NULL}, {0}};
static const struct shape container[] = {
    {"image", "string", NULL},
    {"name", "string", NULL},
    {"resources", "object", resources},
    {"ports", "array", ports},
    {"securityContext", "object", security_context},
    {0},
};
static const struct shape containers[] = {{"[]", "object", container}, {0}};
static const struct shape volume[] = {{"csi", "object", NULL}, {0}};
static const struct shape volumes[] = {{"[]", "object", volume}, {0}};
static const struct shape pod_spec[] = {
    {"activeDeadlineSeconds", "integer", NULL},
    {"automountServiceAccountToken", "boolean", NULL},
    {"containers", "array", containers},
    {"ephemeralContainers", "array", containers},
    {"hostIPC", "boolean", NULL},
    {"hostNetwork", "boolean", NULL},
    {"hostPID", "boolean", NULL},
    {"hostUsers", "boolean", NULL},
    {"initContainers", "array", containers},
    {"nodeName", "string", NULL},
    {"nodeSelector", "object", text_members},
    {"os", "object", text_members},
    {"securityContext", "object", security_context},
    {"serviceAccount", "string", NULL},
    {"serviceAccountName", "string", NULL},
    {"volumes", "array", volumes},
    {0},
};
static const struct shape metadata[] = {{"annotations", "object", text_members}, {0}};
static const struct shape pod_shape[] = {
    {"metadata", "object", metadata}, {"spec", "object", pod_spec}, {0}};
static const struct shape service_spec[] = {{"externalIPs", "array", texts}, {0}};
static const struct shape service[] = {{"spec", "object", service_spec}, {0}};
static const struct shape address[] = {{"ip", "string", NULL}, {0}};
static const struct shape addresses[] = {{"[]", "object", address}, {0}};
static const struct shape subset[] = {
    {"addresses", "array", addresses},
    {"notReadyAddresses", "array", addresses},
    {"ports", "array", ports},
    {0},
};
static const struct shape subsets[] = {{"[]", "object", subset}, {0}};
static const struct shape endpoints[] = {{"subsets", "array", subsets}, {0}};
static const struct shape slice_endpoint[] = {{"addresses", "array", texts}, {0}};
static const struct shape slice_endpoints[] = {{"[]", "object", slice_endpoint}, {0}};
static const struct shape slice[] = {
    {"endpoints", "array", slice_endpoints}, {"ports", "array", ports}, {0}};
static const struct shape pod_template[] = {{"template", "object", pod_shape}, {0}};
static const struct shape role_binding[] = {{"subjects", "array", records}, {0}};
static const struct shape kinds[] = {
    {"Endpoints", "object", endpoints},
    {"EndpointSlice", "object", slice},
    {"Pod", "object", pod_shape},
    {"PodTemplate", "object", pod_template},
    {"RoleBinding", "object", role_binding},
    {"Service", "object", service},
};
/* clang-format on */

/* Returns the path below the value of its first wrong part, which is "" for itself, or NULL. */
static const char *find_misfit(struct arena *arena, json_t *value, const struct shape *shape,
                               struct error *err)
{
    if (!text_equal(json_type_name(value), shape->type)) {
        const char *advice = text_equal(shape->type, "string") ? "; put it in quotes" : "";
        bool is_quoted = json_is_string(value) && !text_equal(shape->type, "array") &&
                         !text_equal(shape->type, "object");
        error_write(err, "must be of type %s, not %s%s", shape->type, json_type_name(value),
                    is_quoted ? "; remove any quotes" : advice);
        return "";
    }
    for (const struct shape *part = shape->parts; part && part->key; part++) {
        const char *below = NULL;
        const char *key = NULL;
        json_t *member = NULL;
        size_t index = 0;
        json_array_foreach(value, index, member)
            if ((below = find_misfit(arena, member, part, err)))
                return arena_format(arena, "[%zu]%s", index, below);
        json_object_foreach(value, key, member)
            if ((text_equal(part->key, key) || text_equal(part->key, "*")) &&
                (below = find_misfit(arena, member, part, err)))
                return strchr(key, '.') ? arena_format(arena, "[%s]%s", key, below)
                                        : arena_format(arena, ".%s%s", key, below);
    }
    return NULL;
}

const char *shape_find_misfit(struct arena *arena, json_t *object, struct error *err)
{
    const char *misfit = NULL;
    for (size_t i = 0; i < COUNT_OF(kinds) && !misfit; i++)
        if (text_equal(json_text_at(object, "kind"), kinds[i].key))
            misfit = find_misfit(arena, object, &kinds[i], err);
    return misfit ? misfit + 1 : NULL;
}

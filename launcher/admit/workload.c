#include "launcher/admit/workload.h"

#include "admission/plugins/pod.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

static const struct {
    const char *kind;
    const char *groups; /* "core" stands for the one with no name */
    const char *path;
} kinds[] = {
    {"Pod", "core", ""},
    {"ReplicationController", "core", "spec.template."},
    {"Deployment", "apps extensions", "spec.template."},
    {"DaemonSet", "apps extensions", "spec.template."},
    {"ReplicaSet", "apps extensions", "spec.template."},
    {"StatefulSet", "apps", "spec.template."},
    {"Job", "batch", "spec.template."},
    {"CronJob", "batch", "spec.jobTemplate.spec.template."},
    {"DeploymentConfig", "apps.openshift.io core", "spec.template."},
};

/* A guard takes a value of another type for one that is absent, and kube-apiserver refuses it. */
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
    {"containerPort", "integer", NULL}, {"hostPort", "integer", NULL}, {0}};
static const struct shape ports[] = {{"[]", "object", port}, {0}};
static const struct shape container[] = {
    {"name", "string", NULL},
    {"ports", "array", ports},
    {"securityContext", "object", security_context},
    {0},
};
static const struct shape containers[] = {{"[]", "object", container}, {0}};
static const struct shape volumes[] = {{"[]", "object", NULL}, {0}};
static const struct shape pod_spec[] = {
    {"automountServiceAccountToken", "boolean", NULL},
    {"containers", "array", containers},
    {"ephemeralContainers", "array", containers},
    {"hostIPC", "boolean", NULL},
    {"hostNetwork", "boolean", NULL},
    {"hostPID", "boolean", NULL},
    {"hostUsers", "boolean", NULL},
    {"initContainers", "array", containers},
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
/* clang-format on */

const char *workload_pod_path(const struct manifest *manifest)
{
    AUTO_ARENA struct arena arena = {0};
    const char *slash = strchr(manifest->api_version, '/');
    const char *group =
        slash ? arena_slice(&arena, manifest->api_version, (size_t)(slash - manifest->api_version))
              : "core";
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct texts groups = texts_split(&arena, kinds[i].groups, " ");
        if (text_equal(manifest->kind, kinds[i].kind) && texts_has(&groups, group))
            return kinds[i].path;
    }
    return NULL;
}

/* Returns a new reference. Helm writes 1000660000 as 1.00066e+09. */
static json_t *tidy(json_t *value)
{
    const double exact = 9007199254740992.0;
    double number = json_real_value(value);
    if (json_is_real(value) && number > -exact && number < exact &&
        number == (double)(json_int_t)number)
        return json_integer((json_int_t)number);
    const char *key = NULL;
    json_t *member = NULL;
    void *next = NULL;
    json_object_foreach_safe(value, next, key, member) {
        if (json_is_null(member))
            json_object_del(value, key);
        else
            json_object_set_new(value, key, tidy(member));
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(value, i, tidy(json_array_get(value, i)));
    return json_incref(value);
}

json_t *workload_to_json(const struct manifest *manifest)
{
    json_auto_t *object = manifest_to_json(manifest);
    return tidy(object);
}

/* Returns the path below the value of its first wrong part, which is "" for itself, or NULL. */
static const char *find_misfit(struct arena *arena, json_t *value, const struct shape *shape,
                               struct error *err)
{
    if (!text_equal(json_type_name(value), shape->type)) {
        const char *advice = text_equal(shape->type, "string") ? "; put it in quotes" : "";
        error_write(err, "must be of type %s, not %s%s", shape->type, json_type_name(value),
                    json_is_string(value) ? "; remove any quotes" : advice);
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

static void default_container(json_t *object, bool has_host_network)
{
    size_t index = 0;
    json_t *each = NULL;
    json_open_object(object, "securityContext");
    json_array_foreach(json_at(object, "ports"), index, each)
        if (has_host_network && json_integer_value(json_at(each, "hostPort")) == 0)
            json_object_set(each, "hostPort", json_at(each, "containerPort"));
}

static void default_volume(json_t *volume)
{
    if (json_object_size(volume) == (json_at(volume, "name") ? 1 : 0))
        json_open_object(volume, "emptyDir");
    size_t index = 0;
    const json_t *source = NULL;
    json_array_foreach(json_at(volume, "projected.sources"), index, source) {
        const json_t *items = json_at(source, "downwardAPI.items");
        for (size_t i = 0; i < json_array_size(items); i++) {
            json_t *reference = json_at(json_array_get(items, i), "fieldRef");
            if (!json_at(reference, "apiVersion"))
                json_object_set_new(reference, "apiVersion", json_string("v1"));
        }
    }
}

/* With what the ServiceAccount plugin adds. */
static void set_defaults(struct arena *arena, json_t *pod)
{
    json_t *spec = json_at(pod, "spec");
    struct pod_containers all = pod_list_containers(arena, pod);
    json_open_object(json_open_object(pod, "metadata"), "annotations");
    json_open_object(spec, "securityContext");
    FOR_EACH(each, &all)
        default_container(each->object, json_is_true(json_at(spec, "hostNetwork")));

    const char *alias = json_text_at(spec, "serviceAccount");
    if (*json_text_at(spec, "serviceAccountName") == '\0')
        json_object_set_new(spec, "serviceAccountName", json_string(*alias ? alias : "default"));
    if (!json_at(spec, "volumes"))
        json_object_set_new(spec, "volumes", json_array());
    json_t *list = json_at(spec, "volumes");
    for (size_t i = 0; i < json_array_size(list); i++)
        default_volume(json_array_get(list, i));
    if (!json_is_false(json_at(spec, "automountServiceAccountToken")))
        json_array_append_new(list, json_pack("{s:s, s:{s:[{s:{s:s}}]}}", "name", "kube-api-access",
                                              "projected", "sources", "serviceAccountToken", "path",
                                              "token"));
}

bool workload_make_pod(struct arena *arena, const struct manifest *manifest, json_t **pod,
                       const char **field, struct error *err)
{
    json_auto_t *object = workload_to_json(manifest);
    const char *path = workload_pod_path(manifest);
    const json_t *template =
        *path ? json_at(object, arena_slice(arena, path, strlen(path) - 1)) : object;
    json_auto_t *made =
        json_pack("{s:s, s:s, s:O*, s:O*}", "apiVersion", "v1", "kind", "Pod", "metadata",
                  json_at(template, "metadata"), "spec", json_at(template, "spec"));
    const char *misfit = find_misfit(arena, made, &(struct shape){"", "object", pod_shape}, err);
    *field = misfit ? misfit + 1 : "spec.containers";
    if (misfit)
        return false;
    if (json_array_size(json_at(made, "spec.containers")) == 0)
        return error_set(err, "is missing or empty; a pod needs a container");
    set_defaults(arena, made);
    *pod = STEAL(made);
    return true;
}

static const struct member *find_member(const struct node *node, const char *name)
{
    int64_t index = -1;
    if (node_is(node, NODE_LIST))
        return text_parse_integer(name, &index) && (size_t)index < node->count ? &node->items[index]
                                                                               : NULL;
    for (size_t i = 0; node_is(node, NODE_MAPPING) && i < node->count; i++)
        if (text_equal(node->items[i].key, name))
            return &node->items[i];
    return NULL;
}

int workload_find_line(const struct manifest *manifest, const char *field)
{
    AUTO_ARENA struct arena arena = {0};
    const struct node *node = manifest->node;
    int line = node->line;
    while (*field) {
        bool is_bracketed = *field == '[';
        field += is_bracketed || *field == '.';
        size_t length = strcspn(field, is_bracketed ? "]" : ".[");
        const struct member *member = find_member(node, arena_slice(&arena, field, length));
        if (!member)
            break;
        node = member->value;
        line = member->line;
        field += length + (is_bracketed && field[length]);
    }
    return line;
}

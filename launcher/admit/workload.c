#include "launcher/admit/workload.h"

#include "admission/plugins/pod.h"
#include "launcher/admit/shape.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

static const struct {
    const char *name;
    const char *old_group; /* in which older manifests have it */
    struct workload_kind kind;
} kinds[] = {
    {"Pod", NULL, {"", "pods", ""}},
    {"ReplicationController", NULL, {"", "replicationcontrollers", "spec.template."}},
    {"Deployment", "extensions", {"apps", "deployments", "spec.template."}},
    {"DaemonSet", "extensions", {"apps", "daemonsets", "spec.template."}},
    {"ReplicaSet", "extensions", {"apps", "replicasets", "spec.template."}},
    {"StatefulSet", NULL, {"apps", "statefulsets", "spec.template."}},
    {"Job", NULL, {"batch", "jobs", "spec.template."}},
    {"CronJob", NULL, {"batch", "cronjobs", "spec.jobTemplate.spec.template."}},
    {"DeploymentConfig", "", {"apps.openshift.io", "deploymentconfigs", "spec.template."}},
    {"PodTemplate", NULL, {"", "podtemplates", NULL}},
    {"Service", NULL, {"", "services", NULL}},
    {"Endpoints", NULL, {"", "endpoints", NULL}},
    {"EndpointSlice", NULL, {"discovery.k8s.io", "endpointslices", NULL}},
    {"RoleBinding", NULL, {"rbac.authorization.k8s.io", "rolebindings", NULL}},
};

const struct workload_kind *workload_find_kind(const struct manifest *manifest)
{
    const char *slash = strchr(manifest->api_version, '/');
    AUTO_FREE char *group = memory_check(
        strndup(manifest->api_version, slash ? (size_t)(slash - manifest->api_version) : 0));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_equal(manifest->kind, kinds[i].name) &&
            (text_equal(group, kinds[i].kind.group) || text_equal(group, kinds[i].old_group)))
            return &kinds[i].kind;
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
    const char *path = workload_find_kind(manifest)->pod_path;
    const json_t *template =
        *path ? json_at(object, arena_slice(arena, path, strlen(path) - 1)) : object;
    json_auto_t *made =
        json_pack("{s:s, s:s, s:O*, s:O*}", "apiVersion", "v1", "kind", "Pod", "metadata",
                  json_at(template, "metadata"), "spec", json_at(template, "spec"));
    const char *misfit = shape_find_misfit(arena, made, err);
    *field = misfit ? misfit : "spec.containers";
    if (misfit)
        return false;
    if (json_array_size(json_at(made, "spec.containers")) == 0)
        return error_set(err, "is missing or empty; a pod needs a container");
    set_defaults(arena, made);
    if (*path)
        json_object_set_new(json_at(made, "metadata"), "ownerReferences",
                            json_pack("[{s:s, s:b}]", "kind", manifest->kind, "controller", true));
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

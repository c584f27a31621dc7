#include "launcher/admit/pod_defaults.h"

#include "admission/plugins/pod.h"
#include "admission/plugins/scc/volumes.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

static void default_container(json_t *object, bool has_host_network)
{
    size_t index = 0;
    json_t *each = NULL;
    json_open_object(object, "securityContext");
    json_array_foreach(json_at(object, "ports"), index, each)
        if (has_host_network && json_integer_value(json_at(each, "hostPort")) == 0)
            json_object_set(each, "hostPort", json_at(each, "containerPort"));
}

/* The server drops a source that it does not know, and then there is none. */
static void default_volume(json_t *volume)
{
    if (!scc_volume_type(volume))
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

void pod_defaults_apply(json_t *pod)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *spec = json_at(pod, "spec");
    struct pod_containers all = pod_list_containers(&arena, pod);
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
}

static bool has_own_token(const json_t *container)
{
    size_t index = 0;
    const json_t *mount = NULL;
    json_array_foreach(json_at(container, "volumeMounts"), index, mount)
        if (text_equal(json_text_at(mount, "mountPath"),
                       "/var/run/secrets/kubernetes.io/serviceaccount"))
            return true;
    return false;
}

void pod_defaults_mount_token(json_t *pod, const json_t *account)
{
    AUTO_ARENA struct arena arena = {0};
    struct pod_containers all = pod_list_containers(&arena, pod);
    const json_t *own = json_at(pod, "spec.automountServiceAccountToken");
    bool is_needed = false;
    FOR_EACH(each, &all)
        is_needed = is_needed || !has_own_token(each->object);
    if (is_needed && !json_is_false(own ? own : json_at(account, "automountServiceAccountToken")))
        json_array_append_new(json_at(pod, "spec.volumes"),
                              json_pack("{s:s, s:{s:[{s:{s:s}}]}}", "name", TOKEN_VOLUME,
                                        "projected", "sources", "serviceAccountToken", "path",
                                        "token"));
}

#include "hooks/nodes/pod_obstacles.h"

#include "admission/plugins/image_policy/reference.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/api.h"

#define SUPPLY_IT "; no Job or container runs here, so if one would make it, supply it yourself"

/* The two kinds that a pod takes values from, with their spellings. */
static const struct source {
    const char *kind;
    const char *lower_case;
    const char *in_volume;
    const char *in_variable;
    const char *in_environment;
    const char *absent_key;
} sources[] = {
    {"Secret", "secret", "secret", "valueFrom.secretKeyRef", "secretRef",
     "references non-existent secret key"},
    {"ConfigMap", "configmap", "configMap", "valueFrom.configMapKeyRef", "configMapRef",
     "configmap references non-existent config key"},
};

const json_t *pod_facts_read(struct pod_facts *facts, const char *api, const char *rest)
{
    const char *path = arena_format(facts->arena, "%s/namespaces/%s/%s", api,
                                    json_text_at(facts->pod, "metadata.namespace"), rest);
    const json_t *object = json_object_get(facts->objects, path);
    if (!object && !facts->wanted)
        facts->wanted = path;
    return json_is_object(object) ? object : NULL;
}

static bool is_required(const json_t *reference)
{
    return json_is_object(reference) && !json_is_true(json_at(reference, "optional"));
}

/* Returns the obstacle if the object that a reference names is missing. */
static const char *find(struct pod_facts *facts, const struct source *source,
                        const json_t *reference, const json_t **object)
{
    struct arena *arena = facts->arena;
    const char *name =
        json_text_at(reference, json_at(reference, "secretName") ? "secretName" : "name");
    *object =
        pod_facts_read(facts, "/api/v1",
                       arena_format(arena, "%ss/%s", source->lower_case, api_escape(arena, name)));
    return *object ? NULL
                   : arena_format(arena, "%s \"%s\" not found" SUPPLY_IT, source->lower_case, name);
}

static const char *check_files(struct pod_facts *facts, const json_t *volume)
{
    for (const struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
        const json_t *reference = json_at(volume, source->in_volume);
        const json_t *object = NULL;
        if (!is_required(reference))
            continue;
        const char *obstacle = find(facts, source, reference, &object);
        if (obstacle)
            return obstacle;
        size_t index = 0;
        const json_t *item = NULL;
        json_array_foreach(json_at(reference, "items"), index, item) {
            const char *key = json_text_at(item, "key");
            if (!json_object_get(json_at(object, "data"), key) &&
                !json_object_get(json_at(object, "binaryData"), key))
                return arena_format(facts->arena, "%s: %s" SUPPLY_IT, source->absent_key, key);
        }
    }
    return NULL;
}

/* A new set of the names of the volumes that are mounted, as a kubelet sets up no others. */
static json_t *list_mounted(const json_t *pod)
{
    static const char *const lists[] = {"spec.initContainers", "spec.containers"};
    json_t *names = json_object();
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t index = 0;
        const json_t *container = NULL;
        json_array_foreach(json_at(pod, lists[i]), index, container) {
            const json_t *mounts = json_at(container, "volumeMounts");
            for (size_t j = 0; j < json_array_size(mounts); j++)
                json_object_set(names, json_text_at(json_array_get(mounts, j), "name"),
                                json_true());
        }
    }
    return names;
}

/* The token's volume is left out. It is the cluster's own doing, and never the pod's fault. */
const char *pod_obstacle_in_volumes(struct pod_facts *facts)
{
    json_auto_t *mounted = list_mounted(facts->pod);
    size_t index = 0;
    const json_t *volume = NULL;
    json_array_foreach(json_at(facts->pod, "spec.volumes"), index, volume) {
        const char *name = json_text_at(volume, "name");
        const json_t *projected = json_at(volume, "projected.sources");
        if (!json_object_get(mounted, name) || text_after(name, "kube-api-access-"))
            continue;
        const char *obstacle = check_files(facts, volume);
        for (size_t i = 0; !obstacle && i < json_array_size(projected); i++)
            obstacle = check_files(facts, json_array_get(projected, i));
        if (obstacle)
            return arena_format(facts->arena, "MountVolume.SetUp failed for volume \"%s\" : %s",
                                name, obstacle);
    }
    return NULL;
}

static const char *check_variable(struct pod_facts *facts, const json_t *variable)
{
    for (const struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
        const json_t *one = json_at(variable, source->in_variable);
        const json_t *reference = one ? one : json_at(variable, source->in_environment);
        const char *key = json_text_at(one, "key");
        const json_t *object = NULL;
        if (!is_required(reference))
            continue;
        const char *obstacle = find(facts, source, reference, &object);
        if (obstacle || !one || json_object_get(json_at(object, "data"), key))
            return obstacle;
        return arena_format(facts->arena, "couldn't find key %s in %s %s/%s" SUPPLY_IT, key,
                            source->kind, json_text_at(facts->pod, "metadata.namespace"),
                            json_text_at(one, "name"));
    }
    return NULL;
}

const char *pod_obstacle_in_image(struct arena *arena, const json_t *container)
{
    const char *image = json_text_at(container, "image");
    struct image_reference reference;
    return image_reference_parse(arena, image, &reference)
               ? NULL
               : arena_format(arena, "couldn't parse image name \"%s\": invalid reference format",
                              image);
}

static const json_t *effective(const json_t *pod, const json_t *container, const char *field)
{
    const json_t *own = json_at(json_at(container, "securityContext"), field);
    return own ? own : json_at(json_at(pod, "spec.securityContext"), field);
}

const char *pod_obstacle_in_container(struct pod_facts *facts, const json_t *container)
{
    static const char *const lists[] = {"envFrom", "env"};
    const json_t *pod = facts->pod;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t index = 0;
        const json_t *variable = NULL;
        json_array_foreach(json_at(container, lists[i]), index, variable) {
            const char *obstacle = check_variable(facts, variable);
            if (obstacle)
                return obstacle;
        }
    }
    const json_t *user = effective(pod, container, "runAsUser");
    if (!json_is_true(effective(pod, container, "runAsNonRoot")) || !user ||
        json_integer_value(user) != 0)
        return NULL;
    return arena_format(
        facts->arena,
        "container's runAsUser breaks non-root policy (pod: \"%s_%s(%s)\", container: %s)",
        json_text_at(pod, "metadata.name"), json_text_at(pod, "metadata.namespace"),
        json_text_at(pod, "metadata.uid"), json_text_at(container, "name"));
}

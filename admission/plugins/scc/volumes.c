#include "admission/plugins/scc/volumes.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

/* A volume's key, and its type where that differs. The first that a volume has decides. */
static const char *const types[][2] = {
    {"hostPath"},
    {"emptyDir"},
    {"gcePersistentDisk"},
    {"awsElasticBlockStore"},
    {"gitRepo"},
    {"secret"},
    {"nfs"},
    {"iscsi"},
    {"glusterfs"},
    {"persistentVolumeClaim"},
    {"rbd"},
    {"flexVolume"},
    {"cinder"},
    {"cephfs", "cephFS"},
    {"flocker"},
    {"downwardAPI"},
    {"fc"},
    {"azureFile"},
    {"configMap"},
    {"vsphereVolume", "vsphere"},
    {"quobyte"},
    {"azureDisk"},
    {"photonPersistentDisk"},
    {"projected"},
    {"portworxVolume"},
    {"scaleIO"},
    {"storageos", "storageOS"},
    {"csi"},
    {"ephemeral"},
    {"image"},
};

static const char *type_at(size_t index)
{
    return types[index][1] ? types[index][1] : types[index][0];
}

struct texts scc_volume_types(struct arena *arena)
{
    struct texts all = {0};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        texts_add(arena, &all, type_at(i));
    return all;
}

const char *scc_volume_type(json_t *volume)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (json_object_get(volume, types[i][0]))
            return type_at(i);
    return NULL;
}

static bool is_authority(const json_t *config_map)
{
    static const char *const files[][2] = {{"kube-root-ca.crt", "ca.crt"},
                                           {"openshift-service-ca.crt", "service-ca.crt"}};
    const json_t *items = json_at(config_map, "items");
    const json_t *item = json_array_size(items) == 1 ? json_array_get(items, 0) : NULL;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (text_equal(json_text_at(config_map, "name"), files[i][0]))
            return text_equal(json_text_at(item, "key"), files[i][1]) &&
                   text_equal(json_text_at(item, "path"), files[i][1]);
    return false;
}

static bool is_only_namespace(const json_t *downward)
{
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach(json_at(downward, "items"), index, item)
        if (!text_equal(json_text_at(item, "path"), "namespace") ||
            !text_equal(json_text_at(item, "fieldRef.apiVersion"), "v1") ||
            !text_equal(json_text_at(item, "fieldRef.fieldPath"), "metadata.namespace"))
            return false;
    return true;
}

bool scc_volume_is_token(const json_t *volume)
{
    size_t index = 0;
    const json_t *source = NULL;
    json_array_foreach(json_at(volume, "projected.sources"), index, source) {
        const json_t *token = json_at(source, "serviceAccountToken");
        const json_t *config_map = json_at(source, "configMap");
        const json_t *downward = json_at(source, "downwardAPI");
        if ((!token && !config_map && !downward) ||
            (token && (!text_equal(json_text_at(token, "path"), "token") ||
                       *json_text_at(token, "audience"))) ||
            (config_map && !is_authority(config_map)) || !is_only_namespace(downward))
            return false;
    }
    return true;
}

/* Stands in for a storage driver: it makes a volume for each claim that the stock controller hands
 * to it, and deletes one that is released. The volumes hold nothing. */
#include "hooks/common/informer.h"
#include "hooks/common/installer.h"
#include "hooks/common/ownership.h"
#include "hooks/nodes/simulation.h"
#include "hooks/nodes/storage_class.yaml.h"
#include "lib/base/embedded.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#define PROVISIONER "simulated.davit.invalid"
#define PROVISIONED_BY "pv.kubernetes.io/provisioned-by"
#define VOLUMES "/api/v1/persistentvolumes"

static bool is_marked_ours(const json_t *object, const char *annotation)
{
    return text_equal(object_annotation(object, annotation), PROVISIONER) &&
           !json_at(object, "metadata.deletionTimestamp");
}

/* Like a real driver, it leaves a claim with a selector to the volumes that exist. */
static bool needs_volume(const json_t *claim)
{
    return is_marked_ours(claim, "volume.kubernetes.io/storage-provisioner") &&
           !json_at(claim, "spec.volumeName") && !json_at(claim, "spec.selector");
}

static bool is_spent(const json_t *volume)
{
    return is_marked_ours(volume, PROVISIONED_BY) &&
           text_equal(json_text_at(volume, "status.phase"), "Released") &&
           text_equal(json_text_at(volume, "spec.persistentVolumeReclaimPolicy"), "Delete");
}

static json_t *make_volume(const json_t *claim, const json_t *class)
{
    const json_t *spec = json_at(claim, "spec");
    const char *uid = json_text_at(claim, "metadata.uid");
    json_t *reference =
        json_pack("{s:s, s:s, s:O, s:O, s:s}", "apiVersion", "v1", "kind", "PersistentVolumeClaim",
                  "namespace", json_at(claim, "metadata.namespace"), "name",
                  json_at(claim, "metadata.name"), "uid", uid);
    return json_pack(
        "{s:{s:s+, s:{s:s}}, s:{s:o, s:{s:O}, s:O, s:O*, s:O, s:O, s:{s:s, s:s}}}", "metadata",
        "name", "pvc-", uid, "annotations", PROVISIONED_BY, PROVISIONER, "spec", "claimRef",
        reference, "capacity", "storage", json_at(spec, "resources.requests.storage"),
        "accessModes", json_at(spec, "accessModes"), "volumeMode", json_at(spec, "volumeMode"),
        "storageClassName", json_at(class, "metadata.name"), "persistentVolumeReclaimPolicy",
        json_at(class, "reclaimPolicy"), "csi", "driver", PROVISIONER, "volumeHandle", uid);
}

static bool provision(struct task *task)
{
    struct arena *arena = &task->arena;
    const json_t *claim = NULL;
    const json_t *class = NULL;
    if (!task_read(task, api_path_of_key(arena, "persistentvolumeclaims", task->key), &claim))
        return false;
    if (!needs_volume(claim))
        return true;
    const char *older = object_annotation(claim, "volume.beta.kubernetes.io/storage-class");
    const char *name = older ? older : json_text_at(claim, "spec.storageClassName");
    if (!task_read(task,
                   arena_format(arena, "/apis/storage.k8s.io/v1/storageclasses/%s",
                                api_escape(arena, name)),
                   &class))
        return false;
    json_auto_t *volume = class ? make_volume(claim, class) : NULL;
    return !volume || ensure_last_write(
                          task, arena_format(arena, "the volume of claim %s", task->key),
                          (struct api_request){.method = "POST", .path = VOLUMES, .body = volume});
}

static json_t *want_unless_spent(const json_t *stored, void *unused)
{
    (void)unused;
    return is_spent(stored) ? NULL : json_incref((json_t *)stored);
}

static bool reclaim(struct task *task)
{
    return ensure_object(task, &(struct ensure){.subject = task->key,
                                                .collection = VOLUMES,
                                                .name = task->key,
                                                .want = want_unless_spent});
}

static void on_claim(const char *key, json_t *claim, void *queue)
{
    if (needs_volume(claim))
        queue_add(queue, key, 0);
}

static void on_volume(const char *name, json_t *volume, void *queue)
{
    if (is_spent(volume))
        queue_add(queue, name, 0);
}

static bool reconcile(struct task *run)
{
    struct installer **classes = run->context;
    return installer_await(run, *classes);
}

static void start(struct hook *hook)
{
    static const struct installer_type class = {.want = ownership_create, .must_create = true};
    static const struct queue_type provisions = {.reconcile = provision, .parallel = 4};
    static const struct queue_type reclaims = {.reconcile = reclaim, .parallel = 4};
    static const struct collection claims = {.watch = {.path = "/api/v1/persistentvolumeclaims"}};
    static const struct collection volumes = {.watch = {.path = VOLUMES}};
    struct installer **classes = hook->state;
    *classes = installer_new(hook, &class);
    installer_add(*classes, hook_own_json(hook, embedded_parse(storage_class_yaml)));
    informer_start(
        hook, &claims,
        (struct subscriber){on_claim, .context = hook_background_queue(hook, &provisions, NULL)});
    informer_start(
        hook, &volumes,
        (struct subscriber){on_volume, .context = hook_background_queue(hook, &reclaims, NULL)});
}

const struct hook_type storage_hook = {
    .name = "davit-storage",
    .after = AFTER_SERVING,
    .is_wanted = simulation_is_wanted,
    .adds_kinds = true,
    .state_size = sizeof(struct installer *),
    .start = start,
    .reconcile = reconcile,
};

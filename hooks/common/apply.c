#include "hooks/common/apply.h"

#include "hooks/common/ensure.h"
#include "hooks/common/reply.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/discovery.h"
#include "lib/kube/object.h"

#include <stdlib.h>

enum {
    MAX_SERVED_REPEATS = 600, /* about half a minute */
    PATIENCE_MS = 1000,
    MAX_PATIENT_REPEATS = 500,
};

enum stage {
    STAGE_NAMESPACES,
    STAGE_CRDS,
    STAGE_REST,
    STAGE_COUNT,
};

/* The keys of both queues are the indexes of manifests. */
struct applier {
    const struct manifests *manifests;
    struct queue *objects;
    struct queue *crds; /* that are applied, and not known to be served */
    enum stage next_stage;
    int64_t patient_until_ms;
    struct discovery known; /* only its answers are used */
};

static enum stage stage_of(const struct manifest *manifest)
{
    if (text_equal(manifest->api_version, "v1") && text_equal(manifest->kind, "Namespace"))
        return STAGE_NAMESPACES;
    bool is_crd = text_after(manifest->api_version, "apiextensions.k8s.io/") &&
                  text_equal(manifest->kind, "CustomResourceDefinition");
    return is_crd ? STAGE_CRDS : STAGE_REST;
}

static const struct manifest *manifest_of(struct task *task)
{
    const struct applier *applier = task->context;
    const struct manifest *manifest = &applier->manifests->items[strtoul(task->key, NULL, 10)];
    task->subject = manifest->label;
    return manifest;
}

/* A test starts as soon as its cluster is ready. So there, an object that only lacked a later one,
 * or the controllers' first work, is tried again before that. */
static bool refuse(struct task *task, const char *problem)
{
    struct applier *applier = task->context;
    const struct hook_context *context = task->hook->context;
    if (hook_controllers_are_awaited(context))
        applier->patient_until_ms = clock_now_ms() + PATIENCE_MS;
    if (context->inputs.plan->profile != PROFILE_LASTING && !task->is_retry &&
        task->repeats < MAX_PATIENT_REPEATS &&
        (task->repeats == 0 || clock_now_ms() < applier->patient_until_ms))
        return task_repeat(task, problem);
    return ensure_refused(task, task->subject, problem);
}

/* An aggregated API whose server is not up may itself be waiting for the other manifests. */
static bool is_about_object(const struct api_reply *reply)
{
    enum reply_kind kind = reply_kind(reply);
    return kind == REPLY_REFUSED || kind == REPLY_ABSENT || kind == REPLY_TERMINATING ||
           kind == REPLY_UNAVAILABLE;
}

/* A step. `*resource` is NULL if the server does not serve the kind. */
static bool discover(struct task *task, const char *api_version, const char *kind,
                     const struct resource **resource)
{
    struct applier *applier = task->context;
    struct arena *arena = &task->arena;
    /* A retry asks again, as the kind may have another plural or scope by now. */
    *resource = task->is_retry ? NULL : discovery_find_kind(&applier->known, api_version, kind);
    if (*resource)
        return true;
    const struct api_reply *reply = task_get(task, discovery_version_path(arena, api_version));
    if (!reply)
        return false;
    if (reply->failure)
        return is_about_object(reply) || task_fail(task, "%s", reply->failure);
    struct discovery answer = {.arena = arena};
    discovery_add_version(&answer, api_version, reply->object);
    *resource = discovery_find_kind(&answer, api_version, kind);
    if (*resource && !task->is_retry)
        discovery_add_version(&applier->known, arena_copy(applier->known.arena, api_version),
                              reply->object);
    return true;
}

static const char *describe_unserved(struct task *task, const char *api_version, const char *kind,
                                     const char *advice)
{
    return arena_format(&task->arena, "the server does not serve kind %.100s in %.300s; %s", kind,
                        api_version, advice);
}

static bool await_served(struct task *task)
{
    struct arena *arena = &task->arena;
    const char *name = manifest_of(task)->name;
    const json_t *crd = NULL;
    if (!task_read(task, arena_format(arena, API_CRDS "/%s", api_escape(arena, name)), &crd))
        return false;
    const json_t *names = object_condition(crd, "NamesAccepted");
    bool is_established = object_condition_holds(crd, "Established");
    if (!is_established && text_equal(json_text_at(names, "status"), "False"))
        return refuse(task, json_text_at(names, "message"));

    const char *kind = json_text_at(crd, "spec.names.kind");
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach(json_at(crd, "spec.versions"), index, version) {
        const char *api_version = arena_format(arena, "%s/%s", json_text_at(crd, "spec.group"),
                                               json_text_at(version, "name"));
        const struct resource *resource = NULL;
        if (!json_is_true(json_at(version, "served")))
            continue;
        if (is_established && !discover(task, api_version, kind, &resource))
            return false;
        if (resource)
            continue;
        const char *problem =
            describe_unserved(task, api_version, kind, "see the conditions in the CRD's status");
        bool is_awaited = task->repeats < MAX_SERVED_REPEATS && !task->is_retry;
        return is_awaited ? task_repeat(task, problem) : refuse(task, problem);
    }
    hook_notice(task->hook, task->subject, NULL);
    return true;
}

static const struct api_reply *send_object(struct task *task, const struct manifest *manifest,
                                           const struct resource *resource)
{
    struct arena *arena = &task->arena;
    const char *namespace = manifest->namespace ? manifest->namespace : "default";
    const char *path = arena_format(arena, "%s?fieldManager=davit&force=true",
                                    resource_path(arena, resource, namespace, manifest->name));
    json_auto_t *object = task_recall(task, path) ? NULL : manifest_to_json(manifest);
    if (!resource->is_namespaced)
        json_object_del(json_at(object, "metadata"), "namespace");
    return task_request(
        task, path,
        (struct api_request){
            .method = "PATCH", .path = path, .content_type = API_APPLY_PATCH, .body = object});
}

static bool apply(struct task *task)
{
    struct applier *applier = task->context;
    const struct manifest *manifest = manifest_of(task);
    const struct resource *resource = NULL;
    if (!discover(task, manifest->api_version, manifest->kind, &resource))
        return false;
    if (!resource)
        return refuse(task, describe_unserved(
                                task, manifest->api_version, manifest->kind,
                                "check the spelling, and that its CRD or its API server is there"));
    const struct api_reply *reply = send_object(task, manifest, resource);
    if (!reply)
        return false;
    if (text_equal(manifest->kind, "Secret") && reply_may_quote(reply))
        return refuse(task, "the server finds it invalid; `kubectl apply --server-side` shows why");
    if (reply->failure)
        return is_about_object(reply) ? refuse(task, reply->failure)
                                      : task_fail(task, "%s", reply->failure);
    hook_notice(task->hook, manifest->label, NULL);
    applier->patient_until_ms = clock_now_ms() + PATIENCE_MS;
    if (stage_of(manifest) == STAGE_CRDS)
        queue_add(applier->crds, task->key, 0);
    return true;
}

bool applier_await(struct task *run, struct applier *applier)
{
    while (hook_await_queue(run, applier->objects) && hook_await_queue(run, applier->crds)) {
        if (applier->next_stage == STAGE_COUNT)
            return true;
        for (size_t i = 0; i < applier->manifests->count; i++) {
            AUTO_FREE char *key = memory_format("%zu", i);
            if (stage_of(&applier->manifests->items[i]) == applier->next_stage)
                queue_add(applier->objects, key, 0);
        }
        applier->next_stage++;
    }
    return false;
}

struct applier *applier_new(struct hook *hook, const struct manifests *manifests)
{
    static const struct queue_type objects = {.reconcile = apply};
    static const struct queue_type crds = {.reconcile = await_served};
    struct applier *applier = arena_alloc(&hook->arena, sizeof *applier);
    *applier = (struct applier){.manifests = manifests,
                                .known.arena = &hook->arena,
                                .objects = hook_queue(hook, &objects, applier),
                                .crds = hook_queue(hook, &crds, applier)};
    return applier;
}

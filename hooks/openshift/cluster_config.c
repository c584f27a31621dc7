/* Gives a test cluster the objects of config.openshift.io that describe it. Each is written once,
 * so a test or a manifest may change it. */
#include "hooks/common/crd.h"
#include "hooks/common/ensure.h"
#include "hooks/common/reply.h"
#include "hooks/openshift/config_crds.yaml.h"
#include "hooks/openshift/description.h"
#include "lib/base/json.h"
#include "lib/kube/object.h"

struct state {
    json_t *objects; /* by kind */
    struct queue *queue;
};

/* The server holds up a create for 2 s while the CRD is new, but not an apply. This one has no
 * force, so it loses to the user's manifests whichever comes first. */
static const struct api_reply *apply(struct task *task, const char *path, const json_t *object)
{
    path = arena_format(&task->arena, "%s?fieldManager=davit-description", path);
    return task_request(
        task, path,
        (struct api_request){
            .method = "PATCH", .path = path, .content_type = API_APPLY_PATCH, .body = object});
}

static bool describe(struct task *task)
{
    const struct state *state = task->context;
    const json_t *object = json_object_get(state->objects, task->key);
    const char *path = arena_format(&task->arena, "%s/%s", object_collection(&task->arena, object),
                                    json_text_at(object, "metadata.name"));
    const json_t *stored = NULL;
    const struct api_reply *reply = NULL;
    task->subject = task->key;
    if (!task_read(task, path, &stored))
        return false;
    if (!stored) {
        reply = apply(task, path, object);
        if (reply && reply_is_race(reply))
            return task_repeat(task, reply->failure);
        if (!reply || reply->failure)
            return reply && ensure_settle(task, reply);
        stored = reply->object;
    }
    if (!json_at(object, "status") || json_at(stored, "status"))
        return true;
    reply = apply(task, arena_format(&task->arena, "%s/status", path), object);
    return reply && ensure_settle(task, reply);
}

static bool reconcile(struct task *run)
{
    struct state *state = run->context;
    static const struct queue_type writes = {.reconcile = describe, .parallel = 8};
    if (!crd_await_offers(run))
        return false;
    if (!state->queue) {
        struct description description =
            description_read(&run->arena, run->hook->context->inputs.plan);
        state->objects = hook_own_json(run->hook, description_to_objects(&description));
        state->queue = hook_queue(run->hook, &writes, state);
        const char *kind = NULL;
        const json_t *object = NULL;
        json_object_foreach(state->objects, kind, object)
            queue_add(state->queue, kind, 0);
    }
    return hook_await_queue(run, state->queue);
}

const struct hook_type cluster_config_hook = {
    .name = "config.openshift.io-cluster",
    .after = AFTER_SERVING,
    .is_wanted = plan_simulates_openshift,
    .crds = config_crds_yaml,
    .state_size = sizeof(struct state),
    .reconcile = reconcile,
};

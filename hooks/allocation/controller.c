/* Gives each namespace its ranges of ids and its SELinux level. A run advances the record, and then
 * patches the namespaces that have a claim in it. */
#include "admission/plugins/scc/settings.h"
#include "admission/plugins/table.h"
#include "hooks/allocation/record.h"
#include "hooks/common/hook.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define OPENSHIFT_RECORD "/apis/security.internal.openshift.io/v1/rangeallocations/scc-uid"
#define CONFIG_MAPS "/api/v1/namespaces/kube-system/configmaps"
#define RECORD_NAME "davit-scc-allocation"
#define FORMAT_VERSION "1"

enum {
    PARALLEL_PATCHES = 8,
    RETRY_MS = 5000,
};

struct patch_call {
    struct allocator *allocator;
    struct api_call call;
    char *name; /* of the namespace; NULL while it is idle */
};

struct allocator {
    struct hook *hook;
    struct allocation_view view;
    char *lap; /* that was current before the watch began; NULL if there is no watch */
    struct watch *watch;
    bool has_synced;
    char *watch_failure;
    size_t starved;

    json_t *claims; /* that this run has yet to patch */
    struct patch_call patches[PARALLEL_PATCHES];
    char *failure; /* of one of those */
};

static void note_namespace(struct allocator *allocator, const char *name, const json_t *object)
{
    struct map *namespaces = &allocator->view.namespaces;
    const struct namespace_state *known = map_get(namespaces, name);
    /* The reply to our patch may have overtaken the watch. */
    if (known && object && object_version(object) <= known->version)
        return;
    struct namespace_state *state =
        object ? namespace_state_new(allocator->view.pool, object) : NULL;
    namespace_state_free(map_remove(namespaces, name));
    if (state)
        map_add(namespaces, name, state);
    if ((state && state->annotations) || allocator->starved > 0)
        hook_wake(allocator->hook, 0);
    if (state && state->annotations)
        return;
    AUTO_FREE char *subject = memory_format("Namespace %s", name);
    hook_notice(allocator->hook, subject, NULL);
}

static void on_change(const char *name, json_t *object, void *context)
{
    struct allocator *allocator = context;
    allocator->view.version = MAX(allocator->view.version, object_version(object));
    note_namespace(allocator, name, object);
}

static void on_health(const char *failure, void *context)
{
    struct allocator *allocator = context;
    if (!allocator->has_synced || !allocator->watch_failure != !failure)
        hook_wake(allocator->hook, 0);
    allocator->has_synced = allocator->has_synced || !failure;
    memory_set_text(&allocator->watch_failure, failure);
}

static void stop_watching(struct allocator *allocator)
{
    watch_stop(STEAL(allocator->watch));
    map_clear(&allocator->view.namespaces, namespace_state_free);
    memory_set_text(&allocator->lap, NULL);
    memory_set_text(&allocator->watch_failure, NULL);
    allocator->has_synced = false;
    allocator->view.version = 0;
}

/* A watch of its own, and not the shared cache, because it must be able to list afresh. */
static void start_watching(struct allocator *allocator, const char *lap)
{
    const struct hook_context *context = allocator->hook->context;
    stop_watching(allocator);
    allocator->lap = memory_copy_text(lap);
    allocator->watch = watch_start(context->loop, context->api,
                                   &(struct watch_spec){.path = "/api/v1/namespaces",
                                                        .metadata_only = true,
                                                        .on_change = on_change,
                                                        .on_health = on_health,
                                                        .context = allocator});
}

static void send_patches(struct allocator *allocator);

static void on_patched(const struct api_reply *reply, void *context)
{
    struct patch_call *patch = context;
    struct allocator *allocator = patch->allocator;
    AUTO_FREE char *name = STEAL(patch->name);
    AUTO_FREE char *subject = memory_format("Namespace %s", name);
    struct namespace_state *state = map_get(&allocator->view.namespaces, name);
    if (!state || reply->status == 404 || reply->status == 409) {
        /* The watch will tell. */
    } else if (!reply->failure) {
        note_namespace(allocator, name, reply->object);
    } else if (hook_is_bad_object(reply)) {
        hook_notice(allocator->hook, subject, reply->failure);
        state->retry_ms = clock_now_ms() + RETRY_MS;
        hook_wake(allocator->hook, RETRY_MS);
    } else {
        memory_set_text(&allocator->failure, reply->failure);
        json_object_clear(allocator->claims);
    }
    send_patches(allocator);
}

static void send_patch(struct patch_call *patch, const char *uid, const json_t *claim)
{
    struct hook *hook = patch->allocator->hook;
    const struct namespace_state *target =
        allocation_find_target(&patch->allocator->view, uid, claim);
    if (!target)
        return;
    if (target->retry_ms > clock_now_ms()) {
        hook_wake(hook, target->retry_ms - clock_now_ms());
        return;
    }
    AUTO_FREE char *path = memory_format("/api/v1/namespaces/%s?fieldManager=davit", target->name);
    json_auto_t *body = allocation_make_patch(target, claim);
    patch->name = memory_copy_text(target->name);
    api_send(&hook->context->api,
             &(struct api_request){.method = "PATCH",
                                   .path = path,
                                   .content_type = "application/merge-patch+json",
                                   .body = body,
                                   .on_reply = on_patched,
                                   .context = patch},
             &patch->call);
}

static void send_patches(struct allocator *allocator)
{
    bool is_busy = false;
    for (size_t i = 0; i < PARALLEL_PATCHES; i++) {
        struct patch_call *patch = &allocator->patches[i];
        for (void *next; !patch->name && (next = json_object_iter(allocator->claims));) {
            AUTO_FREE char *uid = memory_copy_text(json_object_iter_key(next));
            send_patch(patch, uid, json_object_iter_value(next));
            json_object_del(allocator->claims, uid);
        }
        is_busy = is_busy || patch->name;
    }
    if (is_busy)
        return;
    AUTO_FREE char *failure = STEAL(allocator->failure);
    if (failure)
        hook_fail(allocator->hook, "annotate a namespace: %s", failure);
    else
        hook_succeed(allocator->hook);
}

static void on_stored(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct allocator *allocator = hook->state;
    if (reply->failure && reply->status != 409) {
        hook_fail(hook, "write ConfigMap kube-system/" RECORD_NAME ": %s", reply->failure);
        return;
    }
    hook_wake(hook, 0); /* there may be more to claim */
    if (reply->failure)
        hook_repeat(hook);
    else if (json_object_size(allocator->claims) == 0)
        hook_pause(hook);
    else
        send_patches(allocator);
}

static void store(struct allocator *allocator, const json_t *stored, const json_t *record)
{
    AUTO_FREE char *text = json_dumps(record, JSON_COMPACT);
    json_auto_t *object =
        json_pack("{s:{s:s, s:O*}, s:{s:s, s:s}}", "metadata", "name", RECORD_NAME,
                  "resourceVersion", json_at(stored, "metadata.resourceVersion"), "data", "version",
                  FORMAT_VERSION, "record", text);
    hook_store(allocator->hook, CONFIG_MAPS, object, on_stored);
}

static void advance(struct allocator *allocator, const json_t *stored, const json_t *record)
{
    json_auto_t *next = allocation_advance(record, &allocator->view, &allocator->starved);
    AUTO_FREE char *problem =
        memory_format("every block is taken, so %zu namespaces get no ranges and can run no pod; "
                      "delete some, or widen projectConfig.securityAllocator",
                      allocator->starved);
    hook_notice(allocator->hook, "the pool of ids", allocator->starved > 0 ? problem : NULL);
    json_object_update(allocator->claims, json_at(next, "claims"));
    if (allocation_is_worth_storing(record, next))
        store(allocator, stored, next);
    else
        send_patches(allocator);
}

static void take_record(struct allocator *allocator, const json_t *stored)
{
    struct hook *hook = allocator->hook;
    json_auto_t *record = json_loads(json_text_at(stored, "data.record"), 0, NULL);
    /* A record that was deleted and made again is a new lap too. */
    AUTO_FREE char *lap = memory_format("%s %" PRId64, json_text_at(stored, "metadata.uid"),
                                        (int64_t)json_integer_value(json_at(record, "lap")));
    if (!text_equal(json_text_at(stored, "data.version"), FORMAT_VERSION) ||
        !json_is_object(record)) {
        hook_fail(hook, "ConfigMap kube-system/" RECORD_NAME " is damaged, or from a newer davit; "
                        "if no newer one runs, delete it");
        return;
    }
    if (!text_equal(lap, allocator->lap))
        start_watching(allocator, lap);
    if (allocator->watch_failure)
        hook_fail(hook, "%s", allocator->watch_failure);
    else if (!allocator->has_synced)
        hook_pause(hook);
    else
        advance(allocator, stored, record);
}

static void on_record(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    json_auto_t *first = json_pack("{s:i, s:i, s:{}}", "lap", 0, "next", 0, "claims");
    if (reply->status == 404)
        store(hook->state, NULL, first);
    else if (reply->failure)
        hook_fail(hook, "read ConfigMap kube-system/" RECORD_NAME ": %s", reply->failure);
    else
        take_record(hook->state, reply->object);
}

static void on_openshift_record(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    if (reply->failure && reply->status != 404) {
        hook_fail(hook, "look for OpenShift's own allocator: %s", reply->failure);
        return;
    }
    hook_notice(hook, "RangeAllocation scc-uid",
                reply->failure ? NULL
                               : "OpenShift's own allocator is in charge, so davit allocates "
                                 "nothing; if that one has stopped for good, delete this");
    if (reply->failure) {
        hook_send(hook,
                  (struct api_request){.path = CONFIG_MAPS "/" RECORD_NAME, .on_reply = on_record});
        return;
    }
    stop_watching(hook->state);
    hook_wake(hook, RETRY_MS);
    hook_succeed(hook);
}

static void run(struct hook *hook)
{
    json_object_clear(((struct allocator *)hook->state)->claims);
    hook_send(hook,
              (struct api_request){.path = OPENSHIFT_RECORD, .on_reply = on_openshift_record});
}

static void start(struct hook *hook)
{
    struct allocator *allocator = hook->state;
    allocator->hook = hook;
    allocator->view.pool = &hook->context->inputs.plan->guards->sccs->pool;
    allocator->claims = json_object();
    for (size_t i = 0; i < PARALLEL_PATCHES; i++)
        allocator->patches[i].allocator = allocator;
}

static void stop(struct hook *hook)
{
    struct allocator *allocator = hook->state;
    for (size_t i = 0; i < PARALLEL_PATCHES; i++) {
        api_cancel(&allocator->patches[i].call);
        free(allocator->patches[i].name);
    }
    stop_watching(allocator);
    json_decref(allocator->claims);
    free(allocator->failure);
}

static bool is_wanted(const struct plan *plan)
{
    return plan->guards->sccs != NULL;
}

const struct hook_type allocation_hook = {
    .name = "security.openshift.io-allocation",
    .is_wanted = is_wanted,
    .state_size = sizeof(struct allocator),
    .start = start,
    .stop = stop,
    .run = run,
};

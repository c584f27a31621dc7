/* Gives each namespace its ranges of ids and its SELinux level. A run advances the record, and then
 * patches the namespaces that have a claim in it. */
#include "admission/plugins/scc/settings.h"
#include "admission/plugins/table.h"
#include "hooks/allocation/record.h"
#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "hooks/common/reply.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <sys/param.h>

#define OPENSHIFT_RECORD "/apis/security.internal.openshift.io/v1/rangeallocations/scc-uid"
#define CONFIG_MAPS "/api/v1/namespaces/kube-system/configmaps"
#define RECORD_NAME "davit-scc-allocation"
#define FORMAT_VERSION "1"

enum {
    OPENSHIFT_POLL_MS = 5000
};

/* Not `all_namespaces`, because allocation must be able to list afresh. */
static const struct collection namespaces = {.watch = {.path = "/api/v1/namespaces",
                                                       .metadata_only = true,
                                                       .page_size = NAMESPACE_PAGE_SIZE}};

struct allocator {
    struct hook *hook;
    struct allocation_view view;
    struct informer *informer;
    char *lap; /* that was current before the informer started */
    size_t starved;
    json_t *next;          /* the record as this run has advanced it */
    json_t *claims;        /* of the record as it was last stored */
    struct queue *patches; /* by the UID of the claim */
};

static void note_namespace(struct allocator *allocator, const char *name, const json_t *object)
{
    struct map *states = &allocator->view.namespaces;
    const struct namespace_state *known = map_get(states, name);
    /* The reply to our patch may have overtaken the watch. */
    if (known && object && object_version(object) <= known->version)
        return;
    struct namespace_state *state =
        object ? namespace_state_new(allocator->view.pool, object) : NULL;
    namespace_state_free(map_remove(states, name));
    if (state)
        map_add(states, name, state);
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

static void forget_namespaces(struct allocator *allocator)
{
    hook_release(allocator->hook, STEAL(allocator->informer));
    map_clear(&allocator->view.namespaces, namespace_state_free);
    memory_set_text(&allocator->lap, NULL);
    allocator->view.version = 0;
}

static bool patch_namespace(struct task *task)
{
    struct allocator *allocator = task->context;
    const json_t *claim = json_object_get(allocator->claims, task->key);
    const struct namespace_state *target =
        allocation_find_target(&allocator->view, task->key, claim);
    if (!target)
        return true;
    const char *name = arena_copy(&task->arena, target->name);
    json_auto_t *body = allocation_make_patch(target, claim);
    struct api_request request = {
        .method = "PATCH",
        .path = arena_format(&task->arena, "/api/v1/namespaces/%s?fieldManager=davit", name),
        .content_type = API_MERGE_PATCH,
        .body = body};
    const struct api_reply *reply =
        ensure_write(task, arena_format(&task->arena, "Namespace %s", name), request);
    if (reply && !reply->failure)
        note_namespace(allocator, name, reply->object);
    return reply != NULL;
}

static json_t *read_record(const json_t *stored)
{
    return json_loads(json_text_at(stored, "data.record"), 0, NULL);
}

/* People copy ids from the first blocks into manifests, and those must not pass on a test cluster.
 */
static json_t *make_first_record(const struct allocator *allocator)
{
    const struct id_pool *pool = allocator->view.pool;
    bool skips = allocator->hook->context->inputs.plan->guards->judges_default &&
                 pool->ids.min == id_pool_default.ids.min;
    json_int_t next = skips ? id_pool_first_id(pool, id_pool_count(pool) / 3) : 0;
    return json_pack("{s:i, s:I, s:{}}", "lap", 0, "next", next, "claims");
}

static json_t *want_record(const json_t *stored, void *context)
{
    struct allocator *allocator = context;
    json_auto_t *record = read_record(stored);
    json_decref(allocator->next);
    allocator->next = stored ? allocation_advance(record, &allocator->view, &allocator->starved)
                             : make_first_record(allocator);
    if (stored && !allocation_is_worth_storing(record, allocator->next))
        return json_incref((json_t *)stored);
    AUTO_FREE char *text = json_dumps(allocator->next, JSON_COMPACT);
    return json_pack("{s:{s:s, s:s}}", "data", "version", FORMAT_VERSION, "record", text);
}

/* A step, which is done once the namespaces have been listed within the record's lap. */
static bool await_view(struct task *run, const json_t *stored)
{
    struct allocator *allocator = run->context;
    json_auto_t *record = read_record(stored);
    if (!text_equal(json_text_at(stored, "data.version"), FORMAT_VERSION) ||
        !json_is_object(record))
        return task_fail(run,
                         "it is damaged, or from a newer davit; if no newer one runs, delete it");
    /* A record that was deleted and made again is a new lap too. */
    AUTO_FREE char *lap = memory_format("%s %" PRId64, json_text_at(stored, "metadata.uid"),
                                        (int64_t)json_integer_value(json_at(record, "lap")));
    if (!text_equal(lap, allocator->lap)) {
        forget_namespaces(allocator);
        allocator->lap = STEAL(lap);
        allocator->informer =
            informer_start(run->hook, &namespaces,
                           (struct subscriber){.on_change = on_change, .context = allocator});
    }
    return informer_await(run, allocator->informer);
}

static void take_claims(struct allocator *allocator)
{
    AUTO_FREE char *problem =
        memory_format("every block is taken, so %zu namespaces get no ranges and can run no pod; "
                      "delete some, or widen projectConfig.securityAllocator",
                      allocator->starved);
    hook_notice(allocator->hook, "the pool of ids", allocator->starved > 0 ? problem : NULL);
    json_decref(allocator->claims);
    allocator->claims = json_incref(json_at(allocator->next, "claims"));
    const char *uid = NULL;
    json_t *claim = NULL;
    json_object_foreach(allocator->claims, uid, claim)
        if (allocation_find_target(&allocator->view, uid, claim))
            queue_add(allocator->patches, uid, 0);
}

static bool allocate(struct task *run)
{
    struct allocator *allocator = run->context;
    struct ensure record = {.subject = "ConfigMap kube-system/" RECORD_NAME,
                            .collection = CONFIG_MAPS,
                            .name = RECORD_NAME,
                            .want = want_record,
                            .context = allocator};
    const json_t *stored = NULL;
    if (!ensure_read(run, &record, &stored) || (stored && !await_view(run, stored)) ||
        !ensure_object(run, &record))
        return false;
    if (record.result != stored)
        task_again(run, 0); /* there may be more to claim */
    /* A new record, or one in a new lap, has yet to serve the namespaces that wait. */
    if (record.result != stored && json_object_size(json_at(allocator->next, "claims")) == 0)
        return task_pause(run);
    if (task_once(run, "claims"))
        take_claims(allocator);
    return hook_await_queue(run, allocator->patches);
}

static bool reconcile(struct task *run)
{
    struct allocator *allocator = run->context;
    const json_t *theirs = NULL;
    run->subject = "look for OpenShift's own allocator";
    if (!task_read(run, OPENSHIFT_RECORD, &theirs))
        return false;
    hook_notice(run->hook, "RangeAllocation scc-uid",
                theirs ? "OpenShift's own allocator is in charge, so davit allocates nothing; if "
                         "that one has stopped for good, delete this"
                       : NULL);
    allocator->view.expects_openshift = !reply_lacks_kind(task_get(run, OPENSHIFT_RECORD));
    if (!theirs)
        return allocate(run);
    forget_namespaces(allocator);
    task_again(run, OPENSHIFT_POLL_MS);
    return true;
}

static void release(void *context)
{
    struct allocator *allocator = context;
    forget_namespaces(allocator);
    json_decref(allocator->next);
    json_decref(allocator->claims);
}

static void start(struct hook *hook)
{
    static const struct queue_type patches = {.reconcile = patch_namespace, .parallel = 8};
    struct allocator *allocator = hook_own(hook, hook->state, release);
    allocator->hook = hook;
    allocator->view.pool = &hook->context->inputs.plan->guards->sccs->pool;
    allocator->patches = hook_queue(hook, &patches, allocator);
}

static bool is_wanted(const struct plan *plan)
{
    return plan->guards->sccs != NULL;
}

const struct hook_type allocation_hook = {
    .name = "security.openshift.io-allocation",
    .after = AFTER_READY,
    .is_wanted = is_wanted,
    .state_size = sizeof(struct allocator),
    .start = start,
    .reconcile = reconcile,
};

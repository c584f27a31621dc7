/* Creates and repairs the APIServices of --apiservices, but for those that a policy hands to an
 * operator.
 *
 * Its watches only wake it. Each run reads afresh, the record first, and every write is against the
 * version that was read. So a replica never undoes a newer decision with an older view, and never
 * overwrites an APIService that the operator has claimed meanwhile. */
#include "hooks/apiservices/handover.h"
#include "hooks/common/hook.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#define NAMESPACE "kube-system"
#define CONFIG_MAPS "/api/v1/namespaces/" NAMESPACE "/configmaps"
#define RECORD_NAME "davit-apiservices"

enum {
    UNREADABLE_RETRY_MS = 2000,
    REFUSED_RETRY_MS = 30000,
    REPAIR_WINDOW_MS = 10000,
    MAX_REPAIRS = 50, /* of one APIService in that time */
};

struct controller {
    const struct handover_policy *policy;
    json_t *wanted;  /* by name */
    json_t *repairs; /* how many of each there have been lately */
    int64_t window_ends_ms;
    bool record_was_refused;

    /* Of one run. */
    struct arena arena;
    json_t *config_map;
    struct handover_record record;
    bool has_record; /* false if the ConfigMap is not ours to write */
    json_t *operator_resource;
    bool knows_operator;
    json_t *stored; /* by name */
    struct texts names;
    struct texts theirs;
    size_t next;
};

/* A run is these steps, from the last in the file to the first. Each ends by taking the next. */

/* True if it has ended the run because of the reply. */
static bool ends_run(struct hook *hook, const struct api_reply *reply, const char *subject)
{
    if (reply->status == 409)
        hook_repeat(hook);
    else if (reply->failure || !reply->object)
        hook_fail(hook, "%s: %s", subject,
                  reply->failure ? reply->failure : "the answer is not JSON");
    return reply->failure || !reply->object;
}

static const char *label_of(struct controller *controller, const char *name)
{
    return arena_format(&controller->arena, "APIService %s", name);
}

static void on_repaired(const struct api_reply *reply, void *context);

/* Counts a repair, unless there have been so many that someone must be undoing them. */
static bool may_repair(struct hook *hook, const char *name)
{
    struct controller *controller = hook->state;
    if (clock_now_ms() >= controller->window_ends_ms) {
        json_object_clear(controller->repairs);
        controller->window_ends_ms = clock_now_ms() + REPAIR_WINDOW_MS;
    }
    json_int_t count = json_integer_value(json_object_get(controller->repairs, name)) + 1;
    json_object_set_new(controller->repairs, name, json_integer(count));
    if (count <= MAX_REPAIRS)
        return true;
    hook_notice(hook, label_of(controller, name),
                "something keeps changing it back; do all replicas have the same list?");
    hook_wake(hook, controller->window_ends_ms - clock_now_ms());
    return false;
}

static void repair_next(struct hook *hook)
{
    struct controller *controller = hook->state;
    for (; controller->next < controller->names.count; controller->next++) {
        const char *name = controller->names.items[controller->next];
        json_auto_t *repaired = handover_repair(json_object_get(controller->wanted, name),
                                                json_object_get(controller->stored, name));
        if (!repaired || texts_has(&controller->theirs, name)) {
            hook_notice(hook, label_of(controller, name), NULL);
        } else if (may_repair(hook, name)) {
            hook_store(hook, API_APISERVICES, repaired, on_repaired);
            return;
        }
    }
    hook_succeed(hook);
}

static void on_repaired(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct controller *controller = hook->state;
    const char *name = controller->names.items[controller->next++];
    const char *label = label_of(controller, name);
    if (hook_is_bad_object(reply))
        hook_wake(hook, REFUSED_RETRY_MS);
    else if (ends_run(hook, reply, label))
        return;
    else
        log_info("%s %s", reply->status == 201 ? "created" : "repaired", label);
    hook_notice(hook, label, reply->failure);
    repair_next(hook);
}

/* After a write of the record, the run starts over and finds it as it now is. If the write was
 * refused, the next run does without it, so that repairs go on. */
static void on_recorded(const struct api_reply *reply, void *context)
{
    static const char subject[] = "writing ConfigMap " NAMESPACE "/" RECORD_NAME;
    struct hook *hook = context;
    struct controller *controller = hook->state;
    controller->record_was_refused = hook_is_bad_object(reply);
    hook_notice(hook, subject, controller->record_was_refused ? reply->failure : NULL);
    if (controller->record_was_refused || !ends_run(hook, reply, subject))
        hook_repeat(hook);
}

static void store_record(struct hook *hook)
{
    struct controller *controller = hook->state;
    if (!controller->config_map)
        controller->config_map = json_pack("{s:{s:s}}", "metadata", "name", RECORD_NAME);
    handover_write_record(&controller->record, controller->config_map);
    hook_store(hook, CONFIG_MAPS, controller->config_map, on_recorded);
}

static void decide(struct hook *hook)
{
    struct controller *controller = hook->state;
    struct arena *arena = &controller->arena;
    FOR_EACH(name, &controller->names) {
        bool is_theirs =
            controller->knows_operator
                ? !controller->policy->is_ours(*name, controller->operator_resource,
                                               json_object_get(controller->stored, *name))
                : texts_has(&controller->record.handed_over, *name);
        if (is_theirs)
            texts_add(arena, &controller->theirs, *name);
    }
    if (controller->has_record &&
        handover_update_record(arena, &controller->record, &controller->names, &controller->theirs))
        store_record(hook);
    else
        repair_next(hook);
}

static void on_listed(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct controller *controller = hook->state;
    if (ends_run(hook, reply, "list APIServices"))
        return;
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(json_at(reply->object, "items"), index, item)
        json_object_set(controller->stored, json_text_at(item, "metadata.name"), item);
    decide(hook);
}

/* `failure` is why the operator's resource cannot be read for now, or NULL. */
static void list_apiservices(struct hook *hook, const char *failure)
{
    struct controller *controller = hook->state;
    const struct handover_policy *policy = controller->policy;
    struct arena *arena = &controller->arena;
    controller->knows_operator = !failure;
    hook_notice(hook, arena_format(arena, "%s/%s", policy->crd, policy->name),
                failure ? arena_format(arena, "%s; the last handover decision stands", failure)
                        : NULL);
    if (failure)
        hook_wake(hook, UNREADABLE_RETRY_MS);
    hook_send(hook, (struct api_request){.path = API_APISERVICES, .on_reply = on_listed});
}

static void on_crd(const struct api_reply *reply, void *hook)
{
    if (reply->failure)
        list_apiservices(hook, reply->status == 404 ? NULL : reply->failure);
    else
        list_apiservices(hook, object_condition_holds(reply->object, "Established")
                                   ? "its CRD is not served yet"
                                   : NULL);
}

static void on_operator_resource(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct controller *controller = hook->state;
    /* A 404 that names no object is about the path. Another replica's server may know it already.
     */
    if (reply->status == 404 && *json_text_at(reply->object, "details.name") == '\0') {
        const char *path =
            arena_format(&controller->arena, API_CRDS "/%s", controller->policy->crd);
        hook_send(hook, (struct api_request){.path = path, .on_reply = on_crd});
        return;
    }
    controller->operator_resource = reply->failure ? NULL : json_incref(reply->object);
    list_apiservices(hook, reply->status == 404 ? NULL : reply->failure);
}

static void on_announced(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct controller *controller = hook->state;
    bool is_refused = hook_is_bad_object(reply);
    hook_notice(hook, "Event", is_refused ? reply->failure : NULL);
    if (reply->status != 409 && !is_refused && ends_run(hook, reply, "record an Event"))
        return;
    if (reply->status != 409)
        log_info("APIServices: %s", controller->record.unannounced);
    controller->record.unannounced = NULL;
    store_record(hook);
}

/* The Event's name comes from the record, so whichever replica or restart gets here makes the same
 * one, and all but the first are told that it exists. */
static void announce(struct hook *hook)
{
    struct controller *controller = hook->state;
    const char *uid = json_text_at(controller->config_map, "metadata.uid");
    json_auto_t *event = object_new_event(
        arena_format(&controller->arena, RECORD_NAME ".%.8s.%" JSON_INTEGER_FORMAT, uid,
                     controller->record.changes),
        json_pack("{s:s, s:s, s:s, s:s, s:s}", "apiVersion", "v1", "kind", "ConfigMap", "namespace",
                  NAMESPACE, "name", RECORD_NAME, "uid", uid),
        "Normal", "ManagedAPIServicesChanged", controller->record.unannounced);
    hook_store(hook, "/api/v1/namespaces/" NAMESPACE "/events", event, on_announced);
}

static void on_record(const struct api_reply *reply, void *context)
{
    static const char subject[] = "ConfigMap " NAMESPACE "/" RECORD_NAME;
    struct hook *hook = context;
    struct controller *controller = hook->state;
    if (reply->status != 404 && ends_run(hook, reply, subject))
        return;
    struct error err;
    controller->config_map = reply->failure ? NULL : json_incref(reply->object);
    controller->has_record =
        handover_read_record(&controller->arena, controller->config_map, &controller->record, &err);
    hook_notice(hook, subject, controller->has_record ? NULL : err.text);
    if (controller->record_was_refused) {
        controller->record_was_refused = controller->has_record = false;
        hook_wake(hook, UNREADABLE_RETRY_MS);
    } else if (controller->record.unannounced) {
        announce(hook);
        return;
    }
    const struct handover_policy *policy = controller->policy;
    const char *path = arena_format(&controller->arena, "%s/%s", policy->collection, policy->name);
    hook_send(hook, (struct api_request){
                        .path = path, .timeout_ms = 10000, .on_reply = on_operator_resource});
}

static void forget_run(struct controller *controller)
{
    json_decref(STEAL(controller->config_map));
    json_decref(STEAL(controller->operator_resource));
    json_decref(STEAL(controller->stored));
    arena_clear(&controller->arena);
    controller->record = (struct handover_record){0};
    controller->theirs = (struct texts){0};
    controller->next = 0;
}

static void run(struct hook *hook)
{
    struct controller *controller = hook->state;
    forget_run(controller);
    controller->stored = json_object();
    controller->names = json_to_texts(&controller->arena, controller->wanted);
    if (controller->names.count == 0)
        hook_succeed(hook);
    else
        hook_send(hook,
                  (struct api_request){.path = CONFIG_MAPS "/" RECORD_NAME, .on_reply = on_record});
}

static void on_apiservice(const char *name, json_t *object, void *context)
{
    (void)object;
    struct hook *hook = context;
    const struct controller *controller = hook->state;
    if (json_object_get(controller->wanted, name))
        hook_wake(hook, 0);
}

static void on_operator_change(const char *name, json_t *object, void *hook)
{
    (void)name;
    (void)object;
    hook_wake(hook, 0);
}

static void start(struct hook *hook)
{
    struct controller *controller = hook->state;
    const struct handover_policy *policy = &oauth_handover;
    controller->policy = policy;
    controller->wanted = json_object();
    controller->repairs = json_object();
    FOR_EACH(manifest, &hook->context->inputs.apiservices)
        json_object_set_new(controller->wanted, manifest->name, manifest_to_json(manifest));
    if (json_object_size(controller->wanted) == 0)
        return;
    hook_watch(hook, (struct watch_spec){.path = API_APISERVICES,
                                         .metadata_only = true,
                                         .on_change = on_apiservice,
                                         .context = hook});
    hook_watch_optional(hook, (struct watch_spec){.path = policy->collection,
                                                  .name = policy->name,
                                                  .metadata_only = true,
                                                  .on_change = on_operator_change,
                                                  .context = hook});
}

static void stop(struct hook *hook)
{
    struct controller *controller = hook->state;
    forget_run(controller);
    json_decref(controller->wanted);
    json_decref(controller->repairs);
}

const struct hook_type apiservices_hook = {
    .name = APISERVICES_HOOK,
    .state_size = sizeof(struct controller),
    .start = start,
    .stop = stop,
    .run = run,
};

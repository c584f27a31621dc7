/* Creates and repairs the APIServices of --apiservices, but for those that are handed over to the
 * authentication operator.
 *
 * Its informers only wake it. Each run reads afresh, the record first, and every write is against
 * the version that was read. So a replica never undoes a newer decision with an older view, and
 * never overwrites an APIService that the operator has claimed meanwhile. */
#include "admission/plugins/local_apiservices.h"
#include "hooks/apiservices/handover.h"
#include "hooks/common/crd.h"
#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#define NAMESPACE "kube-system"
#define RECORD_NAME "davit-apiservices"
#define RECORD_SUBJECT "ConfigMap " NAMESPACE "/" RECORD_NAME

enum {
    UNREADABLE_RETRY_MS = 2000,
    REPAIR_WINDOW_MS = 10000,
    MAX_REPAIRS = 50, /* of one APIService in that time */
};

static const struct collection operators = {
    .watch = {.path = OPERATOR_COLLECTION, .name = OPERATOR_NAME, .metadata_only = true}};

struct controller {
    struct hook *hook;
    json_t *wanted;  /* by name */
    json_t *repairs; /* how many of each there have been lately */
    int64_t window_ends_ms;
};

/* Counts a repair, unless there have been so many that someone must be undoing them. */
static bool may_repair(struct task *run, const char *name, const char *subject)
{
    struct controller *controller = run->context;
    if (clock_now_ms() >= controller->window_ends_ms) {
        json_object_clear(controller->repairs);
        controller->window_ends_ms = clock_now_ms() + REPAIR_WINDOW_MS;
    }
    json_int_t count =
        json_integer_value(json_object_get(controller->repairs, name)) + task_once(run, subject);
    json_object_set_new(controller->repairs, name, json_integer(count));
    if (count <= MAX_REPAIRS)
        return true;
    hook_notice(run->hook, subject,
                "something keeps changing it back; do all replicas have the same list?");
    task_again(run, controller->window_ends_ms - clock_now_ms());
    return false;
}

static bool repair(struct task *run, const char *name, const json_t *stored, bool is_ours)
{
    const struct controller *controller = run->context;
    json_auto_t *repaired =
        is_ours ? handover_repair(json_object_get(controller->wanted, name), stored) : NULL;
    struct ensure spec = {.subject = arena_format(&run->arena, "APIService %s", name),
                          .collection = API_APISERVICES,
                          .name = name,
                          .want = want_given,
                          .context = repaired,
                          .known = stored ? stored : json_null(),
                          .is_optional = true,
                          .is_logged = true};
    if (!repaired)
        hook_notice(run->hook, spec.subject, NULL);
    return !repaired || !may_repair(run, name, spec.subject) || ensure_object(run, &spec);
}

/* A step. `*failure` is why the operator's resource cannot be read for now, or NULL. */
static bool read_operator(struct task *run, const json_t **resource, const char **failure)
{
    if (!crd_try_read(run, OPERATOR_CRD, OPERATOR_COLLECTION "/" OPERATOR_NAME, resource, failure))
        return false;
    hook_notice(run->hook, OPERATOR_CRD "/" OPERATOR_NAME,
                *failure
                    ? arena_format(&run->arena, "%s; the last handover decision stands", *failure)
                    : NULL);
    if (*failure)
        task_again(run, UNREADABLE_RETRY_MS);
    return true;
}

/* The Event's name comes from the record, so whichever replica or restart gets here makes the same
 * one, and all but the first are told that it exists. */
static bool announce(struct task *run, const json_t *config_map,
                     const struct handover_record *record)
{
    const char *uid = json_text_at(config_map, "metadata.uid");
    json_auto_t *event = object_new_event(
        arena_format(&run->arena, RECORD_NAME ".%.8s.%" JSON_INTEGER_FORMAT, uid, record->changes),
        json_pack("{s:s, s:s, s:s, s:s, s:s}", "apiVersion", "v1", "kind", "ConfigMap", "namespace",
                  NAMESPACE, "name", RECORD_NAME, "uid", uid),
        "Normal", "ManagedAPIServicesChanged", record->unannounced);
    const struct api_reply *reply = ensure_write(
        run, "Event",
        api_store_request(&run->arena, "/api/v1/namespaces/" NAMESPACE "/events", event));
    if (reply && task_once(run, "announce"))
        log_info("APIServices: %s", record->unannounced);
    return reply != NULL;
}

static json_t *want_record(const json_t *stored, void *record)
{
    json_t *config_map = stored ? json_deep_copy(stored) : json_object();
    handover_write_record(record, config_map);
    return config_map;
}

/* After a write, the run starts over and finds the record as it now is. If the write is refused,
 * the run does without it, so that repairs go on. */
static bool store_record(struct task *run, struct ensure *spec, const json_t *config_map,
                         const struct texts *names, const struct texts *theirs)
{
    struct handover_record *record = spec->context;
    if (record->unannounced && !announce(run, config_map, record))
        return false;
    if (!STEAL(record->unannounced) && !handover_update_record(&run->arena, record, names, theirs))
        return true;
    spec->subject = "writing " RECORD_SUBJECT;
    return ensure_object(run, spec) &&
           (spec->is_refused || task_repeat(run, "another writer keeps undoing davit's work"));
}

static const json_t *find_item(const json_t *list, const char *name)
{
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(json_at(list, "items"), index, item)
        if (text_equal(json_text_at(item, "metadata.name"), name))
            return item;
    return NULL;
}

static bool reconcile(struct task *run)
{
    const struct controller *controller = run->context;
    struct texts names = json_to_texts(&run->arena, controller->wanted);
    struct handover_record record = {0};
    struct ensure spec = {.subject = RECORD_SUBJECT,
                          .collection = "/api/v1/namespaces/" NAMESPACE "/configmaps",
                          .name = RECORD_NAME,
                          .want = want_record,
                          .context = &record,
                          .is_optional = true};
    const json_t *config_map = NULL;
    const json_t *resource = NULL;
    const json_t *list = NULL;
    const char *failure = NULL;
    struct error err;
    if (names.count == 0)
        return true;
    if (!ensure_read(run, &spec, &config_map) || !read_operator(run, &resource, &failure))
        return false;
    run->subject = "list APIServices";
    if (!task_read(run, API_APISERVICES, &list))
        return false;
    bool has_record = handover_read_record(&run->arena, config_map, &record, &err);
    hook_notice(run->hook, RECORD_SUBJECT, has_record ? NULL : err.text);

    struct texts theirs = {0};
    FOR_EACH(name, &names)
        if (failure ? texts_has(&record.handed_over, *name)
                    : !handover_is_ours(*name, resource, find_item(list, *name)))
            texts_add(&run->arena, &theirs, *name);
    if (has_record && !store_record(run, &spec, config_map, &names, &theirs))
        return false;
    FOR_EACH(name, &names)
        if (!repair(run, *name, find_item(list, *name), !texts_has(&theirs, *name)))
            return false;
    return true;
}

static void on_apiservice(const char *name, json_t *kept, void *context)
{
    (void)kept;
    const struct controller *controller = context;
    if (json_object_get(controller->wanted, name))
        hook_wake(controller->hook, 0);
}

static void start(struct hook *hook)
{
    struct controller *controller = hook->state;
    controller->hook = hook;
    controller->wanted = hook_own_json(hook, json_object());
    controller->repairs = hook_own_json(hook, json_object());
    FOR_EACH(manifest, &hook->context->inputs.apiservices) {
        json_t *wanted = manifest_to_json(manifest);
        shared_group_pin(wanted, crd_pinned_groups(hook->context));
        json_object_set_new(controller->wanted, manifest->name, wanted);
    }
    if (json_object_size(controller->wanted) == 0)
        return;
    informer_start(hook, &all_apiservices,
                   (struct subscriber){.on_change = on_apiservice, .context = controller});
    informer_start(hook, &operators, (struct subscriber){.wakes_hook = true, .is_optional = true});
}

const struct hook_type apiservices_hook = {
    .name = APISERVICES_HOOK,
    .after = AFTER_READY,
    .state_size = sizeof(struct controller),
    .start = start,
    .reconcile = reconcile,
};

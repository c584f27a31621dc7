#include "hooks/quota/store.h"

#include "admission/quota/ledger.h"
#include "hooks/common/informer.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <stdlib.h>

struct store {
    struct hook *hook;
    struct store_events events;
    struct map quotas;
    struct mapping *mapping;
    struct informer *namespace_informer;
    struct informer *quota_informer;
    struct informer *class_informer;
    json_t *classes;
    bool is_changing_namespace;
    json_t *limited; /* for each resource, how many names of `hard` are about it */
};

static void on_pair_changed(const char *name, const char *namespace, void *context)
{
    const struct store *store = context;
    store->events.on_selection(store_quota(store, name), namespace, store->is_changing_namespace,
                               store->events.context);
}

static void on_namespace(const char *name, json_t *metadata, void *context)
{
    struct store *store = context;
    store->is_changing_namespace = true;
    mapping_set_namespace(store->mapping, name, metadata);
    store->is_changing_namespace = false;
    store->events.on_namespace(store->events.context);
}

static void free_quota(void *value)
{
    struct quota *quota = value;
    quota_spec_clear(&quota->spec);
    json_decref(quota->stored_spec);
    free(quota->problem);
    free(quota->ledger_name);
    free(quota->uid);
    free(quota->name);
    free(quota);
}

static void count_limit(struct store *store, const char *resource, int change)
{
    if (!resource)
        return;
    json_int_t before = json_integer_value(json_object_get(store->limited, resource));
    json_object_set_new(store->limited, resource, json_integer(before + change));
    if (before + change == 0)
        json_object_del(store->limited, resource);
    if (before == 0 || before + change == 0)
        store->events.on_limited(store->events.context);
}

static void count_limits(struct store *store, const struct quota *quota, int change)
{
    FOR_EACH(limit, &quota->spec.hard) {
        count_limit(store, footprint_resource_of(limit->name), change);
        count_limit(store, store_second_resource_of(store, limit->name), change);
    }
}

static void on_class(const char *name, json_t *kept, void *context)
{
    struct store *store = context;
    const struct quota *quota = NULL;
    json_object_del(store->classes, name);
    json_object_set(store->classes, name, json_at(kept, "extendedResourceName"));
    MAP_EACH(quota, &store->quotas)
        store->events.on_spec(quota, store->events.context);
}

static struct quota *add_quota(struct store *store, const char *name, const char *uid)
{
    struct quota *quota = memory_alloc(sizeof *quota);
    quota->name = memory_copy_text(name);
    quota->uid = memory_copy_text(uid);
    quota->ledger_name = memory_format(LEDGER_PREFIX "%s", uid);
    map_add(&store->quotas, name, quota);
    return quota;
}

/* `object` is NULL for a quota that is gone. */
static void read_spec(struct store *store, struct quota *quota, const json_t *object)
{
    struct error err;
    count_limits(store, quota, -1);
    quota_spec_clear(&quota->spec);
    bool is_valid = !object || quota_spec_read(object, &quota->spec, &err);
    AUTO_FREE char *problem = is_valid ? NULL : memory_format("not enforced: %s", err.text);
    AUTO_FREE char *subject = memory_format("ClusterResourceQuota %s", quota->name);
    memory_set_text(&quota->problem, problem);
    hook_notice(store->hook, subject, problem);
    json_decref(quota->stored_spec);
    quota->stored_spec = json_incref(json_at(object, "spec"));
    quota->generation = json_integer_value(json_at(object, "metadata.generation"));
    count_limits(store, quota, 1);
    mapping_set_quota(store->mapping, quota->name, quota->spec.selector);
    store->events.on_spec(quota, store->events.context);
}

static void on_quota(const char *name, json_t *object, void *context)
{
    struct store *store = context;
    const char *uid = json_text_at(object, "metadata.uid");
    struct quota *quota = map_get(&store->quotas, name);
    if (quota && !text_equal(quota->uid, uid)) {
        read_spec(store, quota, NULL);
        map_remove(&store->quotas, name);
        store->events.on_removed(quota, store->events.context);
        free_quota(STEAL(quota));
    }
    if (!object)
        return;
    quota = quota ? quota : add_quota(store, name, uid);
    if (quota->generation != json_integer_value(json_at(object, "metadata.generation")))
        read_spec(store, quota, object);
    quota->version = object_version(object);
    store->events.on_stored(quota, json_at(object, "status"), store->events.context);
}

static void release(void *resource)
{
    struct store *store = resource;
    mapping_free(store->mapping);
    map_clear(&store->quotas, free_quota);
}

struct store *store_new(struct hook *hook, struct store_events events)
{
    struct store *store = arena_alloc(&hook->arena, sizeof *store);
    *store = (struct store){.hook = hook,
                            .events = events,
                            .mapping = mapping_new(on_pair_changed, store),
                            .limited = hook_own_json(hook, json_object())};
    if (hook->context->inputs.plan->counts_devices)
        store->classes = hook_own_json(hook, json_object());
    return hook_own(hook, store, release);
}

void store_watch(struct store *store)
{
    static const struct collection quotas = {
        .watch = {.path = QUOTA_COLLECTION, .must_exist = true, .page_size = 20}};
    static const struct collection classes = {
        .watch = {.path = "/apis/resource.k8s.io/v1/deviceclasses"},
        .fields = {"spec.extendedResourceName"}};
    if (store->classes)
        store->class_informer = informer_start(
            store->hook, &classes, (struct subscriber){.on_change = on_class, .context = store});
    store->namespace_informer =
        informer_start(store->hook, &all_namespaces,
                       (struct subscriber){.on_change = on_namespace, .context = store});
    store->quota_informer = informer_start(
        store->hook, &quotas, (struct subscriber){.on_change = on_quota, .context = store});
}

bool store_await(struct task *run, const struct store *store)
{
    return informer_await(run, store->namespace_informer) &&
           informer_await(run, store->quota_informer) &&
           (!store->classes || informer_await(run, store->class_informer));
}

bool store_is_current(const struct store *store)
{
    return informer_is_current(store->namespace_informer) &&
           informer_is_current(store->quota_informer) &&
           (!store->classes || informer_is_current(store->class_informer));
}

bool store_spares(const struct store *store, const char *namespace)
{
    return store_is_current(store) && mapping_has_namespace(store->mapping, namespace) &&
           map_count(mapping_quotas_of(store->mapping, namespace)) == 0;
}

json_t *store_list_spared(const struct store *store)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts names = mapping_list_namespaces(&arena, store->mapping);
    json_t *spared = json_object();
    FOR_EACH(name, &names)
        if (store_spares(store, *name))
            json_object_set(spared, *name, json_true());
    return spared;
}

const struct map *store_quotas(const struct store *store)
{
    return &store->quotas;
}

const struct quota *store_quota(const struct store *store, const char *name)
{
    return map_get(&store->quotas, name);
}

const json_t *store_namespace(const struct store *store, const char *name)
{
    return informer_get(store->namespace_informer, name);
}

const struct mapping *store_mapping(const struct store *store)
{
    return store->mapping;
}

json_t *store_limited(const struct store *store)
{
    return store->limited;
}

const json_t *store_classes(const struct store *store)
{
    return store->classes;
}

const char *store_second_resource_of(const struct store *store, const char *name)
{
    return store->classes ? footprint_second_resource_of(name) : NULL;
}

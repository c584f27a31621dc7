#include "hooks/common/informer.h"

#include "lib/base/json.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

const struct collection all_namespaces = {.watch = {.path = "/api/v1/namespaces",
                                                    .metadata_only = true,
                                                    .page_size = NAMESPACE_PAGE_SIZE},
                                          .fields = {"metadata.labels", "metadata.annotations"}};
const struct collection all_apiservices = {.watch = {.path = API_APISERVICES},
                                           .fields = {"metadata.resourceVersion", "spec.service"}};

/* One watch, and what is kept of its objects. It lasts while it has informers. */
struct informer_source {
    const struct collection *collection;
    struct watch *watch;
    json_t *store; /* by namespace, and then by key */
    json_t *last;  /* what was kept of the latest object */
    bool has_synced;
    char *failure;
    struct informer *informers;
    struct informer_source *next;
};

struct informer {
    struct hook *hook;
    struct informer_source *source;
    struct subscriber subscriber;
    struct hook_need need;
    bool is_awaited;
    struct informer *next;
};

static char *namespace_of(const char *key)
{
    const char *slash = strchr(key, '/');
    return memory_check(strndup(key, slash ? (size_t)(slash - key) : 0));
}

static json_t *keep_fields(const struct collection *collection, const json_t *object)
{
    json_t *kept = json_object();
    for (size_t i = 0; i < COUNT_OF(collection->fields) && collection->fields[i]; i++) {
        const char *path = collection->fields[i];
        const char *dot = strrchr(path, '.');
        json_object_set(kept, dot ? dot + 1 : path, json_at(object, path));
    }
    return kept;
}

/* Most objects have the labels of the one before, and need no copies of their values. */
static void share_texts(struct informer_source *source, json_t *kept)
{
    const char *field = NULL;
    json_t *members = NULL;
    json_object_foreach(kept, field, members) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach(members, key, value) {
            json_t *earlier = json_object_get(json_object_get(source->last, field), key);
            if (json_is_string(value) && json_equal(value, earlier))
                json_object_set(members, key, earlier);
        }
    }
    json_decref(source->last);
    source->last = json_incref(kept);
}

/* False if that is no change. */
static bool store(struct informer_source *source, const char *key, json_t *kept)
{
    AUTO_FREE char *namespace = namespace_of(key);
    json_t *objects = json_open_object(source->store, namespace);
    bool is_change = !json_equal(kept, json_object_get(objects, key));
    if (!kept)
        json_object_del(objects, key);
    else if (is_change)
        json_object_set(objects, key, kept);
    if (json_object_size(objects) == 0)
        json_object_del(source->store, namespace);
    return is_change;
}

static void tell_change(const struct informer *informer, const char *key, json_t *object)
{
    if (informer->subscriber.on_change)
        informer->subscriber.on_change(key, object, informer->subscriber.context);
    if (informer->subscriber.wakes_hook)
        hook_wake(informer->hook, 0);
}

static void on_change(const char *key, json_t *object, void *context)
{
    struct informer_source *source = context;
    bool keeps = source->collection->fields[0] != NULL;
    json_auto_t *kept = keeps && object ? keep_fields(source->collection, object) : NULL;
    if (kept)
        share_texts(source, kept);
    if (keeps && !store(source, key, kept))
        return;
    for (const struct informer *each = source->informers; each; each = each->next)
        tell_change(each, key, keeps ? kept : object);
}

static void tell_health(struct informer *informer)
{
    informer->need.is_met = informer->source->has_synced;
    informer->need.failure = informer->source->failure;
    if (informer->subscriber.on_health)
        informer->subscriber.on_health(informer->need.failure, informer->subscriber.context);
    if (informer->is_awaited || (informer->subscriber.wakes_hook && !informer->need.failure))
        hook_wake(informer->hook, 0);
    informer->is_awaited = false;
}

static void on_health(const char *failure, void *context)
{
    struct informer_source *source = context;
    source->has_synced = source->has_synced || !failure;
    memory_set_text(&source->failure, failure);
    for (struct informer *each = source->informers; each; each = each->next)
        tell_health(each);
    for (const struct informer *each = source->informers; each; each = each->next)
        hook_update_health(each->hook);
}

static struct informer_source *open_source(struct hook_context *context,
                                           const struct collection *collection)
{
    struct informer_source *source = NULL;
    LL_SEARCH_SCALAR(context->sources, source, collection, collection);
    if (source && collection->fields[0])
        return source;
    struct watch_spec spec = collection->watch;
    spec.on_change = on_change;
    spec.on_health = on_health;
    spec.context = source = memory_alloc(sizeof *source);
    *source = (struct informer_source){.collection = collection,
                                       .watch = watch_start(context->loop, context->api, &spec),
                                       .store = json_object()};
    LL_PREPEND(context->sources, source);
    return source;
}

static void stop(void *resource)
{
    struct informer *informer = resource;
    struct informer_source *source = informer->source;
    struct hook *hook = informer->hook;
    if (!informer->subscriber.is_optional)
        LL_DELETE(hook->needs, &informer->need);
    LL_DELETE(source->informers, informer);
    free(informer);
    if (source->informers)
        return;
    LL_DELETE(hook->context->sources, source);
    watch_stop(source->watch);
    json_decref(source->store);
    json_decref(source->last);
    free(source->failure);
    free(source);
}

struct informer *informer_start(struct hook *hook, const struct collection *collection,
                                struct subscriber subscriber)
{
    struct informer_source *source = open_source(hook->context, collection);
    struct informer *informer = memory_alloc(sizeof *informer);
    subscriber.is_optional = subscriber.is_optional || hook->is_off;
    *informer = (struct informer){.hook = hook, .source = source, .subscriber = subscriber};
    LL_APPEND(source->informers, informer);
    if (!subscriber.is_optional)
        LL_APPEND(hook->needs, &informer->need);

    const char *namespace = NULL;
    json_t *objects = NULL;
    json_object_foreach(source->store, namespace, objects) {
        const char *key = NULL;
        json_t *kept = NULL;
        json_object_foreach(objects, key, kept)
            tell_change(informer, key, kept);
    }
    if (source->has_synced || source->failure)
        tell_health(informer);
    return hook_own_last(hook, informer, stop);
}

void informer_wake_on_change(struct hook *hook, const char *path, const char *name)
{
    struct collection *one = arena_alloc(&hook->arena, sizeof *one);
    one->watch = (struct watch_spec){.path = path, .name = name, .metadata_only = true};
    bool is_idle = hook->type->wants_webhook && !hook->has_webhook;
    informer_start(hook, one, (struct subscriber){.wakes_hook = true, .is_optional = is_idle});
}

bool informer_is_current(const struct informer *informer)
{
    return informer && informer->source->has_synced && !informer->source->failure;
}

bool informer_await(struct task *run, struct informer *informer)
{
    if (informer_is_current(informer))
        return true;
    informer->is_awaited = true;
    run->subject = NULL;
    const char *failure = informer->source->failure;
    return failure ? task_fail(run, "%s", failure) : task_pause(run);
}

json_t *informer_list(const struct informer *informer, const char *namespace)
{
    return informer_is_current(informer) ? json_object_get(informer->source->store, namespace)
                                         : NULL;
}

json_t *informer_get(const struct informer *informer, const char *key)
{
    AUTO_FREE char *namespace = namespace_of(key);
    return json_object_get(informer_list(informer, namespace), key);
}

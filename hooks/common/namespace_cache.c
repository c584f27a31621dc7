#include "hooks/common/namespace_cache.h"

#include "lib/base/json.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

struct subscription {
    const struct watch_spec *spec;
    struct subscription *next;
};

struct namespace_cache {
    struct event_base *loop;
    struct api api;
    struct subscription *subscriptions;
    struct watch *watch;
    json_t *namespaces; /* by name */
    bool has_synced;
    char *failure;
};

static void on_change(const char *name, json_t *object, void *context)
{
    struct namespace_cache *cache = context;
    json_auto_t *metadata =
        object ? json_pack("{s:O*, s:O*}", "labels", json_at(object, "metadata.labels"),
                           "annotations", json_at(object, "metadata.annotations"))
               : NULL;
    if (json_equal(metadata, json_object_get(cache->namespaces, name)))
        return;
    if (metadata)
        json_object_set(cache->namespaces, name, metadata);
    else
        json_object_del(cache->namespaces, name);
    for (const struct subscription *each = cache->subscriptions; each; each = each->next)
        each->spec->on_change(name, metadata, each->spec->context);
}

static void on_health(const char *failure, void *context)
{
    struct namespace_cache *cache = context;
    cache->has_synced = cache->has_synced || !failure;
    memory_set_text(&cache->failure, failure);
    for (const struct subscription *each = cache->subscriptions; each; each = each->next)
        each->spec->on_health(failure, each->spec->context);
}

struct namespace_cache *namespace_cache_new(struct event_base *loop, struct api api)
{
    struct namespace_cache *cache = memory_alloc(sizeof *cache);
    *cache = (struct namespace_cache){.loop = loop, .api = api, .namespaces = json_object()};
    return cache;
}

void namespace_cache_subscribe(struct namespace_cache *cache, const struct watch_spec *subscriber)
{
    struct subscription *subscription = memory_alloc(sizeof *subscription);
    subscription->spec = subscriber;
    LL_APPEND(cache->subscriptions, subscription);

    const char *name = NULL;
    json_t *metadata = NULL;
    json_object_foreach(cache->namespaces, name, metadata)
        subscriber->on_change(name, metadata, subscriber->context);
    if (cache->has_synced || cache->failure)
        subscriber->on_health(cache->failure, subscriber->context);

    struct watch_spec spec = {.path = "/api/v1/namespaces",
                              .metadata_only = true,
                              .on_change = on_change,
                              .on_health = on_health,
                              .context = cache};
    if (!cache->watch)
        cache->watch = watch_start(cache->loop, cache->api, &spec);
}

void namespace_cache_unsubscribe(struct namespace_cache *cache, const struct watch_spec *subscriber)
{
    struct subscription *subscription = NULL;
    LL_SEARCH_SCALAR(cache->subscriptions, subscription, spec, subscriber);
    if (!subscription)
        return;
    LL_DELETE(cache->subscriptions, subscription);
    free(subscription);
    if (cache->subscriptions)
        return;
    watch_stop(STEAL(cache->watch));
    json_object_clear(cache->namespaces);
    memory_set_text(&cache->failure, NULL);
    cache->has_synced = false;
}

const json_t *namespace_cache_get(const struct namespace_cache *cache, const char *name)
{
    return cache->failure ? NULL : json_object_get(cache->namespaces, name);
}

void namespace_cache_free(struct namespace_cache *cache)
{
    assert(!cache->subscriptions);
    json_decref(cache->namespaces);
    free(cache);
}

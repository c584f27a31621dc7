#include "hooks/guards/limit_ranges.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/watch.h"

#include <stdlib.h>
#include <string.h>

struct limit_ranges {
    struct watch *watch;
    bool is_current;
    json_t *by_namespace; /* an array for each that has any */
    json_t *none;
};

static void on_change(const char *key, json_t *object, void *context)
{
    struct limit_ranges *cache = context;
    AUTO_FREE char *namespace = memory_check(strndup(key, strcspn(key, "/")));
    json_t *known = json_object_get(cache->by_namespace, namespace);
    json_auto_t *ranges = known ? json_incref(known) : json_array();
    for (size_t i = json_array_size(ranges); i-- > 0;)
        if (text_equal(json_text_at(json_array_get(ranges, i), "key"), key))
            json_array_remove(ranges, i);
    if (object)
        json_array_append_new(
            ranges, json_pack("{s:s, s:O*}", "key", key, "spec", json_at(object, "spec")));
    if (json_array_size(ranges) > 0)
        json_object_set(cache->by_namespace, namespace, ranges);
    else
        json_object_del(cache->by_namespace, namespace);
}

static void on_health(const char *failure, void *context)
{
    ((struct limit_ranges *)context)->is_current = !failure;
}

struct limit_ranges *limit_ranges_new(struct event_base *loop, struct api api)
{
    struct limit_ranges *cache = memory_alloc(sizeof *cache);
    *cache = (struct limit_ranges){.by_namespace = json_object(), .none = json_array()};
    cache->watch = watch_start(loop, api,
                               &(struct watch_spec){.path = "/api/v1/limitranges",
                                                    .must_exist = true,
                                                    .on_change = on_change,
                                                    .on_health = on_health,
                                                    .context = cache});
    return cache;
}

json_t *limit_ranges_get(const struct limit_ranges *cache, const char *namespace)
{
    if (!cache || !cache->is_current)
        return NULL;
    json_t *ranges = json_object_get(cache->by_namespace, namespace);
    return ranges ? ranges : cache->none;
}

void limit_ranges_free(struct limit_ranges *cache)
{
    if (!cache)
        return;
    watch_stop(cache->watch);
    json_decref(cache->by_namespace);
    json_decref(cache->none);
    free(cache);
}

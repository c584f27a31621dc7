#include "hooks/guards/access_cache.h"

#include "lib/base/clock.h"
#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/kube/watch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define RBAC "/apis/rbac.authorization.k8s.io/v1/"

static const char *const collections[] = {RBAC "clusterroles", RBAC "clusterrolebindings",
                                          RBAC "roles", RBAC "rolebindings"};

enum {
    LIFE_MS = 9000,
    /* The authorizer may hear of a change after we do, so an answer just after one may be stale. */
    SETTLING_MS = 500,
    SHORT_LIFE_MS = 400,
    MAX_ANSWERS = 20000, /* in each generation */
    MAX_ABBREVIATED_BYTES = 2 << 20,
    NAMESPACE_BUCKETS = 1024,
};

struct answer {
    bool is_allowed;
    int64_t asked_ms;
};

struct source {
    struct access_cache *cache;
    struct watch *watch;
    bool is_healthy;
};

struct access_cache {
    struct source sources[COUNT_OF(collections)];
    int64_t changed_ms;
    int64_t namespace_changed_ms[NAMESPACE_BUCKETS];
    /* When the newer is old or full, it takes the older's place. So nothing is ever searched. */
    struct map newer;
    struct map older;
    int64_t rotated_ms;
    struct map abbreviations;
    size_t abbreviated_bytes;
    uint64_t last_abbreviation;
};

static size_t bucket_of(const char *namespace)
{
    return text_hash(namespace) % NAMESPACE_BUCKETS;
}

static void on_change(const char *key, json_t *object, void *context)
{
    (void)object;
    struct access_cache *cache = ((struct source *)context)->cache;
    const char *slash = strchr(key, '/');
    AUTO_FREE char *namespace = slash ? memory_check(strndup(key, (size_t)(slash - key))) : NULL;
    *(namespace ? &cache->namespace_changed_ms[bucket_of(namespace)] : &cache->changed_ms) =
        clock_now_ms();
}

static void on_health(const char *failure, void *context)
{
    ((struct source *)context)->is_healthy = !failure;
}

static bool hears_of_changes(const struct access_cache *cache)
{
    for (size_t i = 0; i < COUNT_OF(collections); i++)
        if (!cache->sources[i].is_healthy)
            return false;
    return true;
}

uint64_t access_cache_abbreviate(struct access_cache *cache, const char *text)
{
    uint64_t *number = map_get(&cache->abbreviations, text);
    if (number)
        return *number;
    if (cache->abbreviated_bytes > MAX_ABBREVIATED_BYTES) {
        map_clear(&cache->abbreviations, free);
        cache->abbreviated_bytes = 0;
    }
    cache->abbreviated_bytes += strlen(text);
    map_add(&cache->abbreviations, text, number = memory_alloc(sizeof *number));
    return *number = ++cache->last_abbreviation;
}

enum access_answer access_cache_get(const struct access_cache *cache, const char *namespace,
                                    const char *key)
{
    const struct answer *answer = map_get(&cache->newer, key);
    answer = answer ? answer : map_get(&cache->older, key);
    int64_t changed_ms = MAX(cache->changed_ms, cache->namespace_changed_ms[bucket_of(namespace)]);
    if (!answer || answer->asked_ms <= changed_ms)
        return ACCESS_UNKNOWN;
    bool is_settled = answer->asked_ms > changed_ms + SETTLING_MS && hears_of_changes(cache);
    if (clock_now_ms() - answer->asked_ms > (is_settled ? LIFE_MS : SHORT_LIFE_MS))
        return ACCESS_UNKNOWN;
    return answer->is_allowed ? ACCESS_ALLOWED : ACCESS_DENIED;
}

void access_cache_put(struct access_cache *cache, const char *key, bool is_allowed,
                      int64_t asked_ms)
{
    if (asked_ms - cache->rotated_ms > LIFE_MS || map_count(&cache->newer) >= MAX_ANSWERS) {
        map_clear(&cache->older, free);
        cache->older = cache->newer;
        cache->newer = (struct map){0};
        cache->rotated_ms = asked_ms;
    }
    struct answer *answer = map_get(&cache->newer, key);
    if (!answer)
        map_add(&cache->newer, key, answer = memory_alloc(sizeof *answer));
    if (asked_ms >= answer->asked_ms)
        *answer = (struct answer){is_allowed, asked_ms};
}

struct access_cache *access_cache_new(struct event_base *loop, struct api api)
{
    struct access_cache *cache = memory_alloc(sizeof *cache);
    for (size_t i = 0; i < COUNT_OF(collections); i++) {
        struct source *source = &cache->sources[i];
        source->cache = cache;
        source->watch = watch_start(loop, api,
                                    &(struct watch_spec){.path = collections[i],
                                                         .metadata_only = true,
                                                         .on_change = on_change,
                                                         .on_health = on_health,
                                                         .context = source});
    }
    return cache;
}

void access_cache_free(struct access_cache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < COUNT_OF(collections); i++)
        watch_stop(cache->sources[i].watch);
    map_clear(&cache->newer, free);
    map_clear(&cache->older, free);
    map_clear(&cache->abbreviations, free);
    free(cache);
}

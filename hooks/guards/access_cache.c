#include "hooks/guards/access_cache.h"

#include "hooks/common/informer.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const struct collection collections[] = {
    {.watch = {.path = API_RBAC "clusterroles", .metadata_only = true}},
    {.watch = {.path = API_RBAC "clusterrolebindings", .metadata_only = true}},
    {.watch = {.path = API_RBAC "roles", .metadata_only = true}},
    {.watch = {.path = API_RBAC "rolebindings", .metadata_only = true}},
};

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
    json_t *value;
    int64_t asked_ms;
};

struct access_cache {
    struct informer *informers[COUNT_OF(collections)];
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
    struct access_cache *cache = context;
    const char *slash = strchr(key, '/');
    AUTO_FREE char *namespace = slash ? memory_check(strndup(key, (size_t)(slash - key))) : NULL;
    *(namespace ? &cache->namespace_changed_ms[bucket_of(namespace)] : &cache->changed_ms) =
        clock_now_ms();
}

static bool hears_of_changes(const struct access_cache *cache)
{
    for (size_t i = 0; i < COUNT_OF(collections); i++)
        if (!informer_is_current(cache->informers[i]))
            return false;
    return true;
}

json_t *access_make_review(const struct access *access, const char *namespace)
{
    const json_t *user = access->user;
    const char *slash = strchr(access->resource, '/');
    json_t *attributes =
        json_pack("{s:s, s:s, s:s, s:s#, s:s*, s:s*}", "namespace",
                  access->is_cluster_wide ? "" : namespace, "verb", access->verb, "group",
                  access->group, "resource", access->resource, (int)strcspn(access->resource, "/"),
                  "subresource", slash ? slash + 1 : NULL, "name", access->name);
    return json_pack("{s:{s:O*, s:O*, s:O*, s:O*, s:o}}", "spec", "user", json_at(user, "username"),
                     "uid", json_at(user, "uid"), "groups", json_at(user, "groups"), "extra",
                     json_at(user, "extra"), "resourceAttributes", attributes);
}

static bool add_field(struct arena *arena, const char *name, const char *value, struct texts *lines)
{
    AUTO_FREE char *printable = text_printable(value ? value : "");
    texts_add(arena, lines, arena_format(arena, "Impersonate-%s: %s", name, printable));
    return text_is_set(value) && text_equal(printable, value) && !strpbrk(printable, "\r\n");
}

bool access_impersonate(struct arena *arena, const json_t *user, struct texts *lines)
{
    const json_t *groups = json_at(user, "groups");
    bool is_plain = add_field(arena, "User", json_text_at(user, "username"), lines);
    for (size_t i = 0; i < json_array_size(groups) && is_plain; i++)
        is_plain = add_field(arena, "Group", json_string_value(json_array_get(groups, i)), lines);
    return is_plain;
}

json_t *access_select_rules(const json_t *review, struct policy_request request)
{
    json_t *selected = json_array();
    size_t index = 0;
    json_t *rule = NULL;
    json_array_foreach(json_at(review, "status.resourceRules"), index, rule) {
        request.name = json_string_value(json_array_get(json_at(rule, "resourceNames"), 0));
        if (policy_rule_allows(rule, &request))
            json_array_append(selected, rule);
    }
    return selected;
}

bool access_is_alike(const struct access *left, const struct access *right)
{
    return left->user == right->user && left->verb == right->verb && left->group == right->group &&
           left->resource == right->resource && left->is_cluster_wide == right->is_cluster_wide;
}

/* The same text gets the same number, until there have been very many. */
static uint64_t abbreviate(struct access_cache *cache, const char *text)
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

/* It is made from the review itself, so that no part of the question can be left out. */
const char *access_cache_prefix(struct arena *arena, struct access_cache *cache,
                                struct access access, const char *namespace)
{
    access.name = NULL;
    json_auto_t *review = access_make_review(&access, namespace);
    AUTO_FREE char *text = json_dumps(review, JSON_COMPACT);
    return arena_format(arena, "%" PRIu64 " ", abbreviate(cache, text));
}

const json_t *access_cache_get(const struct access_cache *cache, const char *namespace,
                               const char *key)
{
    const struct answer *answer = map_get(&cache->newer, key);
    answer = answer ? answer : map_get(&cache->older, key);
    int64_t changed_ms = MAX(cache->changed_ms, cache->namespace_changed_ms[bucket_of(namespace)]);
    if (!answer || answer->asked_ms <= changed_ms)
        return NULL;
    bool is_settled = answer->asked_ms > changed_ms + SETTLING_MS && hears_of_changes(cache);
    if (clock_now_ms() - answer->asked_ms > (is_settled ? LIFE_MS : SHORT_LIFE_MS))
        return NULL;
    return answer->value;
}

static void free_answer(void *answer)
{
    json_decref(((struct answer *)answer)->value);
    free(answer);
}

void access_cache_put(struct access_cache *cache, const char *key, json_t *value, int64_t asked_ms)
{
    if (asked_ms - cache->rotated_ms > LIFE_MS || map_count(&cache->newer) >= MAX_ANSWERS) {
        map_clear(&cache->older, free_answer);
        cache->older = cache->newer;
        cache->newer = (struct map){0};
        cache->rotated_ms = asked_ms;
    }
    struct answer *answer = map_get(&cache->newer, key);
    if (!answer)
        map_add(&cache->newer, key, answer = memory_alloc(sizeof *answer));
    if (asked_ms >= answer->asked_ms) {
        json_incref(value);
        json_decref(answer->value);
        *answer = (struct answer){value, asked_ms};
    }
}

static void release(void *resource)
{
    struct access_cache *cache = resource;
    map_clear(&cache->newer, free_answer);
    map_clear(&cache->older, free_answer);
    map_clear(&cache->abbreviations, free);
}

struct access_cache *access_cache_new(struct hook *hook)
{
    struct access_cache *cache = arena_alloc(&hook->arena, sizeof *cache);
    struct subscriber subscriber = {.on_change = on_change, .context = cache, .is_optional = true};
    for (size_t i = 0; i < COUNT_OF(collections); i++)
        cache->informers[i] = informer_start(hook, &collections[i], subscriber);
    return hook_own(hook, cache, release);
}

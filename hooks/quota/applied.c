#include "hooks/quota/applied.h"

#include "hooks/quota/resource.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    ROUND_MS =
        1000, /* so a copy is written at most once in this time, however busy its namespace */
    URGENT_GAP_MS = 20,
    OTHER_GAP_MS = 50,
    RETRY_MS = 1000,
    MAX_CHECKS = 200, /* of copies that need no write, before the loop gets a turn */
};

/* A stored copy. */
struct copy {
    int64_t version;
    uint64_t hash;
};

/* A set of keys is a JSON object, which keeps their order. A key is "namespace/name". */
struct applied_writer {
    struct status_sources sources;
    struct watch *watch; /* NULL unless this replica leads */
    bool is_current;
    struct map copies; /* by key */
    json_t *noted;     /* the urgent keys of the next round */
    json_t *urgent;
    json_t *others;  /* a set for each quota's name, the longest unserved first */
    json_t *changed; /* the names of the quotas whose copies may all be out of date */
    json_t *swept;   /* for each quota's name, the hash of what all its copies were last to share */
    int64_t round_ms;
    int64_t next_urgent_ms;
    int64_t next_other_ms;
    struct event *timer;
    struct api_call call;
    char *subject; /* the key that the call is about */
};

static uint64_t hash_content(const json_t *object)
{
    json_auto_t *content =
        json_pack("[O?, O?]", json_at(object, "spec"), json_at(object, "status"));
    AUTO_FREE char *text = json_dumps(content, JSON_COMPACT | JSON_SORT_KEYS);
    return text_hash(text);
}

/* With a NULL namespace, only what all copies share. A list of every share would make each copy as
 * large as the quota. */
static json_t *make_copy(const struct applied_writer *writer, const struct quota *quota,
                         const char *namespace)
{
    const struct status_sources *sources = &writer->sources;
    json_t *own = namespace ? json_pack("{s:s, s:o}", "namespace", namespace, "status",
                                        status_format_share(sources, quota, namespace))
                            : NULL;
    return json_pack("{s:s, s:s, s:{s:s}, s:O?, s:{s:o, s:[o*]}}", "apiVersion", QUOTA_GROUP "/v1",
                     "kind", APPLIED_KIND, "metadata", "name", quota->name, "spec",
                     quota->stored_spec, "status", "total",
                     status_format_share(sources, quota, NULL), "namespaces", own);
}

static void add_other(struct applied_writer *writer, const char *key)
{
    json_object_set(json_open_object(writer->others, strchr(key, '/') + 1), key, json_true());
}

void applied_writer_note_copy(struct applied_writer *writer, const char *name,
                              const char *namespace, bool is_urgent)
{
    if (!writer->watch)
        return;
    AUTO_FREE char *key = memory_format("%s/%s", namespace, name);
    if (is_urgent)
        json_object_set(writer->noted, key, json_true());
    else
        add_other(writer, key);
}

void applied_writer_note_quota(struct applied_writer *writer, const struct quota *quota)
{
    if (writer->watch)
        json_object_set(writer->changed, quota->name, json_true());
}

/* False if that is no news. */
static bool remember(struct applied_writer *writer, const char *key, const json_t *object)
{
    const struct copy *known = map_get(&writer->copies, key);
    if (object ? known && known->version >= object_version(object) : !known)
        return false;
    free(map_remove(&writer->copies, key));
    if (object) {
        struct copy *copy = memory_alloc(sizeof *copy);
        *copy = (struct copy){object_version(object), hash_content(object)};
        map_add(&writer->copies, key, copy);
    }
    return true;
}

static void on_change(const char *key, json_t *object, void *context)
{
    if (remember(context, key, object) && strchr(key, '/'))
        add_other(context, key);
}

static void on_health(const char *failure, void *context)
{
    struct applied_writer *writer = context;
    writer->is_current = !failure;
    hook_notice(writer->sources.hook, APPLIED_KIND, failure);
    timer_set(writer->timer, 0);
}

static bool is_terminating(const struct api_reply *reply)
{
    const json_t *cause = json_array_get(json_at(reply->object, "details.causes"), 0);
    return text_equal(json_text_at(cause, "reason"), "NamespaceTerminating");
}

static void on_reply(const struct api_reply *reply, void *context)
{
    struct applied_writer *writer = context;
    bool is_copy = text_equal(json_text_at(reply->object, "kind"), APPLIED_KIND);
    bool is_race = reply->status == 409 || reply->status == 404 || is_terminating(reply);
    if (!reply->failure) {
        remember(writer, writer->subject, is_copy ? reply->object : NULL);
    } else if (!is_terminating(reply)) {
        add_other(writer, writer->subject);
        writer->next_other_ms = clock_now_ms() + RETRY_MS;
    }
    hook_notice(writer->sources.hook, APPLIED_KIND, is_race ? NULL : reply->failure);
    timer_set(writer->timer, 0);
}

/* Whether it had to send anything. */
static bool update(struct applied_writer *writer, const char *key)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = strchr(key, '/') + 1;
    const char *namespace = arena_slice(&arena, key, strcspn(key, "/"));
    const struct store *store = writer->sources.store;
    const struct quota *quota = store_quota(store, name);
    const struct copy *stored = map_get(&writer->copies, key);
    bool is_wanted = quota && map_get(mapping_namespaces_of(store_mapping(store), name), namespace);
    if (is_wanted && !status_is_in_force(&writer->sources, quota)) {
        json_object_del(writer->swept, name);
        applied_writer_note_quota(writer, quota);
        return false;
    }
    json_auto_t *copy = is_wanted ? make_copy(writer, quota, namespace) : NULL;
    if (copy ? stored && stored->hash == hash_content(copy) : !stored)
        return false;

    const char *collection =
        arena_format(&arena, "/apis/" QUOTA_GROUP "/v1/namespaces/%s/" APPLIED_PLURAL, namespace);
    if (copy && stored)
        json_object_set_new(json_at(copy, "metadata"), "resourceVersion",
                            json_sprintf("%" PRId64, stored->version));
    struct api_request request =
        copy ? api_store_request(&arena, collection, copy)
             : (struct api_request){
                   .method = "DELETE",
                   .path = arena_format(&arena, "%s/%s", collection, api_escape(&arena, name))};
    request.on_reply = on_reply;
    request.context = writer;
    memory_set_text(&writer->subject, key);
    api_send(&writer->sources.hook->context->api, &request, &writer->call);
    return true;
}

static char *take_first(json_t *set)
{
    char *key = memory_copy_text(json_object_iter_key(json_object_iter(set)));
    json_object_del(set, key);
    return key;
}

/* The quotas take turns, so that a large one does not hold up the rest. */
static char *take_other(struct applied_writer *writer)
{
    json_auto_t *keys = json_incref(json_object_iter_value(json_object_iter(writer->others)));
    AUTO_FREE char *name = take_first(writer->others);
    char *key = take_first(keys);
    if (json_object_size(keys) > 0)
        json_object_set(writer->others, name, keys);
    return key;
}

static bool may_write(const struct applied_writer *writer)
{
    return writer->is_current && leader_is_counting(writer->sources.leader) &&
           store_is_current(writer->sources.store);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct applied_writer *writer = context;
    int64_t now_ms = clock_now_ms();
    for (int checks = 0; !writer->call.transfer && may_write(writer); checks++) {
        bool is_urgent = json_object_size(writer->urgent) > 0;
        int64_t *next_ms = is_urgent ? &writer->next_urgent_ms : &writer->next_other_ms;
        if (!is_urgent && json_object_size(writer->others) == 0)
            return;
        if (now_ms < *next_ms || checks == MAX_CHECKS) {
            timer_set(writer->timer, MAX(*next_ms - now_ms, 1));
            return;
        }
        AUTO_FREE char *key = is_urgent ? take_first(writer->urgent) : take_other(writer);
        if (update(writer, key))
            *next_ms = now_ms + (is_urgent ? URGENT_GAP_MS : OTHER_GAP_MS);
    }
}

/* A copy that is waiting keeps its place, so each gets its turn while the total keeps changing. */
static void sweep(struct applied_writer *writer, const struct quota *quota)
{
    json_auto_t *shared = make_copy(writer, quota, NULL);
    json_auto_t *hash = json_integer((json_int_t)hash_content(shared));
    const struct map *selected =
        mapping_namespaces_of(store_mapping(writer->sources.store), quota->name);
    const char *namespace = NULL;
    if (json_equal(hash, json_object_get(writer->swept, quota->name)))
        return;
    json_object_set(writer->swept, quota->name, hash);
    MAP_EACH(namespace, selected)
        applied_writer_note_copy(writer, quota->name, namespace, false);
}

static void begin_round(struct applied_writer *writer)
{
    const char *name = NULL;
    json_t *value = NULL;
    void *next = NULL;
    writer->round_ms = clock_now_ms();
    json_object_update(writer->urgent, writer->noted);
    json_object_clear(writer->noted);
    json_object_foreach_safe(writer->changed, next, name, value) {
        const struct quota *quota = store_quota(writer->sources.store, name);
        if (quota && !status_is_in_force(&writer->sources, quota))
            continue;
        if (quota)
            sweep(writer, quota);
        else
            json_object_del(writer->swept, name);
        json_object_del(writer->changed, name);
    }
}

static void start(struct applied_writer *writer)
{
    const struct hook_context *context = writer->sources.hook->context;
    const struct quota *quota = NULL;
    struct watch_spec spec = {.path = "/apis/" QUOTA_GROUP "/v1/" APPLIED_PLURAL,
                              .page_size = 100,
                              .on_change = on_change,
                              .on_health = on_health,
                              .context = writer};
    writer->watch = watch_start(context->loop, context->api, &spec);
    MAP_EACH(quota, store_quotas(writer->sources.store))
        applied_writer_note_quota(writer, quota);
}

static void stop(struct applied_writer *writer)
{
    json_t *const sets[] = {writer->noted, writer->urgent, writer->others, writer->changed,
                            writer->swept};
    watch_stop(STEAL(writer->watch));
    api_cancel(&writer->call);
    writer->is_current = false;
    map_clear(&writer->copies, free);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        json_object_clear(sets[i]);
}

bool applied_writer_has_copies(const struct applied_writer *writer)
{
    return writer->watch && (!writer->is_current || map_count(&writer->copies) > 0);
}

void applied_writer_tick(struct applied_writer *writer)
{
    if (!leader_holds_lease(writer->sources.leader))
        stop(writer);
    else if (!writer->watch)
        start(writer);
    if (!may_write(writer))
        return;
    if (clock_now_ms() - writer->round_ms >= ROUND_MS)
        begin_round(writer);
    event_active(writer->timer, EV_TIMEOUT, 0);
}

struct applied_writer *applied_writer_new(struct status_sources sources)
{
    struct applied_writer *writer = memory_alloc(sizeof *writer);
    *writer = (struct applied_writer){
        .sources = sources,
        .noted = json_object(),
        .urgent = json_object(),
        .others = json_object(),
        .changed = json_object(),
        .swept = json_object(),
        .timer = memory_check(evtimer_new(sources.hook->context->loop, on_timer, writer))};
    return writer;
}

void applied_writer_free(struct applied_writer *writer)
{
    json_t *const sets[] = {writer->noted, writer->urgent, writer->others, writer->changed,
                            writer->swept};
    stop(writer);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        json_decref(sets[i]);
    event_free(writer->timer);
    free(writer->subject);
    free(writer);
}

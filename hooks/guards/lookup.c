#include "hooks/guards/lookup.h"

#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define ACCESS_REVIEWS "/apis/authorization.k8s.io/v1/subjectaccessreviews"

enum {
    /* Most pods need no more than the first few, and each that runs beside another costs a
     * connection. */
    FIRST_ACCESS_REVIEWS = 4,
    MAX_ACCESS_REVIEWS = 8,
};

struct fetch {
    struct lookup *lookup;
    struct api_call call;
    char *key; /* a path, or a question */
    int64_t asked_ms;
    enum read_need need;
    struct fetch *next;
};

/* How the keys start of the questions that differ from this one only by their name. */
struct prefix {
    struct access access; /* holds a reference to the user, so that its address is not reused */
    const char *text;
};

struct lookup {
    const struct fact_sources *sources;
    const char *namespace;
    lookup_callback *on_done;
    void *context;

    struct fetch *fetches;
    json_t *objects; /* by path; null for one that is not there */
    json_t *answers; /* that this review has asked for itself, by key */
    json_t *fresh_namespace;
    bool distrusts_cache;

    /* Of the current run. */
    struct arena arena;
    size_t access_reviews_left;
    struct {
        struct prefix *items;
        size_t count;
    } prefixes;
    struct buffer key;
};

static void release(struct fetch *fetch)
{
    LL_DELETE(fetch->lookup->fetches, fetch);
    api_cancel(&fetch->call);
    free(fetch->key);
    free(fetch);
}

/* A server says so when it is busy, and while it fills its cache of a kind that is first read. */
static bool asks_to_wait(const struct api_reply *reply)
{
    return reply->status == 429;
}

static void finish(struct fetch *fetch, const struct api_reply *reply, const char *failure)
{
    struct lookup *lookup = fetch->lookup;
    release(fetch);
    if (failure || !lookup->fetches)
        lookup->on_done(failure, asks_to_wait(reply), lookup->context);
}

static bool is_under_way(const struct lookup *lookup, const char *key)
{
    for (const struct fetch *fetch = lookup->fetches; fetch; fetch = fetch->next)
        if (text_equal(fetch->key, key))
            return true;
    return false;
}

static struct fetch *start(struct lookup *lookup, const char *key, struct api_request request)
{
    struct fetch *fetch = request.context = memory_alloc(sizeof *fetch);
    *fetch = (struct fetch){lookup, .key = memory_copy_text(key), .asked_ms = clock_now_ms()};
    LL_PREPEND(lookup->fetches, fetch);
    api_send(&lookup->sources->api, &request, &fetch->call);
    return fetch;
}

static void on_read(const struct api_reply *reply, void *context)
{
    struct fetch *fetch = context;
    /* 400 is for a name that nothing can have. */
    bool is_absent = reply->status == 404 || reply->status == 400 ||
                     (reply->failure && !asks_to_wait(reply) && fetch->need == READ_IF_SERVED);
    json_t *object = is_absent ? json_null() : reply->object;
    if (!is_absent && (reply->failure || !json_is_object(object))) {
        finish(fetch, reply, reply->failure ? reply->failure : "the answer is not JSON");
        return;
    }
    json_object_set_nocheck(fetch->lookup->objects, fetch->key, object);
    finish(fetch, reply, NULL);
}

static json_t *read_object(const char *path, enum read_need need, void *context)
{
    struct lookup *lookup = context;
    json_t *object = json_object_get(lookup->objects, path);
    if (!object && !is_under_way(lookup, path))
        start(lookup, path, (struct api_request){.path = path, .on_reply = on_read})->need = need;
    return object;
}

/* One that is not there has no labels to exempt it, and no ranges to run in. */
static const json_t *get_namespace(enum freshness freshness, void *context)
{
    struct lookup *lookup = context;
    struct arena *arena = &lookup->arena;
    const json_t *known = lookup->fresh_namespace;
    if (!known && freshness != FACT_FRESH && !lookup->distrusts_cache)
        known = namespace_cache_get(lookup->sources->namespaces, lookup->namespace);
    if (known || freshness == FACT_IF_KNOWN)
        return known;
    (void)read_object(
        arena_format(arena, "/api/v1/namespaces/%s", api_escape(arena, lookup->namespace)),
        READ_REQUIRED, lookup);
    return NULL;
}

static const struct scc_set *get_sccs(void *context)
{
    return sccs_get(((struct lookup *)context)->sources->sccs);
}

static json_t *get_limit_ranges(enum freshness freshness, void *context)
{
    struct lookup *lookup = context;
    struct arena *arena = &lookup->arena;
    json_t *cached = limit_ranges_get(lookup->sources->limit_ranges, lookup->namespace);
    if (cached && freshness != FACT_FRESH)
        return cached;
    const char *path = arena_format(arena, "/api/v1/namespaces/%s/limitranges",
                                    api_escape(arena, lookup->namespace));
    return json_at(read_object(path, READ_REQUIRED, lookup), "items");
}

static void on_reviewed(const struct api_reply *reply, void *context)
{
    struct fetch *fetch = context;
    struct lookup *lookup = fetch->lookup;
    bool is_allowed = json_is_true(json_at(reply->object, "status.allowed"));
    if (!reply->failure) {
        json_object_set_nocheck(lookup->answers, fetch->key, json_boolean(is_allowed));
        access_cache_put(lookup->sources->access, fetch->key, is_allowed, fetch->asked_ms);
    }
    finish(fetch, reply, reply->failure);
}

static void review_access(struct lookup *lookup, const char *key, const struct access *access)
{
    const json_t *user = access->user;
    const char *slash = strchr(access->resource, '/');
    json_t *attributes =
        json_pack("{s:s, s:s, s:s, s:s#, s:s*, s:s*}", "namespace",
                  access->is_cluster_wide ? "" : lookup->namespace, "verb", access->verb, "group",
                  access->group, "resource", access->resource, (int)strcspn(access->resource, "/"),
                  "subresource", slash ? slash + 1 : NULL, "name", access->name);
    json_auto_t *review =
        json_pack("{s:{s:O*, s:O*, s:O*, s:O*, s:o}}", "spec", "user", json_at(user, "username"),
                  "uid", json_at(user, "uid"), "groups", json_at(user, "groups"), "extra",
                  json_at(user, "extra"), "resourceAttributes", attributes);
    start(lookup, key,
          (struct api_request){
              .method = "POST", .path = ACCESS_REVIEWS, .body = review, .on_reply = on_reviewed});
}

/* A run may ask hundreds of questions, but all about one user and one service account. */
static const char *prefix_of(struct lookup *lookup, const struct access *access)
{
    FOR_EACH(prefix, &lookup->prefixes)
        if (prefix->access.user == access->user && prefix->access.verb == access->verb &&
            prefix->access.group == access->group && prefix->access.resource == access->resource)
            return prefix->text;
    AUTO_FREE char *user = json_dumps(access->user, JSON_COMPACT);
    AUTO_FREE char *whole = memory_format("%s %s %s %s %s", lookup->namespace, access->verb,
                                          access->group, access->resource, user);
    const char *text = arena_format(&lookup->arena, "%" PRIu64 " ",
                                    access_cache_abbreviate(lookup->sources->access, whole));
    json_incref((json_t *)access->user);
    LIST_APPEND(&lookup->arena, &lookup->prefixes, {*access, text});
    return text;
}

static enum access_answer may(const struct access *access, enum freshness freshness, void *context)
{
    struct lookup *lookup = context;
    lookup->key.length = 0;
    buffer_add_text(&lookup->key, prefix_of(lookup, access));
    buffer_add_text(&lookup->key, access->name ? access->name : "");
    const char *key = buffer_text(&lookup->key);
    const json_t *own = json_object_get(lookup->answers, key);
    if (own)
        return json_is_true(own) ? ACCESS_ALLOWED : ACCESS_DENIED;
    enum access_answer cached = access_cache_get(lookup->sources->access, lookup->namespace, key);
    if (cached == ACCESS_ALLOWED || (cached == ACCESS_DENIED && freshness != FACT_FRESH))
        return cached;
    if (freshness != FACT_IF_KNOWN && lookup->access_reviews_left > 0 &&
        !is_under_way(lookup, key)) {
        lookup->access_reviews_left--;
        review_access(lookup, key, access);
    }
    return ACCESS_UNKNOWN;
}

static void end_run(struct lookup *lookup)
{
    FOR_EACH(prefix, &lookup->prefixes)
        json_decref((json_t *)prefix->access.user);
    lookup->prefixes.items = NULL;
    lookup->prefixes.count = 0;
    arena_clear(&lookup->arena);
}

static void note_fresh_namespace(struct lookup *lookup)
{
    struct arena *arena = &lookup->arena;
    json_t *stored =
        json_object_get(lookup->objects, arena_format(arena, "/api/v1/namespaces/%s",
                                                      api_escape(arena, lookup->namespace)));
    lookup->fresh_namespace = json_is_object(stored) ? json_at(stored, "metadata") : stored;
}

struct facts lookup_begin_run(struct lookup *lookup)
{
    end_run(lookup);
    if (json_object_size(lookup->objects) > 0)
        note_fresh_namespace(lookup);
    lookup->access_reviews_left =
        json_object_size(lookup->answers) == 0 ? FIRST_ACCESS_REVIEWS : MAX_ACCESS_REVIEWS;
    return (struct facts){get_namespace, get_sccs, read_object, may, get_limit_ranges, lookup};
}

bool lookup_is_busy(const struct lookup *lookup)
{
    return lookup->fetches != NULL;
}

void lookup_distrust(struct lookup *lookup)
{
    lookup->distrusts_cache = true;
    lookup->fresh_namespace = NULL;
    json_object_clear(lookup->objects);
}

struct lookup *lookup_new(const struct fact_sources *sources, const char *namespace,
                          lookup_callback *on_done, void *context)
{
    struct lookup *lookup = memory_alloc(sizeof *lookup);
    *lookup = (struct lookup){
        sources, namespace, on_done, context, .objects = json_object(), .answers = json_object()};
    return lookup;
}

void lookup_free(struct lookup *lookup)
{
    for (struct fetch *next = lookup->fetches; next;) {
        struct fetch *fetch = next;
        next = fetch->next;
        release(fetch);
    }
    end_run(lookup);
    json_decref(lookup->objects);
    json_decref(lookup->answers);
    buffer_clear(&lookup->key);
    free(lookup);
}

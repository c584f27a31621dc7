#include "hooks/guards/lookup.h"

#include "hooks/common/reply.h"
#include "hooks/common/service_ca_operator.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/policy_rule.h"

#include <stdlib.h>
#include <utlist.h>

#define ACCESS_REVIEWS "/apis/authorization.k8s.io/v1/subjectaccessreviews"
#define RULES_REVIEWS "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"

enum {
    /* Most pods need no more than the first few, and each that runs beside another costs a
     * connection. */
    FIRST_ACCESS_REVIEWS = 4,
    MAX_ACCESS_REVIEWS = 8,
};

struct wait {
    struct lookup *lookup;
    struct fetch_waiter waiter;
    char *key; /* a path, or a question */
    enum read_need need;
    struct policy_request rules_for;
    struct wait *next;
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

    struct wait *waits;
    int64_t fresh_since_us;
    json_t *objects; /* by path; null for one that is not there */
    json_t *answers; /* that this review has asked for itself, by key */
    json_t *fresh_namespace;
    bool distrusts_cache;

    /* Of the current run. */
    struct arena arena;
    json_t *limit_ranges;
    size_t access_reviews_left;
    struct {
        struct prefix *items;
        size_t count;
    } prefixes;
    struct buffer key;
};

static void release(struct wait *wait)
{
    LL_DELETE(wait->lookup->waits, wait);
    fetches_leave(&wait->waiter);
    free(wait->key);
    free(wait);
}

/* A server says so when it is busy, and while it fills its cache of a kind that is first read. */
static bool asks_to_wait(const struct api_reply *reply)
{
    return reply_kind(reply) == REPLY_BUSY;
}

static void finish(struct wait *wait, const struct api_reply *reply, const char *failure)
{
    struct lookup *lookup = wait->lookup;
    release(wait);
    if (failure || !lookup->waits)
        lookup->on_done(failure, asks_to_wait(reply), lookup->context);
}

static bool is_under_way(const struct lookup *lookup, const char *key)
{
    for (const struct wait *wait = lookup->waits; wait; wait = wait->next)
        if (text_equal(wait->key, key))
            return true;
    return false;
}

static struct wait *start(struct lookup *lookup, const char *key, struct api_request request,
                          void (*on_reply)(const struct api_reply *, int64_t, void *))
{
    struct wait *wait = memory_alloc(sizeof *wait);
    *wait = (struct wait){
        lookup, {lookup->fresh_since_us, on_reply, .context = wait}, .key = memory_copy_text(key)};
    LL_PREPEND(lookup->waits, wait);
    fetches_join(lookup->sources->fetches, key, &request, &wait->waiter);
    return wait;
}

static void on_read(const struct api_reply *reply, int64_t sent_us, void *context)
{
    (void)sent_us;
    struct wait *wait = context;
    bool is_absent = reply_finds_nothing(reply) ||
                     (reply->failure && !asks_to_wait(reply) && wait->need == READ_IF_SERVED);
    json_t *object = is_absent ? json_null() : reply->object;
    if (!is_absent && (reply->failure || !json_is_object(object))) {
        finish(wait, reply, reply->failure ? reply->failure : "the answer is not JSON");
        return;
    }
    json_object_set_nocheck(wait->lookup->objects, wait->key, object);
    finish(wait, reply, NULL);
}

static json_t *read_object(const char *path, enum read_need need, void *context)
{
    struct lookup *lookup = context;
    json_t *object = json_object_get(lookup->objects, path);
    if (!object && !is_under_way(lookup, path))
        start(lookup, path, (struct api_request){.path = path}, on_read)->need = need;
    return object;
}

/* One that is not there has no labels to exempt it, and no ranges to run in. */
static const json_t *get_namespace(enum freshness freshness, void *context)
{
    struct lookup *lookup = context;
    struct arena *arena = &lookup->arena;
    const json_t *known = lookup->fresh_namespace;
    if (!known && freshness != FACT_FRESH && !lookup->distrusts_cache)
        known = informer_get(lookup->sources->namespaces, lookup->namespace);
    if (known || freshness == FACT_IF_KNOWN)
        return known;
    (void)read_object(
        arena_format(arena, "/api/v1/namespaces/%s", api_escape(arena, lookup->namespace)),
        READ_REQUIRED, lookup);
    return NULL;
}

static const struct scc_set *get_sccs(void *context)
{
    const struct fact_sources *sources = ((struct lookup *)context)->sources;
    return informer_is_current(sources->scc_informer) ? sources->sccs : NULL;
}

static json_t *get_limit_ranges(enum freshness freshness, void *context)
{
    struct lookup *lookup = context;
    struct arena *arena = &lookup->arena;
    const struct informer *informer = lookup->sources->limit_ranges;
    if (informer_is_current(informer) && freshness != FACT_FRESH) {
        const char *key = NULL;
        json_t *range = NULL;
        json_decref(lookup->limit_ranges);
        lookup->limit_ranges = json_array();
        json_object_foreach(informer_list(informer, lookup->namespace), key, range)
            json_array_append(lookup->limit_ranges, range);
        return lookup->limit_ranges;
    }
    const char *path = arena_format(arena, "/api/v1/namespaces/%s/limitranges",
                                    api_escape(arena, lookup->namespace));
    return json_at(read_object(path, READ_REQUIRED, lookup), "items");
}

static void note_answer(struct wait *wait, json_t *answer, int64_t sent_us)
{
    json_object_set_nocheck(wait->lookup->answers, wait->key, answer);
    access_cache_put(wait->lookup->sources->access, wait->key, answer, sent_us / 1000);
}

static void on_reviewed(const struct api_reply *reply, int64_t sent_us, void *wait)
{
    if (!reply->failure)
        note_answer(wait, json_boolean(json_is_true(json_at(reply->object, "status.allowed"))),
                    sent_us);
    finish(wait, reply, reply->failure);
}

/* A failure only means that each name must be asked about. */
static void on_rules(const struct api_reply *reply, int64_t sent_us, void *context)
{
    struct wait *wait = context;
    bool is_usable =
        !reply->failure && (wait->lookup->sources->has_scopes ||
                            !json_is_true(json_at(reply->object, "status.incomplete")));
    json_auto_t *rules =
        is_usable ? access_select_rules(reply->object, wait->rules_for) : json_null();
    note_answer(wait, rules, sent_us);
    finish(wait, reply, NULL);
}

/* A run may ask hundreds of questions, but all about one user and one service account. */
static const char *prefix_of(struct lookup *lookup, const struct access *access)
{
    FOR_EACH(prefix, &lookup->prefixes)
        if (access_is_alike(&prefix->access, access))
            return prefix->text;
    const char *text =
        access_cache_prefix(&lookup->arena, lookup->sources->access, *access, lookup->namespace);
    json_incref((json_t *)access->user);
    LIST_APPEND(&lookup->arena, &lookup->prefixes, {*access, text});
    return text;
}

static const char *key_of(struct lookup *lookup, const struct access *access, const char *suffix)
{
    lookup->key.length = 0;
    buffer_add_text(&lookup->key, prefix_of(lookup, access));
    buffer_add_text(&lookup->key, suffix);
    return buffer_text(&lookup->key);
}

static const json_t *recall(const struct lookup *lookup, const char *key, enum freshness freshness)
{
    const json_t *answer = json_object_get(lookup->answers, key);
    if (answer)
        return answer;
    answer = access_cache_get(lookup->sources->access, lookup->namespace, key);
    return freshness == FACT_FRESH && json_is_false(answer) ? NULL : answer;
}

/* One review of the user's rules tells which names are not worth a question. It gives
 * ACCESS_ALLOWED for one that is. */
static enum access_answer guess(struct lookup *lookup, const struct access *access)
{
    struct policy_request asked = {access->verb, access->group, .resource = access->resource};
    const char *key = key_of(lookup, access, "/rules"); /* which is no object's name */
    const json_t *rules = recall(lookup, key, FACT_CACHED);
    struct api_request request = {.method = "POST", .path = RULES_REVIEWS};
    if (!rules && !is_under_way(lookup, key)) {
        json_auto_t *review = json_pack("{s:{s:s}}", "spec", "namespace", lookup->namespace);
        request.body = review;
        if (!access_impersonate(&lookup->arena, access->user, &request.fields))
            return ACCESS_ALLOWED;
        /* Otherwise the server queues it behind the user's own requests, which are waiting for it.
         * This group has another queue, and can only add names to ask about. */
        texts_add(&lookup->arena, &request.fields, "Impersonate-Group: system:nodes");
        start(lookup, key, request, on_rules)->rules_for = asked;
    }
    if (!json_is_array(rules))
        return rules ? ACCESS_ALLOWED : ACCESS_UNKNOWN;
    asked.name = access->name;
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (policy_rule_allows(json_array_get(rules, i), &asked))
            return ACCESS_ALLOWED;
    return ACCESS_DENIED;
}

static enum access_answer may(const struct access *access, enum freshness freshness, void *context)
{
    struct lookup *lookup = context;
    const char *name = access->name ? access->name : "";
    const json_t *answer = recall(lookup, key_of(lookup, access, name), freshness);
    if (answer)
        return json_is_true(answer) ? ACCESS_ALLOWED : ACCESS_DENIED;
    enum access_answer guessed = freshness == FACT_LIKELY ? guess(lookup, access) : ACCESS_ALLOWED;
    if (guessed != ACCESS_ALLOWED)
        return guessed;
    const char *key = key_of(lookup, access, name);
    if (freshness != FACT_IF_KNOWN && lookup->access_reviews_left > 0 &&
        !is_under_way(lookup, key)) {
        json_auto_t *review = access_make_review(access, lookup->namespace);
        lookup->access_reviews_left--;
        start(lookup, key,
              (struct api_request){.method = "POST", .path = ACCESS_REVIEWS, .body = review},
              on_reviewed);
    }
    return ACCESS_UNKNOWN;
}

static void end_run(struct lookup *lookup)
{
    FOR_EACH(prefix, &lookup->prefixes)
        json_decref((json_t *)prefix->access.user);
    lookup->prefixes.items = NULL;
    lookup->prefixes.count = 0;
    json_decref(STEAL(lookup->limit_ranges));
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
    const struct informer *theirs = lookup->sources->service_ca_operator;
    bool has_ca = !theirs || informer_get(theirs, OPERATOR_KEY);
    return (struct facts){get_namespace,
                          get_sccs,
                          read_object,
                          may,
                          get_limit_ranges,
                          lookup,
                          .publishes_service_ca = has_ca && lookup->sources->publishes_service_ca,
                          .lacks_service_ca = !has_ca && informer_is_current(theirs)};
}

bool lookup_is_busy(const struct lookup *lookup)
{
    return lookup->waits != NULL;
}

void lookup_distrust(struct lookup *lookup)
{
    lookup->distrusts_cache = true;
    lookup->fresh_since_us = clock_now_us();
    lookup->fresh_namespace = NULL;
    json_object_clear(lookup->objects);
}

struct lookup *lookup_new(const struct fact_sources *sources, const char *namespace,
                          lookup_callback *on_done, void *context)
{
    struct lookup *lookup = memory_alloc(sizeof *lookup);
    *lookup = (struct lookup){sources,
                              namespace,
                              on_done,
                              context,
                              .fresh_since_us = clock_now_us(),
                              .objects = json_object(),
                              .answers = json_object()};
    return lookup;
}

void lookup_free(struct lookup *lookup)
{
    for (struct wait *next = lookup->waits; next;) {
        struct wait *wait = next;
        next = wait->next;
        release(wait);
    }
    end_run(lookup);
    json_decref(lookup->objects);
    json_decref(lookup->answers);
    buffer_clear(&lookup->key);
    free(lookup);
}

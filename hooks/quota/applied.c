#include "hooks/quota/applied.h"

#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROUND_MS = 1000, /* a copy is written at most once in this time, however busy its namespace */
    WRITE_GAP_MS = 20,
    SWEEP_GAP_MS = 50,
    MAX_CHECKS = 200, /* of copies that need no write, in one turn */
};

static const struct collection all_copies = {
    .watch = {.path = "/apis/" QUOTA_GROUP "/v1/" APPLIED_PLURAL, .page_size = 100}};

/* A stored copy. */
struct copy {
    int64_t version;
    uint64_t hash;
};

/* A set of keys is a JSON object, which keeps their order. A key is "namespace/name". */
struct applied_writer {
    struct status_sources sources;
    struct informer *informer; /* NULL unless this replica leads */
    struct map copies;         /* by key */
    struct queue *writes;      /* by key */
    struct queue *sweeps;      /* by the name of the quota; it feeds `writes` while that is idle */
    json_t *unswept;           /* for each quota's name, the keys that are not urgent */
    json_t *changed;           /* the names of the quotas whose copies may all be out of date */
    json_t *swept; /* for each quota's name, the hash of what all its copies were last to share */
    int64_t round_ms;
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

static void add_unswept(struct applied_writer *writer, const char *key)
{
    const char *name = strchr(key, '/') + 1;
    json_object_set(json_open_object(writer->unswept, name), key, json_true());
    queue_add(writer->sweeps, name, 0);
}

void applied_writer_note_copy(struct applied_writer *writer, const char *name,
                              const char *namespace, bool is_urgent)
{
    if (!writer->informer)
        return;
    AUTO_FREE char *key = memory_format("%s/%s", namespace, name);
    if (is_urgent)
        queue_add(writer->writes, key, 0);
    else
        add_unswept(writer, key);
}

void applied_writer_note_quota(struct applied_writer *writer, const struct quota *quota)
{
    if (writer->informer)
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
        add_unswept(context, key);
}

static void on_health(const char *failure, void *writer)
{
    hook_notice(((struct applied_writer *)writer)->sources.hook, APPLIED_KIND, failure);
}

static bool may_write(const struct applied_writer *writer)
{
    return informer_is_current(writer->informer) && status_may_write(&writer->sources);
}

/* Whether the copy must be written. `*wanted` is then a new one, or NULL if it must be deleted. */
static bool is_outdated(struct applied_writer *writer, const char *key, json_t **wanted)
{
    AUTO_FREE char *namespace = memory_check(strndup(key, strcspn(key, "/")));
    const char *name = strchr(key, '/') + 1;
    const struct store *store = writer->sources.store;
    const struct quota *quota = store_quota(store, name);
    const struct copy *stored = map_get(&writer->copies, key);
    if (!quota || !map_get(mapping_namespaces_of(store_mapping(store), name), namespace))
        return stored != NULL;
    if (!status_is_in_force(&writer->sources, quota)) {
        json_object_del(writer->swept, name);
        applied_writer_note_quota(writer, quota);
        return false;
    }
    *wanted = make_copy(writer, quota, namespace);
    return !stored || stored->hash != hash_content(*wanted);
}

static bool write_copy(struct task *task)
{
    struct applied_writer *writer = task->context;
    const char *key = task->key;
    json_auto_t *wanted = NULL;
    if (!may_write(writer) && writer->informer)
        add_unswept(writer, key);
    if (!may_write(writer) || (!task->has_worked && !is_outdated(writer, key, &wanted)))
        return true;
    const struct copy *stored = map_get(&writer->copies, key);
    json_auto_t *known = stored ? json_pack("{s:{s:o}}", "metadata", "resourceVersion",
                                            json_sprintf("%" PRId64, stored->version))
                                : json_null();
    struct ensure spec = {.subject = APPLIED_KIND,
                          .collection = arena_format(&task->arena,
                                                     "/apis/" QUOTA_GROUP
                                                     "/v1/namespaces/%.*s/" APPLIED_PLURAL,
                                                     (int)strcspn(key, "/"), key),
                          .name = strchr(key, '/') + 1,
                          .want = want_given,
                          .context = wanted,
                          .known = known,
                          .is_optional = true};
    if (!ensure_object(task, &spec))
        return false;
    if (!spec.is_refused)
        remember(writer, key, spec.result);
    return true;
}

/* The quotas take turns, so that a large one does not hold up the rest. */
static bool sweep_next(struct task *task)
{
    struct applied_writer *writer = task->context;
    json_t *keys = json_object_get(writer->unswept, task->key);
    for (int checks = 0; checks < MAX_CHECKS && json_object_size(keys) > 0 && may_write(writer) &&
                         !queue_is_busy(writer->writes);
         checks++) {
        AUTO_FREE char *key = memory_copy_text(json_object_iter_key(json_object_iter(keys)));
        json_auto_t *wanted = NULL;
        json_object_del(keys, key);
        if (is_outdated(writer, key, &wanted))
            queue_add(writer->writes, key, 0);
    }
    if (json_object_size(keys) > 0)
        queue_add(writer->sweeps, task->key, 0);
    else
        json_object_del(writer->unswept, task->key);
    task->has_worked = json_object_get(writer->unswept, task->key) || queue_is_busy(writer->writes);
    return true;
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
    struct subscriber subscriber = {
        .on_change = on_change, .on_health = on_health, .context = writer, .is_optional = true};
    const struct quota *quota = NULL;
    writer->informer = informer_start(writer->sources.hook, &all_copies, subscriber);
    MAP_EACH(quota, store_quotas(writer->sources.store))
        applied_writer_note_quota(writer, quota);
}

static void stop(void *resource)
{
    struct applied_writer *writer = resource;
    hook_release(writer->sources.hook, STEAL(writer->informer));
    map_clear(&writer->copies, free);
    json_object_clear(writer->unswept);
    json_object_clear(writer->changed);
    json_object_clear(writer->swept);
}

bool applied_writer_has_copies(const struct applied_writer *writer)
{
    return writer->informer &&
           (!informer_is_current(writer->informer) || map_count(&writer->copies) > 0);
}

void applied_writer_tick(struct applied_writer *writer)
{
    if (!leader_holds_lease(writer->sources.leader))
        stop(writer);
    else if (!writer->informer)
        start(writer);
    if (may_write(writer) && clock_now_ms() - writer->round_ms >= ROUND_MS)
        begin_round(writer);
}

struct applied_writer *applied_writer_new(struct status_sources sources)
{
    static const struct queue_type writes = {
        .reconcile = write_copy, .gap_ms = WRITE_GAP_MS, .key_gap_ms = ROUND_MS};
    static const struct queue_type sweeps = {.reconcile = sweep_next, .gap_ms = SWEEP_GAP_MS};
    struct hook *hook = sources.hook;
    struct applied_writer *writer = arena_alloc(&hook->arena, sizeof *writer);
    *writer = (struct applied_writer){.sources = sources,
                                      .writes = hook_background_queue(hook, &writes, writer),
                                      .sweeps = hook_background_queue(hook, &sweeps, writer),
                                      .unswept = hook_own_json(hook, json_object()),
                                      .changed = hook_own_json(hook, json_object()),
                                      .swept = hook_own_json(hook, json_object())};
    return hook_own(hook, writer, stop);
}

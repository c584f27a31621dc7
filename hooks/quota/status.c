#include "hooks/quota/status.h"

#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "hooks/quota/outside_charges.h"
#include "hooks/webhook/aggregation.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    PUBLISH_MS = 1000,
    ORPHAN_MS = 2000, /* the watch on quotas may lag behind the one on ledgers */
};

/* What has been said of one quota. */
struct entry {
    const struct quota *quota;
    bool is_stale;
    uint64_t stored_hash;  /* of its status */
    uint64_t written_hash; /* of the last status that this replica sent */
    struct outside_charges outside;
    uint64_t reported_hash; /* of the last problem that was made an Event */
};

struct status_writer {
    struct status_sources sources;
    struct informer *apiservices;
    struct map entries;     /* by the name of the quota */
    struct queue *statuses; /* likewise */
    struct queue *events;   /* likewise */
    struct queue *orphans;  /* by the name of the ledger */
};

static uint64_t hash_status(const json_t *status)
{
    AUTO_FREE char *text = json_dumps(status, JSON_COMPACT | JSON_SORT_KEYS);
    return text_hash(text ? text : "");
}

static struct entry *entry_of(struct status_writer *writer, const struct quota *quota)
{
    struct entry *entry = map_get(&writer->entries, quota->name);
    if (!entry) {
        entry = memory_alloc(sizeof *entry);
        entry->quota = quota;
        map_add(&writer->entries, quota->name, entry);
    }
    return entry;
}

static const char *subject_of(struct arena *arena, const char *part, const char *name)
{
    return arena_format(arena, "%s of ClusterResourceQuota %s", part, name);
}

static void free_entry(void *value)
{
    struct entry *entry = value;
    if (entry)
        outside_charges_clear(&entry->outside);
    free(entry);
}

/* This is done at each change, as an object that comes and goes between two writes was counted too.
 */
static void settle_outside(const struct status_writer *writer, struct entry *entry)
{
    if (json_object_size(entry->outside.held) == 0 || !status_may_write(&writer->sources))
        return;
    outside_charges_settle(
        &entry->outside, leader_usage(writer->sources.leader, entry->quota, NULL), clock_now_ms());
    entry->is_stale = true;
}

/* A new set of the quota's names that another server enforces, or might for all that is known. */
static json_t *find_outside_names(const struct status_writer *writer, const struct quota *quota)
{
    json_t *apiservices = informer_list(writer->apiservices, "");
    json_auto_t *groups = aggregation_find_groups(apiservices);
    json_t *names = json_object();
    FOR_EACH(limit, &quota->spec.hard) {
        const char *resource = footprint_resource_of(limit->name);
        const char *dot = resource ? strchr(resource, '.') : NULL;
        if (dot && (!apiservices || json_object_get(groups, dot + 1)))
            json_object_set(names, limit->name, json_true());
    }
    return names;
}

void status_writer_note_usage(struct status_writer *writer, const struct quota *quota)
{
    struct entry *entry = entry_of(writer, quota);
    entry->is_stale = true;
    settle_outside(writer, entry);
}

void status_writer_note_stored(struct status_writer *writer, const struct quota *quota,
                               const json_t *status)
{
    struct entry *entry = entry_of(writer, quota);
    uint64_t hash = hash_status(status);
    json_auto_t *names = find_outside_names(writer, quota);
    /* A write that holds only for one version is lost to any change. */
    entry->is_stale = entry->is_stale || hash != entry->stored_hash || entry->outside.stored;
    entry->stored_hash = hash;
    outside_charges_note(&entry->outside, status, names, hash == entry->written_hash,
                         clock_now_ms());
    entry->written_hash = 0;
    settle_outside(writer, entry);
}

void status_writer_note_removed(struct status_writer *writer, const struct quota *quota)
{
    free_entry(map_remove(&writer->entries, quota->name));
}

/* `namespace` is NULL for the total. */
static json_t *format_share(struct leader *leader, const struct quota *quota, json_t *hard,
                            const char *namespace)
{
    const struct usage *share = leader_usage(leader, quota, namespace);
    AUTO_USAGE struct usage used = {0};
    FOR_EACH(limit, &quota->spec.hard) {
        const struct quantity *amount = share ? usage_find(share, limit->name) : NULL;
        if (leader_counter_state(leader, limit->name) == COUNTER_SYNCED)
            *usage_open(&used, limit->name) = amount ? *amount : quantity_of(0);
    }
    return json_pack("{s:O, s:o}", "hard", hard, "used", usage_to_json(&used));
}

json_t *status_format_share(const struct status_sources *sources, const struct quota *quota,
                            const char *namespace)
{
    json_auto_t *hard = usage_to_json(&quota->spec.hard);
    return format_share(sources->leader, quota, hard, namespace);
}

static json_t *format_status(const struct status_sources *sources, const struct quota *quota)
{
    AUTO_ARENA struct arena arena = {0};
    const struct map *selected = mapping_namespaces_of(store_mapping(sources->store), quota->name);
    const char *namespace = NULL;
    struct texts names = {0};
    MAP_EACH(namespace, selected)
        texts_add(&arena, &names, namespace);
    texts_sort(&names);
    json_auto_t *hard = usage_to_json(&quota->spec.hard);
    json_t *shares = json_array();
    FOR_EACH(name, &names)
        json_array_append_new(shares, json_pack("{s:s, s:o}", "namespace", *name, "status",
                                                format_share(sources->leader, quota, hard, *name)));
    return json_pack("{s:o, s:o}", "total", format_share(sources->leader, quota, hard, NULL),
                     "namespaces", shares);
}

bool status_is_in_force(const struct status_sources *sources, const struct quota *quota)
{
    const json_t *in_effect = sources->hook->context->limited.in_effect;
    const json_t *ledger = ledgers_get(sources->ledgers, quota->ledger_name)->content;
    FOR_EACH(limit, &quota->spec.hard) {
        const char *resource = footprint_resource_of(limit->name);
        const char *second = store_second_resource_of(sources->store, limit->name);
        enum counter_state state = leader_counter_state(sources->leader, limit->name);
        if (state == COUNTER_PENDING || (second && !json_object_get(in_effect, second)) ||
            (resource && !json_object_get(in_effect, resource)) ||
            (state == COUNTER_SYNCED && !json_object_get(json_at(ledger, "settled"), limit->name)))
            return false;
    }
    return ledger_generation(ledger) == quota->generation;
}

bool status_may_write(const struct status_sources *sources)
{
    return leader_is_counting(sources->leader) && store_is_current(sources->store);
}

static bool publish_status(struct task *task)
{
    struct status_writer *writer = task->context;
    struct arena *arena = &task->arena;
    struct entry *entry = map_get(&writer->entries, task->key);
    if (!entry)
        return ensure_needless(task, subject_of(arena, "status", task->key));
    const struct quota *quota = entry->quota;
    entry->is_stale =
        !status_may_write(&writer->sources) || !status_is_in_force(&writer->sources, quota);
    json_auto_t *status = entry->is_stale ? NULL : format_status(&writer->sources, quota);
    outside_charges_apply(&entry->outside, status);
    uint64_t hash = hash_status(status);
    if (!status || hash == entry->stored_hash)
        return ensure_needless(task, subject_of(arena, "status", task->key));
    json_auto_t *patch =
        json_pack("[{s:s, s:s, s:s}, {s:s, s:s, s:O}]", "op", "test", "path", "/metadata/uid",
                  "value", quota->uid, "op", "add", "path", "/status", "value", status);
    entry->written_hash = hash;
    if (entry->outside.stored)
        json_array_append_new(patch, json_pack("{s:s, s:s, s:o}", "op", "replace", "path",
                                               "/metadata/resourceVersion", "value",
                                               json_sprintf("%" PRId64, quota->version)));
    struct api_request request = {
        .method = "PATCH",
        .path = arena_format(arena, QUOTA_COLLECTION "/%s/status", api_escape(arena, quota->name)),
        .accept = API_METADATA_ONLY("PartialObjectMetadata"),
        .content_type = "application/json-patch+json",
        .body = patch};
    return ensure_last_write(task, subject_of(arena, "status", task->key), request);
}

static const char *find_problem(struct arena *arena, const struct leader *leader,
                                const struct quota *quota)
{
    struct texts names = {0};
    FOR_EACH(limit, &quota->spec.hard) {
        enum counter_state state = leader_counter_state(leader, limit->name);
        if (state == COUNTER_PENDING)
            return NULL;
        if (state == COUNTER_FAILING)
            texts_add(arena, &names, arena_format(arena, "%s (its API fails)", limit->name));
        else if (state != COUNTER_SYNCED)
            texts_add(arena, &names, limit->name);
    }
    if (names.count == 0)
        return quota->problem;
    return arena_format(arena, "nothing here can count: %.800s", texts_join(arena, &names, ", "));
}

/* The Event is named for its message, so that another leader does not make it again. */
static bool report_problem(struct task *task)
{
    const struct status_sources *sources = task->context;
    struct arena *arena = &task->arena;
    const struct quota *quota = store_quota(sources->store, task->key);
    const char *problem = quota ? find_problem(arena, sources->leader, quota) : NULL;
    if (!problem)
        return ensure_needless(task, subject_of(arena, "Event", task->key));
    json_auto_t *event = object_new_event(
        arena_format(arena, "%s.%016" PRIx64, quota->ledger_name, text_hash(problem)),
        json_pack("{s:s, s:s, s:s, s:s}", "apiVersion", QUOTA_GROUP "/v1", "kind",
                  "ClusterResourceQuota", "name", quota->name, "uid", quota->uid),
        "Warning", quota->problem ? "InvalidQuota" : "UncountedResource", problem);
    return ensure_last_write(task, subject_of(arena, "Event", task->key),
                             api_store_request(arena, "/api/v1/namespaces/default/events", event));
}

/* A new set of the names of the ledgers that have no quota. */
static json_t *find_orphans(const struct status_sources *sources)
{
    json_t *orphans = json_object();
    const struct stored_ledger *ledger = NULL;
    const struct quota *quota = NULL;
    MAP_EACH(ledger, ledgers_all(sources->ledgers))
        if (ledger->content)
            json_object_set(orphans, ledger->name, json_true());
    MAP_EACH(quota, store_quotas(sources->store))
        json_object_del(orphans, quota->ledger_name);
    return orphans;
}

static bool delete_orphan(struct task *task)
{
    const struct status_sources *sources = task->context;
    json_auto_t *orphans = status_may_write(sources) ? find_orphans(sources) : NULL;
    const char *subject =
        arena_format(&task->arena, "deleting ConfigMap " LEDGER_NAMESPACE "/%s", task->key);
    const char *path = arena_format(&task->arena, LEDGER_COLLECTION "/%s", task->key);
    if (json_object_get(orphans, task->key))
        return ensure_last_write(task, subject,
                                 (struct api_request){.method = "DELETE", .path = path});
    return ensure_needless(task, subject);
}

static void check_entry(struct status_writer *writer, struct entry *entry)
{
    AUTO_ARENA struct arena arena = {0};
    const struct quota *quota = entry->quota;
    const char *problem = find_problem(&arena, writer->sources.leader, quota);
    if (problem && text_hash(problem) != entry->reported_hash) {
        entry->reported_hash = text_hash(problem);
        if (!quota->problem)
            log_warning("ClusterResourceQuota %s: %s", quota->name, problem);
        queue_add(writer->events, quota->name, 0);
    }
    settle_outside(writer, entry);
    if (entry->is_stale)
        queue_add(writer->statuses, quota->name, 0);
}

void status_writer_tick(struct status_writer *writer)
{
    if (!status_may_write(&writer->sources))
        return;
    struct entry *entry = NULL;
    MAP_EACH(entry, &writer->entries)
        check_entry(writer, entry);
    json_auto_t *orphans = find_orphans(&writer->sources);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(orphans, name, value)
        queue_add(writer->orphans, name, ORPHAN_MS);
}

static void release(void *writer)
{
    map_clear(&((struct status_writer *)writer)->entries, free_entry);
}

struct status_writer *status_writer_new(struct status_sources sources)
{
    static const struct queue_type statuses = {.reconcile = publish_status,
                                               .key_gap_ms = PUBLISH_MS};
    static const struct queue_type events = {.reconcile = report_problem};
    static const struct queue_type orphans = {.reconcile = delete_orphan};
    struct hook *hook = sources.hook;
    struct status_writer *writer = arena_alloc(&hook->arena, sizeof *writer);
    writer->sources = sources;
    writer->apiservices =
        informer_start(hook, &all_apiservices, (struct subscriber){.is_optional = true});
    writer->statuses = hook_background_queue(hook, &statuses, writer);
    writer->events = hook_background_queue(hook, &events, &writer->sources);
    writer->orphans = hook_background_queue(hook, &orphans, &writer->sources);
    return hook_own(hook, writer, release);
}

#include "hooks/quota/status.h"

#include "hooks/quota/resource.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    PUBLISH_MS = 1000,
    RETRY_MS = 5000,
    ORPHAN_MS = 2000, /* the watch on quotas may lag behind the one on ledgers */
};

/* What has been said of one quota. */
struct entry {
    const struct quota *quota;
    bool is_stale;
    uint64_t stored_hash;   /* of its status */
    uint64_t reported_hash; /* of the last problem that was made an Event */
    int64_t due_ms;
};

struct status_writer {
    struct status_sources sources;
    struct map entries; /* by the name of the quota, the longest unserved first */
    json_t *orphans;    /* since when each ledger has had no quota */
    struct api_call call;
    char *subject; /* the name of the quota that the call is about, or NULL */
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

static void notice(const struct status_writer *writer, const char *name, const char *failure)
{
    AUTO_FREE char *subject = memory_format("status of ClusterResourceQuota %s", name);
    hook_notice(writer->sources.hook, subject, failure);
}

void status_writer_note_usage(struct status_writer *writer, const struct quota *quota)
{
    entry_of(writer, quota)->is_stale = true;
}

void status_writer_note_stored(struct status_writer *writer, const struct quota *quota,
                               const json_t *status)
{
    struct entry *entry = entry_of(writer, quota);
    uint64_t hash = hash_status(status);
    entry->is_stale = entry->is_stale || hash != entry->stored_hash;
    entry->stored_hash = hash;
}

void status_writer_note_removed(struct status_writer *writer, const struct quota *quota)
{
    notice(writer, quota->name, NULL);
    free(map_remove(&writer->entries, quota->name));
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
    const json_t *ledger = ledgers_get(sources->ledgers, quota->ledger_name)->content;
    FOR_EACH(limit, &quota->spec.hard) {
        const char *resource = footprint_resource_of(limit->name);
        enum counter_state state = leader_counter_state(sources->leader, limit->name);
        if (state == COUNTER_PENDING ||
            (resource && !rules_are_in_effect(sources->rules, resource)) ||
            (state == COUNTER_SYNCED && !json_object_get(json_at(ledger, "settled"), limit->name)))
            return false;
    }
    return ledger_generation(ledger) == quota->generation;
}

static void on_reply(const struct api_reply *reply, void *context)
{
    struct status_writer *writer = context;
    AUTO_FREE char *name = STEAL(writer->subject);
    struct entry *entry = name ? map_get(&writer->entries, name) : NULL;
    /* 409 is an Event that exists, and 404 a quota or a ledger that has gone. */
    const char *failure = reply->status == 409 || reply->status == 404 ? NULL : reply->failure;
    if (entry)
        notice(writer, name, failure);
    if (entry && failure) {
        entry->is_stale = true;
        entry->reported_hash = 0;
        entry->due_ms = clock_now_ms() + RETRY_MS;
    }
    if (!reply->failure)
        status_writer_run(writer);
}

static void send_about(struct status_writer *writer, const struct quota *quota,
                       struct api_request request)
{
    memory_set_text(&writer->subject, quota ? quota->name : NULL);
    request.on_reply = on_reply;
    request.context = writer;
    api_send(&writer->sources.hook->context->api, &request, &writer->call);
}

static bool publish_status(struct status_writer *writer, struct entry *entry)
{
    const struct quota *quota = entry->quota;
    if (!entry->is_stale || !status_is_in_force(&writer->sources, quota))
        return false;
    json_auto_t *status = format_status(&writer->sources, quota);
    entry->is_stale = false;
    if (hash_status(status) == entry->stored_hash)
        return false;
    entry->due_ms = clock_now_ms() + PUBLISH_MS;
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *patch =
        json_pack("[{s:s, s:s, s:s}, {s:s, s:s, s:O}]", "op", "test", "path", "/metadata/uid",
                  "value", quota->uid, "op", "add", "path", "/status", "value", status);
    send_about(writer, quota,
               (struct api_request){.method = "PATCH",
                                    .path = arena_format(&arena, QUOTA_COLLECTION "/%s/status",
                                                         api_escape(&arena, quota->name)),
                                    .accept = API_METADATA_ONLY("PartialObjectMetadata"),
                                    .content_type = "application/json-patch+json",
                                    .body = patch});
    return true;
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
static bool report_problem(struct status_writer *writer, struct entry *entry)
{
    AUTO_ARENA struct arena arena = {0};
    const struct quota *quota = entry->quota;
    const char *problem = find_problem(&arena, writer->sources.leader, quota);
    if (!problem || text_hash(problem) == entry->reported_hash)
        return false;
    entry->reported_hash = text_hash(problem);
    if (!quota->problem)
        log_warning("ClusterResourceQuota %s: %s", quota->name, problem);
    json_auto_t *event = object_new_event(
        arena_format(&arena, "%s.%016" PRIx64, quota->ledger_name, entry->reported_hash),
        json_pack("{s:s, s:s, s:s, s:s}", "apiVersion", QUOTA_GROUP "/v1", "kind",
                  "ClusterResourceQuota", "name", quota->name, "uid", quota->uid),
        "Warning", quota->problem ? "InvalidQuota" : "UncountedResource", problem);
    send_about(writer, quota,
               (struct api_request){
                   .method = "POST", .path = "/api/v1/namespaces/default/events", .body = event});
    return true;
}

static void update_orphans(struct status_writer *writer)
{
    json_auto_t *earlier = writer->orphans;
    const struct stored_ledger *ledger = NULL;
    const struct quota *quota = NULL;
    writer->orphans = json_object();
    MAP_EACH(ledger, ledgers_all(writer->sources.ledgers)) {
        json_t *since = json_object_get(earlier, ledger->name);
        if (ledger->content)
            json_object_set_new(writer->orphans, ledger->name,
                                since ? json_incref(since) : json_integer(clock_now_ms()));
    }
    MAP_EACH(quota, store_quotas(writer->sources.store))
        json_object_del(writer->orphans, quota->ledger_name);
}

static void delete_an_orphan(struct status_writer *writer)
{
    const char *name = NULL;
    json_t *since = NULL;
    update_orphans(writer);
    json_object_foreach(writer->orphans, name, since) {
        if (clock_now_ms() - json_integer_value(since) > ORPHAN_MS) {
            AUTO_FREE char *path = memory_format(LEDGER_COLLECTION "/%s", name);
            json_integer_set(since, clock_now_ms());
            send_about(writer, NULL, (struct api_request){.method = "DELETE", .path = path});
            return;
        }
    }
}

void status_writer_run(struct status_writer *writer)
{
    if (writer->call.transfer || !leader_is_counting(writer->sources.leader) ||
        !store_is_current(writer->sources.store))
        return;
    struct entry *entry = NULL;
    int64_t now_ms = clock_now_ms();
    MAP_EACH(entry, &writer->entries) {
        if (now_ms >= entry->due_ms &&
            (report_problem(writer, entry) || publish_status(writer, entry))) {
            /* To the back, so that busy ones cannot starve the rest. */
            const char *name = entry->quota->name;
            map_add(&writer->entries, name, map_remove(&writer->entries, name));
            return;
        }
    }
    delete_an_orphan(writer);
}

struct status_writer *status_writer_new(struct status_sources sources)
{
    struct status_writer *writer = memory_alloc(sizeof *writer);
    writer->sources = sources;
    return writer;
}

void status_writer_free(struct status_writer *writer)
{
    api_cancel(&writer->call);
    map_clear(&writer->entries, free);
    json_decref(writer->orphans);
    free(writer->subject);
    free(writer);
}

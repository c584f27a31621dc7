#include "hooks/quota/controller.h"

#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <inttypes.h>

enum {
    PUBLISH_MS = 1000,
    RETRY_MS = 5000,
    ORPHAN_MS = 2000, /* the watch on quotas may lag behind the one on ledgers */
};

uint64_t publisher_hash_status(const json_t *status)
{
    AUTO_FREE char *text = json_dumps(status, JSON_COMPACT | JSON_SORT_KEYS);
    return text_hash(text ? text : "");
}

static json_t *format_share(const struct office *office, const struct quota *quota, json_t *hard,
                            const struct usage *share)
{
    AUTO_USAGE struct usage used = {0};
    FOR_EACH(limit, &quota->spec.hard) {
        const struct quantity *amount = share ? usage_find(share, limit->name) : NULL;
        if (holder_state_of(office, limit->name) == COUNTER_SYNCED)
            *usage_open(&used, limit->name) = amount ? *amount : quantity_of(0);
    }
    return json_pack("{s:O, s:o}", "hard", hard, "used", usage_to_json(&used));
}

static json_t *format_status(const struct office *office, const struct quota *quota)
{
    AUTO_ARENA struct arena arena = {0};
    const struct party *party = mapping_quota(&office->mapping, quota->name);
    const struct party *namespace = NULL;
    struct texts names = {0};
    if (party)
        MAP_EACH(namespace, &party->partners)
            texts_add(&arena, &names, namespace->name);
    texts_sort(&names);
    json_auto_t *hard = usage_to_json(&quota->spec.hard);
    json_t *shares = json_array();
    FOR_EACH(name, &names)
        json_array_append_new(
            shares, json_pack("{s:s, s:o}", "namespace", *name, "status",
                              format_share(office, quota, hard, map_get(&quota->shares, *name))));
    return json_pack("{s:o, s:o}", "total", format_share(office, quota, hard, &quota->total),
                     "namespaces", shares);
}

/* So that a status that equals the spec means that it is enforced. */
static bool is_in_force(const struct office *office, const struct quota *quota)
{
    const struct ledger *ledger = map_get(&office->ledgers, quota->ledger_name);
    const json_t *content = ledger ? ledger->content : NULL;
    FOR_EACH(limit, &quota->spec.hard) {
        const char *resource = footprint_resource_of(limit->name);
        enum counter_state state = holder_state_of(office, limit->name);
        if (state == COUNTER_PENDING ||
            (resource && !json_object_get(office->enforced, resource)) ||
            (state == COUNTER_SYNCED && !json_object_get(json_at(content, "settled"), limit->name)))
            return false;
    }
    return ledger_generation(content) == quota->generation;
}

static void on_published(const struct api_reply *reply, void *context)
{
    struct office *office = context;
    AUTO_FREE char *name = STEAL(office->publishing_name);
    struct quota *quota = name ? map_get(&office->quotas, name) : NULL;
    /* 409 is an Event that exists, and 404 a quota or a ledger that has gone. */
    const char *failure = reply->status == 409 || reply->status == 404 ? NULL : reply->failure;
    if (quota) {
        AUTO_FREE char *subject = memory_format(STATUS_SUBJECT, name);
        hook_notice(office->hook, subject, failure);
    }
    if (quota && failure) {
        quota->needs_publishing = true;
        quota->reported_hash = 0;
        quota->publish_after_ms = clock_now_ms() + RETRY_MS;
    }
    if (!reply->failure)
        publisher_run(office);
}

static void send_about(struct office *office, const struct quota *quota, struct api_request request)
{
    memory_set_text(&office->publishing_name, quota ? quota->name : NULL);
    request.on_reply = on_published;
    request.context = office;
    api_send(&office->hook->context->api, &request, &office->publishing);
}

static bool publish_status(struct office *office, struct quota *quota)
{
    if (!quota->needs_publishing || !is_in_force(office, quota))
        return false;
    holder_update_shares(office, quota);
    json_auto_t *status = format_status(office, quota);
    quota->needs_publishing = false;
    if (publisher_hash_status(status) == quota->status_hash)
        return false;
    quota->publish_after_ms = clock_now_ms() + PUBLISH_MS;
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *patch =
        json_pack("[{s:s, s:s, s:s}, {s:s, s:s, s:O}]", "op", "test", "path", "/metadata/uid",
                  "value", quota->uid, "op", "add", "path", "/status", "value", status);
    send_about(office, quota,
               (struct api_request){.method = "PATCH",
                                    .path = arena_format(&arena, QUOTA_COLLECTION "/%s/status",
                                                         api_escape(&arena, quota->name)),
                                    .accept = API_METADATA_ONLY("PartialObjectMetadata"),
                                    .content_type = "application/json-patch+json",
                                    .body = patch});
    return true;
}

static const char *find_problem(struct arena *arena, const struct office *office,
                                const struct quota *quota)
{
    struct texts names = {0};
    FOR_EACH(limit, &quota->spec.hard) {
        enum counter_state state = holder_state_of(office, limit->name);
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

/* The Event is named for its message, so that another holder does not make it again. */
static bool report_problem(struct office *office, struct quota *quota)
{
    AUTO_ARENA struct arena arena = {0};
    const char *problem = find_problem(&arena, office, quota);
    if (!problem || text_hash(problem) == quota->reported_hash)
        return false;
    quota->reported_hash = text_hash(problem);
    if (!quota->problem)
        log_warning("ClusterResourceQuota %s: %s", quota->name, problem);
    json_auto_t *event = object_new_event(
        arena_format(&arena, "%s.%016" PRIx64, quota->ledger_name, quota->reported_hash),
        json_pack("{s:s, s:s, s:s, s:s}", "apiVersion", QUOTA_GROUP "/v1", "kind",
                  "ClusterResourceQuota", "name", quota->name, "uid", quota->uid),
        "Warning", quota->problem ? "InvalidQuota" : "UncountedResource", problem);
    send_about(office, quota,
               (struct api_request){
                   .method = "POST", .path = "/api/v1/namespaces/default/events", .body = event});
    return true;
}

static void delete_an_orphan(struct office *office)
{
    struct quota *quota = NULL;
    struct ledger *ledger = NULL;
    int64_t now_ms = clock_now_ms();
    MAP_EACH(quota, &office->quotas)
        if ((ledger = map_get(&office->ledgers, quota->ledger_name)))
            ledger->owned_ms = now_ms;
    MAP_EACH(ledger, &office->ledgers) {
        if (ledger->owned_ms != 0 && now_ms - ledger->owned_ms <= ORPHAN_MS)
            continue;
        bool is_orphan = ledger->owned_ms != 0 && ledger->content;
        ledger->owned_ms = now_ms;
        if (is_orphan) {
            AUTO_FREE char *path = memory_format(LEDGER_COLLECTION "/%s", ledger->name);
            send_about(office, NULL, (struct api_request){.method = "DELETE", .path = path});
            return;
        }
    }
}

void publisher_run(struct office *office)
{
    if (office->publishing.transfer || office->term == 0 ||
        office->term != lease_term(office->lease) || !books_are_synced(office))
        return;
    struct quota *quota = NULL;
    int64_t now_ms = clock_now_ms();
    MAP_EACH(quota, &office->quotas) {
        if (now_ms >= quota->publish_after_ms &&
            (report_problem(office, quota) || publish_status(office, quota))) {
            /* To the back, so that busy ones cannot starve the rest. */
            map_add(&office->quotas, quota->name, map_remove(&office->quotas, quota->name));
            return;
        }
    }
    delete_an_orphan(office);
}

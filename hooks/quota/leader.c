/* A new leader first writes its term into every ledger, which the old one then refuses to settle,
 * and only after that lists the objects. So its count has all that the old one had seen, and it
 * never lowers usage from an older view. */
#include "hooks/quota/leader.h"

#include "hooks/quota/charges.h"
#include "hooks/quota/shares.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/kube/lease.h"

#include <stdlib.h>

#define LEASE_NAME "davit-cluster-quota"

enum {
    SETTLE_MS = 200
};

struct leader {
    struct hook *hook;
    const struct store *store;
    const struct ledgers *ledgers;
    struct leader_events events;
    struct lease *lease;
    int64_t term; /* while counting: the term that every ledger was fenced with */
    bool has_retired;
    struct map counters; /* by resource */
    struct map counts;   /* by the name of the quota */
};

/* What is known of one quota. */
struct count {
    struct shares *shares;
    json_t *first_seen;   /* when each charge was, by its review */
    bool must_start_over; /* its ledger was not yet fenced when the counting began */
    int64_t settled_ms;
    int64_t higher_term; /* than ours, that its ledger had at this version */
    int64_t higher_version;
};

static struct count *count_of(struct leader *leader, const struct quota *quota)
{
    struct count *count = map_get(&leader->counts, quota->name);
    if (!count) {
        count = memory_alloc(sizeof *count);
        count->shares = shares_new();
        map_add(&leader->counts, quota->name, count);
    }
    return count;
}

static void free_count(void *value)
{
    struct count *count = value;
    shares_free(count->shares);
    json_decref(count->first_seen);
    free(count);
}

void leader_note_selection(struct leader *leader, const struct quota *quota, const char *namespace)
{
    if (leader->term == 0)
        return;
    shares_mark_stale(count_of(leader, quota)->shares, namespace);
    leader->events.on_usage(quota, leader->events.context);
}

static void settle_soon(struct leader *leader, const struct quota *quota)
{
    count_of(leader, quota)->settled_ms = 0;
    if (leader->term != 0)
        leader->events.on_usage(quota, leader->events.context);
}

void leader_note_spec(struct leader *leader, const struct quota *quota)
{
    const struct map *selected = mapping_namespaces_of(store_mapping(leader->store), quota->name);
    const char *namespace = NULL;
    settle_soon(leader, quota);
    MAP_EACH(namespace, selected)
        leader_note_selection(leader, quota, namespace);
}

void leader_note_removed(struct leader *leader, const struct quota *quota)
{
    free_count(count_of(leader, quota));
    map_remove(&leader->counts, quota->name);
}

static bool is_listing(const struct leader *leader)
{
    const struct counter *counter = NULL;
    MAP_EACH(counter, &leader->counters)
        if (counter_state(counter) == COUNTER_PENDING)
            return true;
    return false;
}

static void on_count_changed(const char *namespace, void *context)
{
    struct leader *leader = context;
    if (namespace) {
        const struct map *names = mapping_quotas_of(store_mapping(leader->store), namespace);
        const char *name = NULL;
        MAP_EACH(name, names) {
            leader_note_selection(leader, store_quota(leader->store, name), namespace);
            if (!is_listing(leader))
                leader->events.on_share(name, namespace, leader->events.context);
        }
        return;
    }
    const struct quota *quota = NULL;
    MAP_EACH(quota, store_quotas(leader->store))
        settle_soon(leader, quota);
    leader->events.on_counter_state(leader->events.context);
}

static struct quota_view view_of(const struct leader *leader, const struct quota *quota)
{
    return (struct quota_view){
        quota, mapping_namespaces_of(store_mapping(leader->store), quota->name), &leader->counters};
}

const struct usage *leader_usage(struct leader *leader, const struct quota *quota,
                                 const char *namespace)
{
    return shares_usage(count_of(leader, quota)->shares, view_of(leader, quota), namespace);
}

enum counter_state leader_counter_state(const struct leader *leader, const char *name)
{
    const char *resource = footprint_resource_of(name);
    const char *second = store_second_resource_of(leader->store, name);
    enum counter_state state =
        second ? counter_state(map_get(&leader->counters, second)) : COUNTER_SYNCED;
    if (state == COUNTER_PENDING || state == COUNTER_FAILING)
        return state;
    return resource ? counter_state(map_get(&leader->counters, resource)) : COUNTER_UNCOUNTABLE;
}

static void settle_totals(struct leader *leader, const struct quota *quota, json_t *draft)
{
    const struct usage *total = leader_usage(leader, quota, NULL);
    bool is_same_spec = ledger_generation(draft) == quota->generation;
    AUTO_USAGE struct usage before = {0};
    AUTO_USAGE struct usage settled = {0};
    json_t *uncounted = json_array();
    usage_add_json(&before, is_same_spec ? json_at(draft, "settled") : NULL);
    FOR_EACH(limit, &quota->spec.hard) {
        enum counter_state state = leader_counter_state(leader, limit->name);
        const struct quantity *counted = usage_find(total, limit->name);
        if (state == COUNTER_UNCOUNTABLE)
            json_array_append_new(uncounted, json_string(limit->name));
        else if (state == COUNTER_SYNCED)
            *usage_open(&settled, limit->name) = counted ? *counted : quantity_of(0);
        else if (usage_find(&before, limit->name))
            *usage_open(&settled, limit->name) = *usage_find(&before, limit->name);
    }
    json_object_set_new(draft, "generation", json_integer(quota->generation));
    json_object_set_new(draft, "settled", usage_to_json(&settled));
    json_object_set_new(draft, "uncounted", uncounted);
}

static void stop_counting(struct leader *leader)
{
    leader->term = 0;
    map_clear(&leader->counters, counter_stop);
}

/* A higher term is a successor's, unless we have renewed the Lease since it was written. It then
 * comes from another etcd, whose keys were copied here and whose revisions ran further. */
static bool has_successor(struct leader *leader, const struct quota *quota, int64_t stored_term)
{
    struct count *count = count_of(leader, quota);
    if (stored_term <= lease_term(leader->lease))
        return false;
    if (count->higher_term != stored_term) {
        count->higher_term = stored_term;
        count->higher_version = ledgers_get(leader->ledgers, quota->ledger_name)->version;
    }
    if (lease_version(leader->lease) <= count->higher_version)
        return true;
    if (!count->must_start_over)
        log_warning("ClusterResourceQuota %s: its ledger comes from an etcd with other revisions; "
                    "counting again",
                    quota->name);
    return false;
}

void leader_settle(struct leader *leader, const struct quota *quota, json_t **draft)
{
    int64_t term = lease_term(leader->lease);
    if (term == 0 || !store_is_current(leader->store))
        return;
    struct count *count = count_of(leader, quota);
    count->settled_ms = clock_now_ms();
    if (ledgers_get(leader->ledgers, quota->ledger_name)->version == 0)
        *draft = ledger_new(term);
    if (!*draft || has_successor(leader, quota, ledger_term(*draft)))
        return;
    if (ledger_term(*draft) != term) {
        json_object_set_new(*draft, "term", json_integer(term));
        count->must_start_over = true;
        return;
    }
    count->higher_term = 0;
    if (count->must_start_over)
        stop_counting(leader);
    if (leader->term != term || ledger_generation(*draft) > quota->generation)
        return;
    settle_totals(leader, quota, *draft);
    struct charge_sweep sweep = {view_of(leader, quota), store_limited(leader->store), term,
                                 count->settled_ms};
    charges_sweep(&sweep, &count->first_seen, *draft);
}

bool leader_wants_to_settle(const struct leader *leader, const struct quota *quota)
{
    const struct count *count = map_get(&leader->counts, quota->name);
    return leader_holds_lease(leader) &&
           (!count || clock_now_ms() - count->settled_ms >= SETTLE_MS);
}

static bool is_unfenced(const struct stored_ledger *ledger, int64_t term)
{
    return ledger->content && ledger_term(ledger->content) < term;
}

/* One that cannot be written holds up only its own quota. */
static bool has_fenced_all(const struct leader *leader, int64_t term)
{
    const struct quota *quota = NULL;
    MAP_EACH(quota, store_quotas(leader->store)) {
        const struct stored_ledger *ledger = ledgers_get(leader->ledgers, quota->ledger_name);
        if (is_unfenced(ledger, term) && ledger->retry_at_ms == 0)
            return false;
    }
    return true;
}

static void start_counting(struct leader *leader, int64_t term)
{
    const struct quota *quota = NULL;
    stop_counting(leader);
    leader->term = term;
    MAP_EACH(quota, store_quotas(leader->store)) {
        struct count *count = count_of(leader, quota);
        count->must_start_over =
            is_unfenced(ledgers_get(leader->ledgers, quota->ledger_name), term);
        shares_forget(count->shares); /* a namespace may have left while we were not counting */
        leader_note_spec(leader, quota);
    }
}

static void tick_counters(struct leader *leader)
{
    struct counter_owner owner = {leader->hook, on_count_changed, leader,
                                  store_classes(leader->store), &leader->counters};
    json_t *limited = store_limited(leader->store);
    struct counter *counter = NULL;
    const char *resource = NULL;
    json_t *value = NULL;
    MAP_EACH(counter, &leader->counters) {
        if (json_object_get(limited, counter_resource(counter)))
            counter_tick(counter);
        else
            counter_stop(map_remove(&leader->counters, counter_resource(counter)));
    }
    json_object_foreach(limited, resource, value)
        if (!map_get(&leader->counters, resource))
            map_add(&leader->counters, resource, counter_start(resource, owner));
}

static void resign(struct leader *leader)
{
    stop_counting(leader);
    lease_stop(STEAL(leader->lease));
}

void leader_tick(struct leader *leader, bool has_other_work)
{
    const struct hook_context *context = leader->hook->context;
    if (leader->has_retired)
        return;
    /* With no quota there is no election, so that an idle cluster sees no writes. */
    if (map_count(store_quotas(leader->store)) + map_count(ledgers_all(leader->ledgers)) == 0 &&
        !has_other_work) {
        resign(leader);
        return;
    }
    /* Until the server is ready, discovery may not know a resource that has to be counted. */
    if (context->stage != AFTER_READY)
        return;
    if (!leader->lease) {
        AUTO_FREE char *identity = lease_make_identity(context->inputs.webhook_port);
        leader->lease =
            lease_start(context->loop, context->api, LEDGER_NAMESPACE, LEASE_NAME, identity);
    }
    int64_t term = lease_term(leader->lease);
    if (term == 0 || !has_fenced_all(leader, term)) {
        stop_counting(leader);
        return;
    }
    if (leader->term != term)
        start_counting(leader, term);
    tick_counters(leader);
}

static void on_released(void *context)
{
    struct leader *leader = context;
    resign(leader);
    hook_note_retired(leader->hook);
}

bool leader_retire(struct leader *leader)
{
    leader->has_retired = true;
    if (!leader_holds_lease(leader)) {
        resign(leader);
        return false;
    }
    stop_counting(leader);
    lease_release(leader->lease, on_released, leader);
    return true;
}

bool leader_holds_lease(const struct leader *leader)
{
    return lease_term(leader->lease) != 0;
}

bool leader_is_changing(const struct leader *leader)
{
    return leader->term != lease_term(leader->lease);
}

bool leader_is_counting(const struct leader *leader)
{
    return leader->term != 0 && !leader_is_changing(leader);
}

static void release(void *resource)
{
    struct leader *leader = resource;
    resign(leader);
    map_clear(&leader->counts, free_count);
}

struct leader *leader_new(struct hook *hook, const struct store *store,
                          const struct ledgers *ledgers, struct leader_events events)
{
    struct leader *leader = arena_alloc(&hook->arena, sizeof *leader);
    *leader = (struct leader){.hook = hook, .store = store, .ledgers = ledgers, .events = events};
    return hook_own(hook, leader, release);
}

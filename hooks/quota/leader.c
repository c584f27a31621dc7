/* A new leader first writes its term into every ledger, which the old one then refuses to settle,
 * and only after that lists the objects. So its count has all that the old one had seen, and it
 * never lowers usage from an older view. */
#include "hooks/quota/leader.h"

#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/kube/lease.h"

#include <stdlib.h>

#define LEASE_NAME "davit-cluster-quota"

enum {
    SETTLE_MS = 200,
    CHARGE_LIFE_MS = 45000, /* kube-apiserver gives up on a write after 34 s */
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
    struct map shares; /* the usage of each namespace that has any */
    struct usage total;
    json_t *stale_shares; /* the namespaces whose share must be worked out again, as keys */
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
        count->stale_shares = json_object();
        map_add(&leader->counts, quota->name, count);
    }
    return count;
}

static void free_share(void *share)
{
    usage_clear(share);
    free(share);
}

static void forget_shares(struct count *count)
{
    map_clear(&count->shares, free_share);
    usage_clear(&count->total);
}

static void free_count(void *value)
{
    struct count *count = value;
    forget_shares(count);
    json_decref(count->stale_shares);
    json_decref(count->first_seen);
    free(count);
}

void leader_note_selection(struct leader *leader, const struct quota *quota, const char *namespace)
{
    if (leader->term == 0)
        return;
    json_object_set(count_of(leader, quota)->stale_shares, namespace, json_true());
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

static bool selects(const struct leader *leader, const struct quota *quota, const char *namespace)
{
    return map_get(mapping_namespaces_of(store_mapping(leader->store), quota->name), namespace);
}

static struct count *update_shares(struct leader *leader, const struct quota *quota)
{
    struct count *count = count_of(leader, quota);
    const char *namespace = NULL;
    json_t *value = NULL;
    json_object_foreach(count->stale_shares, namespace, value) {
        struct usage *share = map_remove(&count->shares, namespace);
        const struct counter *counter = NULL;
        share = share ? share : memory_alloc(sizeof *share);
        usage_add(&count->total, share, -1);
        usage_clear(share);
        if (selects(leader, quota, namespace))
            MAP_EACH(counter, &leader->counters)
                counter_add_usage(counter, namespace, &quota->spec, share);
        usage_add(&count->total, share, 1);
        if (share->count > 0)
            map_add(&count->shares, namespace, share);
        else
            free(share);
    }
    json_object_clear(count->stale_shares);
    return count;
}

const struct usage *leader_usage(struct leader *leader, const struct quota *quota,
                                 const char *namespace)
{
    const struct count *count = update_shares(leader, quota);
    return namespace ? map_get(&count->shares, namespace) : &count->total;
}

enum counter_state leader_counter_state(const struct leader *leader, const char *name)
{
    const char *resource = footprint_resource_of(name);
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

static bool is_spent(const struct leader *leader, const struct quota *quota, const char *key,
                     const json_t *charge, int64_t age_ms)
{
    const char *resource = json_text_at(charge, "resource");
    const struct counter *counter = map_get(&leader->counters, resource);
    if (counter_state(counter) != COUNTER_SYNCED)
        return age_ms > CHARGE_LIFE_MS && !json_object_get(store_limited(leader->store), resource);
    enum charge_state state = counter_find_charge(counter, key, charge);
    /* Another replica may have seen the namespace join before we have. */
    return age_ms > CHARGE_LIFE_MS || state == CHARGE_DELETED ||
           (state == CHARGE_COUNTED && selects(leader, quota, json_text_at(charge, "namespace")));
}

static void mark_covered(const struct leader *leader, const struct quota *quota, json_t *charges,
                         const char *key)
{
    json_t *charge = json_object_get(charges, key);
    const struct counter *counter = map_get(&leader->counters, json_text_at(charge, "resource"));
    bool is_covered = ledger_key_is_create(key) && counter_state(counter) == COUNTER_SYNCED &&
                      selects(leader, quota, json_text_at(charge, "namespace")) &&
                      counter_covers_charge(counter, &quota->spec, charge);
    if (!is_covered && !json_at(charge, "covered"))
        return;
    json_t *copy = json_copy(charge); /* the stored ledger shares the old one */
    json_object_del(copy, "covered");
    if (is_covered)
        json_object_set_new(copy, "covered", json_integer(leader->term));
    json_object_set_new(charges, key, copy);
}

/* Ages are by this replica's own clock, from when it first saw each charge. */
static void drop_spent_charges(struct leader *leader, const struct quota *quota, json_t *draft)
{
    struct count *count = count_of(leader, quota);
    json_auto_t *earlier = count->first_seen;
    json_t *charges = json_at(draft, "charges");
    const char *key = NULL;
    json_t *charge = NULL;
    void *next = NULL;
    int64_t now_ms = clock_now_ms();
    count->first_seen = json_object();
    json_object_foreach_safe(charges, next, key, charge) {
        const char *review = json_text_at(charge, "review");
        const json_t *seen = json_object_get(earlier, review);
        int64_t seen_ms = seen ? json_integer_value(seen) : now_ms;
        json_object_set_new(count->first_seen, review, json_integer(seen_ms));
        if (is_spent(leader, quota, key, charge, now_ms - seen_ms))
            json_object_del(charges, key);
        else
            mark_covered(leader, quota, charges, key);
    }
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
    drop_spent_charges(leader, quota, *draft);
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
        forget_shares(count); /* a namespace may have left while we were not counting */
        leader_note_spec(leader, quota);
    }
}

static void tick_counters(struct leader *leader)
{
    const struct hook_context *context = leader->hook->context;
    struct counter_owner owner = {context->loop, context->api, on_count_changed, leader};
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
    if (context->stage != HOOKS_ALL)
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

struct leader *leader_new(struct hook *hook, const struct store *store,
                          const struct ledgers *ledgers, struct leader_events events)
{
    struct leader *leader = memory_alloc(sizeof *leader);
    *leader = (struct leader){.hook = hook, .store = store, .ledgers = ledgers, .events = events};
    return leader;
}

void leader_free(struct leader *leader)
{
    resign(leader);
    map_clear(&leader->counts, free_count);
    free(leader);
}

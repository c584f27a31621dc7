/* A new holder first writes its term into every ledger, which the old one then refuses to settle,
 * and only after that lists the objects. So its count has all that the old one had seen, and it
 * never lowers usage from an older view. */
#include "hooks/quota/controller.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SETTLE_MS = 200,
    CHARGE_LIFE_MS = 45000, /* kube-apiserver gives up on a write after 34 s */
};

void holder_note_change(struct office *office, struct quota *quota, const char *namespace)
{
    if (office->term == 0)
        return;
    office_stir(office);
    if (namespace)
        json_object_set(quota->stale_shares, namespace, json_true());
    quota->needs_publishing = true;
}

static void free_share(void *share)
{
    usage_clear(share);
    free(share);
}

void holder_forget_shares(struct quota *quota)
{
    map_clear(&quota->shares, free_share);
    usage_clear(&quota->total);
}

void holder_recount(struct office *office, struct quota *quota)
{
    const struct party *party = mapping_quota(&office->mapping, quota->name);
    const struct party *namespace = NULL;
    holder_note_change(office, quota, NULL);
    quota->settled_ms = 0;
    if (party)
        MAP_EACH(namespace, &party->partners)
            holder_note_change(office, quota, namespace->name);
}

static void on_count_changed(const char *namespace, void *context)
{
    struct office *office = context;
    struct quota *quota = NULL;
    const struct party *party = namespace ? mapping_namespace(&office->mapping, namespace) : NULL;
    const struct party *partner = NULL;
    if (party)
        MAP_EACH(partner, &party->partners)
            holder_note_change(office, map_get(&office->quotas, partner->name), namespace);
    if (namespace)
        return;
    MAP_EACH(quota, &office->quotas) {
        holder_note_change(office, quota, NULL);
        quota->settled_ms = 0;
    }
    rounds_wake(office);
}

static bool selects(const struct office *office, const struct quota *quota, const char *namespace)
{
    const struct party *party = mapping_quota(&office->mapping, quota->name);
    return party && map_get(&party->partners, namespace);
}

void holder_update_shares(const struct office *office, struct quota *quota)
{
    const char *namespace = NULL;
    json_t *value = NULL;
    json_object_foreach(quota->stale_shares, namespace, value) {
        struct usage *share = map_remove(&quota->shares, namespace);
        const struct counter *counter = NULL;
        share = share ? share : memory_alloc(sizeof *share);
        usage_add(&quota->total, share, -1);
        usage_clear(share);
        if (selects(office, quota, namespace))
            MAP_EACH(counter, &office->counters)
                counter_add_usage(counter, namespace, &quota->spec, share);
        usage_add(&quota->total, share, 1);
        if (share->count > 0)
            map_add(&quota->shares, namespace, share);
        else
            free(share);
    }
    json_object_clear(quota->stale_shares);
}

enum counter_state holder_state_of(const struct office *office, const char *name)
{
    const char *resource = footprint_resource_of(name);
    return resource ? counter_state(map_get(&office->counters, resource)) : COUNTER_UNCOUNTABLE;
}

static void settle_totals(const struct office *office, const struct quota *quota, json_t *draft)
{
    bool is_same_spec = ledger_generation(draft) == quota->generation;
    AUTO_USAGE struct usage before = {0};
    AUTO_USAGE struct usage settled = {0};
    json_t *uncounted = json_array();
    usage_add_json(&before, is_same_spec ? json_at(draft, "settled") : NULL);
    FOR_EACH(limit, &quota->spec.hard) {
        enum counter_state state = holder_state_of(office, limit->name);
        const struct quantity *counted = usage_find(&quota->total, limit->name);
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

static bool is_spent(const struct office *office, const struct quota *quota, const char *key,
                     const json_t *charge, int64_t age_ms)
{
    const char *resource = json_text_at(charge, "resource");
    const struct counter *counter = map_get(&office->counters, resource);
    if (counter_state(counter) != COUNTER_SYNCED)
        return age_ms > CHARGE_LIFE_MS && !json_object_get(office->limited, resource);
    enum sighting sighting = counter_sight(counter, key, charge);
    /* Another replica may have seen the namespace join before we have. */
    return age_ms > CHARGE_LIFE_MS || sighting == SIGHTING_DELETED ||
           (sighting == SIGHTING_PRESENT &&
            selects(office, quota, json_text_at(charge, "namespace")));
}

/* Ages are by this replica's own clock, from when it first saw each charge. */
static void drop_spent_charges(const struct office *office, struct quota *quota, json_t *draft)
{
    json_auto_t *earlier = quota->first_seen;
    json_t *charges = json_at(draft, "charges");
    const char *key = NULL;
    json_t *charge = NULL;
    void *next = NULL;
    int64_t now_ms = clock_now_ms();
    quota->first_seen = json_object();
    json_object_foreach_safe(charges, next, key, charge) {
        const char *review = json_text_at(charge, "review");
        const json_t *seen = json_object_get(earlier, review);
        int64_t seen_ms = seen ? json_integer_value(seen) : now_ms;
        json_object_set_new(quota->first_seen, review, json_integer(seen_ms));
        if (is_spent(office, quota, key, charge, now_ms - seen_ms))
            json_object_del(charges, key);
    }
}

static void stop_counting(struct office *office)
{
    office->term = 0;
    map_clear(&office->counters, counter_stop);
}

void holder_settle(struct office *office, struct quota *quota, struct ledger *ledger)
{
    int64_t term = lease_term(office->lease);
    if (term == 0 || !books_are_synced(office))
        return;
    quota->settled_ms = clock_now_ms();
    if (ledger->version == 0)
        ledger->draft = ledger_new(term);
    if (!ledger->draft || ledger_term(ledger->draft) > term)
        return;
    if (ledger_term(ledger->draft) < term) {
        json_object_set_new(ledger->draft, "term", json_integer(term));
        quota->needs_new_count = true;
        return;
    }
    if (quota->needs_new_count)
        stop_counting(office);
    if (office->term != term || ledger_generation(ledger->draft) > quota->generation)
        return;
    holder_update_shares(office, quota);
    settle_totals(office, quota, ledger->draft);
    drop_spent_charges(office, quota, ledger->draft);
}

bool holder_wants_to_settle(const struct office *office, const struct quota *quota)
{
    return lease_term(office->lease) != 0 && clock_now_ms() - quota->settled_ms >= SETTLE_MS;
}

static const struct ledger *unfenced_ledger(const struct office *office, const struct quota *quota,
                                            int64_t term)
{
    const struct ledger *ledger = map_get(&office->ledgers, quota->ledger_name);
    return ledger && ledger->content && ledger_term(ledger->content) < term ? ledger : NULL;
}

/* One that cannot be written holds up only its own quota. */
static bool has_fenced_all(const struct office *office, int64_t term)
{
    const struct quota *quota = NULL;
    MAP_EACH(quota, &office->quotas) {
        const struct ledger *ledger = unfenced_ledger(office, quota, term);
        if (ledger && ledger->rests_until_ms == 0)
            return false;
    }
    return true;
}

static void keep_counting(struct office *office, int64_t term)
{
    const struct hook_context *context = office->hook->context;
    struct counter_owner owner = {context->loop, context->api, on_count_changed, office};
    struct counter *counter = NULL;
    struct quota *quota = NULL;
    const char *resource = NULL;
    json_t *value = NULL;
    if (office->term != term) {
        stop_counting(office);
        office->term = term;
        MAP_EACH(quota, &office->quotas) {
            quota->needs_new_count = unfenced_ledger(office, quota, term) != NULL;
            holder_forget_shares(quota); /* a namespace may have left while we were not counting */
            holder_recount(office, quota);
        }
    }
    MAP_EACH(counter, &office->counters) {
        if (json_object_get(office->limited, counter_resource(counter)))
            counter_tick(counter);
        else
            counter_stop(map_remove(&office->counters, counter_resource(counter)));
    }
    json_object_foreach(office->limited, resource, value)
        if (!map_get(&office->counters, resource))
            map_add(&office->counters, resource, counter_start(resource, owner));
}

/* The same after a restart, and different for any two that can run at once: they cannot share a
 * kernel, a network namespace and the webhook's port. */
static struct lease *stand_for_election(const struct hook_context *context)
{
    char host[HOST_NAME_MAX + 1] = "";
    AUTO_BUFFER struct buffer boot = {0};
    struct stat network = {0};
    struct error err;
    gethostname(host, sizeof host - 1);
    if (!file_read("/proc/sys/kernel/random/boot_id", &boot, &err) ||
        stat("/proc/self/ns/net", &network) != 0)
        buffer_format(&boot, "%" PRId64, clock_now_us());
    AUTO_FREE char *printable = text_printable(host);
    AUTO_FREE char *identity =
        memory_format("%s_%016" PRIx64 "_%ju_%d", printable, text_hash(buffer_text(&boot)),
                      (uintmax_t)network.st_ino, context->webhook_port);
    return lease_start(context->loop, context->api, LEDGER_NAMESPACE, REGISTRATION_NAME, identity);
}

void holder_tick(struct office *office)
{
    /* With no quota there is no election, so that an idle cluster sees no writes. */
    if (map_count(&office->quotas) + map_count(&office->ledgers) == 0) {
        holder_stop(office);
        return;
    }
    /* Until the server is ready, discovery may not know a resource that has to be counted. */
    if (office->hook->context->is_warming)
        return;
    if (!office->lease)
        office->lease = stand_for_election(office->hook->context);
    int64_t term = lease_term(office->lease);
    if (term != 0 && has_fenced_all(office, term))
        keep_counting(office, term);
    else
        stop_counting(office);
}

void holder_stop(struct office *office)
{
    stop_counting(office);
    lease_stop(STEAL(office->lease));
}

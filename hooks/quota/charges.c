#include "hooks/quota/charges.h"

#include "hooks/quota/counter.h"
#include "hooks/quota/ledgers.h"
#include "lib/base/json.h"

enum {
    CHARGE_LIFE_MS = 45000 /* kube-apiserver gives up on a write after 34 s */
};

static bool is_selected(struct quota_view view, const json_t *charge)
{
    return map_get(view.namespaces, json_text_at(charge, "namespace"));
}

static bool is_spent(const struct charge_sweep *sweep, const char *key, const json_t *charge,
                     int64_t age_ms)
{
    const char *resource = json_text_at(charge, "resource");
    const struct counter *counter = map_get(sweep->view.counters, resource);
    if (counter_state(counter) != COUNTER_SYNCED)
        return age_ms > CHARGE_LIFE_MS && !json_object_get(sweep->limited, resource);
    enum charge_state state = counter_find_charge(counter, key, charge);
    /* Another replica may have seen the namespace join before we have. */
    return age_ms > CHARGE_LIFE_MS || state == CHARGE_DELETED ||
           (state == CHARGE_COUNTED && is_selected(sweep->view, charge));
}

static void mark_covered(const struct charge_sweep *sweep, json_t *charges, const char *key)
{
    json_t *charge = json_object_get(charges, key);
    const struct counter *counter = map_get(sweep->view.counters, json_text_at(charge, "resource"));
    bool is_covered = ledger_key_is_create(key) && counter_state(counter) == COUNTER_SYNCED &&
                      is_selected(sweep->view, charge) &&
                      counter_covers_charge(counter, &sweep->view.quota->spec, charge);
    if (!is_covered && !json_at(charge, "covered"))
        return;
    json_t *copy = json_copy(charge); /* the stored ledger shares the old one */
    json_object_del(copy, "covered");
    if (is_covered)
        json_object_set_new(copy, "covered", json_integer(sweep->term));
    json_object_set_new(charges, key, copy);
}

void charges_sweep(const struct charge_sweep *sweep, json_t **first_seen, json_t *draft)
{
    json_auto_t *earlier = *first_seen;
    json_t *charges = json_at(draft, "charges");
    const char *key = NULL;
    json_t *charge = NULL;
    void *next = NULL;
    *first_seen = json_object();
    json_object_foreach_safe(charges, next, key, charge) {
        const char *review = json_text_at(charge, "review");
        const json_t *seen = json_object_get(earlier, review);
        int64_t seen_ms = seen ? json_integer_value(seen) : sweep->now_ms;
        json_object_set_new(*first_seen, review, json_integer(seen_ms));
        if (is_spent(sweep, key, charge, sweep->now_ms - seen_ms))
            json_object_del(charges, key);
        else
            mark_covered(sweep, charges, key);
    }
}

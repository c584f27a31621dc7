#include "hooks/quota/outside_charges.h"

#include "lib/base/json.h"

enum {
    HOLD_MS = 45000
};

static struct quantity total_of(const json_t *status, const char *name)
{
    return quantity_charged(json_object_get(json_at(status, "total.used"), name));
}

void outside_charges_note(struct outside_charges *charges, const json_t *status, json_t *names,
                          bool is_own, int64_t now_ms)
{
    json_t *held = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(names, name, value) {
        if (!is_own && total_of(status, name).nanos > total_of(charges->stored, name).nanos)
            json_object_set_new(held, name, json_integer(now_ms + HOLD_MS));
        else
            json_object_set(held, name, json_object_get(charges->held, name));
    }
    outside_charges_clear(charges);
    charges->held = held;
    charges->stored = json_object_size(names) > 0 ? json_incref((json_t *)status) : NULL;
}

void outside_charges_settle(struct outside_charges *charges, const struct usage *counted,
                            int64_t now_ms)
{
    const char *name = NULL;
    json_t *until_ms = NULL;
    void *next = NULL;
    json_object_foreach_safe(charges->held, next, name, until_ms) {
        const struct quantity *amount = counted ? usage_find(counted, name) : NULL;
        if (now_ms >= json_integer_value(until_ms) ||
            (amount ? amount->nanos : 0) >= total_of(charges->stored, name).nanos)
            json_object_del(charges->held, name);
    }
}

/* A name that is not counted stays out of `used`, so that the other server refuses. */
static void copy_held(json_t *held, const json_t *from, json_t *to)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(held, name, value)
        if (json_object_get(to, name))
            json_object_set(to, name, json_object_get(from, name));
}

/* The shares too, as cluster-policy-controller changes the total by the change in one share. */
void outside_charges_apply(const struct outside_charges *charges, json_t *status)
{
    if (json_object_size(charges->held) == 0)
        return;
    json_auto_t *shares = json_object();
    size_t index = 0;
    json_t *share = NULL;
    copy_held(charges->held, json_at(charges->stored, "total.used"), json_at(status, "total.used"));
    json_array_foreach(json_at(charges->stored, "namespaces"), index, share)
        json_object_set(shares, json_text_at(share, "namespace"), json_at(share, "status.used"));
    json_array_foreach(json_at(status, "namespaces"), index, share)
        copy_held(charges->held, json_object_get(shares, json_text_at(share, "namespace")),
                  json_at(share, "status.used"));
}

void outside_charges_clear(struct outside_charges *charges)
{
    json_decref(STEAL(charges->stored));
    json_decref(STEAL(charges->held));
}

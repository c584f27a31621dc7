/* Counts the objects of one resource in every namespace. Of each it keeps the UID, the version and
 * a pointer to its footprint, which all objects of the same shape share. */
#pragma once

#include "admission/quota/spec.h"
#include "hooks/common/hook.h"

enum counter_state {
    COUNTER_PENDING,
    COUNTER_FAILING,     /* discovery or the watch fails */
    COUNTER_ABSENT,      /* the server does not serve it, so far */
    COUNTER_UNCOUNTABLE, /* it is not namespaced, or cannot be listed and watched */
    COUNTER_SYNCED,
};

struct counter_owner {
    struct hook *hook;
    /* `namespace` is NULL when the state has changed. It must not stop the counter. */
    void (*on_change)(const char *namespace, void *context);
    void *context;
    const json_t *classes;      /* as in admission/quota/devices.h */
    const struct map *counters; /* all of them, by resource */
};

enum charge_state {
    CHARGE_UNSEEN,
    CHARGE_COUNTED,
    CHARGE_DELETED,
};

struct counter;

struct counter *counter_start(const char *resource, struct counter_owner owner);
void counter_stop(void *value); /* a counter, as a map holds it */

const char *counter_resource(const struct counter *counter);
enum counter_state counter_state(const struct counter *counter);

/* Adds what the namespace's objects use of the quota's names, within its scopes. */
void counter_add_usage(const struct counter *counter, const char *namespace,
                       const struct quota_spec *spec, struct usage *usage);

/* Whether the count already reflects the write that a ledger's charge is for. */
enum charge_state counter_find_charge(const struct counter *counter, const char *charge_key,
                                      const json_t *charge);

/* Whether the count has an object of the charge's name, within the quota's scopes and as large. */
bool counter_covers_charge(const struct counter *counter, const struct quota_spec *spec,
                           const json_t *charge);

/* Call it now and then: it frees pods whose time is up, and forgets old deletions. */
void counter_tick(struct counter *counter);

/* Keeps a hook's webhook configuration as the hook wants it, and finds out when it acts.
 *
 * One of its webhooks is a probe, which matches only a label made from the rules. kube-apiserver
 * takes in a registration whole, so once a dry run reaches the probe, those rules act. */
#pragma once

#include "hooks/common/hook.h"

struct registration;

struct registration_type {
    const char *name; /* of the object */
    bool is_mutating;
    const char *domain;      /* a webhook is named ROUTE.DOMAIN */
    const char *probe_route; /* no other registration may have it */
    const char *probe_label;
    /* Returns the wanted object's `annotations` and `webhooks`, in a new object. The webhooks are
     * made by the two functions below. `stored` is NULL if there is none. */
    json_t *(*describe)(const json_t *stored, void *context);
    /* Whether what was last described is known to act. May be NULL. */
    void (*on_effect)(bool is_in_effect, void *context);
    bool (*is_wanted_by_others)(const json_t *stored, void *context); /* for withdrawing it */
};

/* Borrows the type. Free it when the hook stops. */
struct registration *registration_new(struct hook *hook, const struct registration_type *type,
                                      void *context);
void registration_free(struct registration *registration);

/* From now on, a change to the stored object wakes the hook. */
void registration_watch(const struct registration *registration);

/* Steps of the hook's run. The first carries on once the registration acts, and the second once it
 * is gone, unless it is wanted by others. */
void registration_ensure(struct registration *registration, struct hook_step next);
void registration_withdraw(struct registration *registration, struct hook_step next);

/* Whoever may want it. This is the last step of the hook's run. */
void registration_remove(struct hook *hook, const struct registration_type *type);

/* When the stored object was last seen to change. */
int64_t registration_changed_ms(const struct registration *registration);

/* These return new references, and take over those that they are given. `resource` is like "pods"
 * or "deployments.apps". The probe's `version` must change whenever the other rules do. */
json_t *registration_make_rule(const char *resource, json_t *operations, const char *scope);
json_t *registration_make_webhook(const struct registration *registration, const char *route,
                                  json_t *rules, json_t *namespace_selector);
json_t *registration_make_probe(struct registration *registration, uint64_t version);

/* Which requests kube-apiserver sends to the quota's webhooks: quotas themselves, and whatever some
 * quota limits. */
#pragma once

#include "hooks/quota/store.h"

#define QUOTA_ROUTE_VALIDATION "quotas"
#define QUOTA_ROUTE_USAGE "usage"

struct rules;

/* Borrows the store. */
struct rules *rules_new(struct hook *hook, const struct store *store);
void rules_free(struct rules *rules);

/* From now on, a change to the registration wakes the hook. */
void rules_watch(const struct rules *rules);

/* Steps of the hook's run. The second is its last. */
void rules_register(struct rules *rules, struct hook_step next);
void rules_unregister(struct hook *hook);

/* The store's limited resources have changed. Wakes the hook. */
void rules_note_change(struct rules *rules);

/* Whether kube-apiserver is known to call us for this resource. */
bool rules_are_in_effect(const struct rules *rules, const char *resource);

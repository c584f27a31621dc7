/* The guards' registration for one phase. Replicas share it, though their configs may differ.
 *
 * An annotation lists what each replica wants, as {REPLICA: {RESOURCE: {OPERATION: EXEMPTION}}},
 * and the rules are the union of that. A replica changes only its own entry, and removes those of
 * replicas that are gone. Each request matches one webhook: that of its weakest exemption. */
#pragma once

#include "admission/plugins/judge.h"
#include "hooks/guards/replicas.h"

struct guard_rules;

/* The route of the webhook for this phase and exemption. */
const char *guard_rules_route(enum guard_phase phase, enum exemption exemption);

/* Borrows `replicas`. Free it when the hook stops. */
struct guard_rules *guard_rules_new(struct hook *hook, enum guard_phase phase,
                                    struct replicas *replicas);
void guard_rules_free(struct guard_rules *rules);

/* Whether a guard is on, and so are the webhook plugins, which Scope can do without. */
bool guard_rules_can_act(const struct hook *hook);

/* A step of the hook's run. If they can act, it carries on once kube-apiserver follows the rules.
 * If not, it removes the registration unless another replica wants it. */
void guard_rules_settle(struct guard_rules *rules, struct hook_step next);

/* Whether that has kept the registration only for replicas that may be gone. */
bool guard_rules_are_in_doubt(const struct guard_rules *rules);

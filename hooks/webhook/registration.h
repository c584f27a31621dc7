/* The hook that keeps the registration as rules.h describes it, and finds out when it acts.
 *
 * It runs with quota and every guard off too, as the stored rules may be another replica's. Those
 * stay until that replica's server is known to be gone, and meanwhile this davit answers them. */
#pragma once

#include "hooks/common/hook.h"
#include "hooks/webhook/rules.h"

/* A step of another hook's run, which is done while kube-apiserver follows this replica's rules. */
bool registration_await(struct task *run);

/* The quota hook has changed the context's `limited.wanted`. */
void registration_note_limited(const struct hook_context *context);

/* Whether an AdmissionReview's request must be sent again, as it would have kube-apiserver serve a
 * group whose rules do not act yet. They soon will. */
bool registration_defers(const struct hook_context *context, const json_t *request);

/* Puts this replica's entry among the others, or takes it out if it wants nothing. `limited` counts
 * only if quota is on. The rules for the `aggregated` groups are withheld. */
void registration_set_own_entry(const struct hook_context *context, enum guard_phase phase,
                                json_t *limited, const json_t *aggregated, const char *id,
                                json_t *entries);

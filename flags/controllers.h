/* Which of kube-controller-manager's controllers run. Each has an older and a newer name, and
 * either will do with any version. */
#pragma once

#include "flags/plan.h"

#define NODE_SIGNER_FLAG "cluster-signing-kubelet-client-cert-file"

/* Sets --controllers in that program's plan, from the items of davit's option. */
void controllers_translate(struct plan *plan, const struct texts *wanted);

/* `plan` is that program's, or NULL if it does not run. */
bool controllers_has(const struct plan *plan, const char *name);

/* Whether the server of this plan takes bootstrap tokens, and its controllers sign both of a
 * kubelet's certificates. davit then approves those. */
bool controllers_sign_for_workers(const struct plan *server);

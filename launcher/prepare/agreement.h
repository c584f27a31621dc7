/* Settings that are each good alone, but must agree with another. A server starts without that, and
 * then refuses its own tokens or clients, so each finding here names both. It is only a warning
 * where most clients are served all the same. */
#pragma once

#include "flags/plan.h"

/* A file that cannot be read is left to the checks of single files. */
void agreement_check(struct plan *plan);

/* One more pair, of files that may each be NULL. `consequence` follows "so". */
void agreement_check_issuer(struct plan *plan, const struct value *certificate,
                            const struct value *authority, enum fate fate, const char *consequence);

/* A key that signs tokens, which may be NULL, against those that kube-apiserver verifies with. */
void agreement_check_token_key(struct plan *plan, const struct value *signer);

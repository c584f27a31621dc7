/* The ports that a run listens on. Each problem becomes an `invalid` finding. */
#pragma once

#include "flags/plan.h"
#include "launcher/cli/options.h"

/* --webhook-port, or else the secure port plus one. */
int ports_webhook(const struct plan *plan, const struct options *options);

/* That no two are the same. */
void ports_check_distinct(struct plan *plan, const struct options *options);

/* That they are free, but for those of the `running` plan, which may be NULL. Not for `check`,
 * which may run beside the server. */
void ports_check_free(struct plan *plan, const struct plan *running, const struct options *options);

/* Gives the children of a killed davit a moment to let go of theirs. Blocks. */
void ports_await_free(const struct plan *plan, const struct options *options);

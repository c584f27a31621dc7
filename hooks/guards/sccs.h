/* The cluster's SCCs: it installs their CRD, the standard ones and their roles, and caches them. */
#pragma once

#include "admission/plugins/scc/set.h"
#include "hooks/guards/installer.h"

struct sccs;

/* Borrows the installer. Free it when the hook stops. */
struct sccs *sccs_new(struct hook *hook, struct installer *installer);
void sccs_free(struct sccs *sccs);

/* The last step of the hook's run. */
void sccs_ensure(struct sccs *sccs, bool grants_restricted);

/* NULL unless the cache is current, and has all the standard ones. */
const struct scc_set *sccs_get(const struct sccs *sccs);

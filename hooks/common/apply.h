/* Applies manifests by server-side apply, as the last part of a hook's run: namespaces first, then
 * CRDs, and the rest once those CRDs are served. What is done is not done again by a later run. */
#pragma once

#include "hooks/common/hook.h"

struct applier;

/* Borrows the manifests. */
struct applier *applier_new(struct hook *hook, const struct manifests *manifests);

/* Works through what is left, and then ends the hook's run. */
void applier_run(struct applier *applier);

void applier_free(struct applier *applier);

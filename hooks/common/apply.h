/* Applies manifests by server-side apply: namespaces first, then CRDs, and the rest once those CRDs
 * are served. Each is applied once. One that is refused gets a notice, and is tried again. */
#pragma once

#include "hooks/common/hook.h"

struct applier;

/* Borrows the manifests. The hook owns the applier. */
struct applier *applier_new(struct hook *hook, const struct manifests *manifests);

/* A step of the hook's run, which is done when each object has been applied or refused. */
bool applier_await(struct task *run, struct applier *applier);

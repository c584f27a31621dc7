/* The strictest PodSecurity level that has room for what an SCC allows, as OpenShift rates it. */
#pragma once

#include "admission/plugins/scc/constraint.h"
#include "admission/plugins/security_level.h"

/* `range_has_root` is whether the namespace's user ids start at 0. */
enum security_level scc_level(const struct scc *scc, bool range_has_root);

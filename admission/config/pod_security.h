/* What a config asks of PodSecurity, wherever it says so. The plan needs no binary. */
#pragma once

#include "admission/plugins/security_level.h"
#include "flags/plan.h"

/* Every level is privileged if the plugin is off or has no config. */
struct security_defaults pod_security_defaults(const struct plan *plan);

/* The file that kube-apiserver itself reads the plugin's config from, or NULL. */
const char *pod_security_path(struct arena *arena, const struct plan *plan);

/* Whether namespaces need labels, so that PodSecurity lets through what their SCCs allow. */
bool pod_security_follows_sccs(const struct plan *plan);

/* The kinds of object that bear on a verdict. */
#pragma once

#include "lib/kube/manifest.h"

#define RBAC_VERSION "rbac.authorization.k8s.io/v1"

struct known_kind {
    const char *name;
    const char *api_version;
    const char *resource;   /* NULL if no guard judges it */
    const char *pod_path;   /* such as "spec.template"; NULL if no pod is made from it */
    const char *controller; /* the service account that makes those pods, or NULL */
};

/* It ends with one that has no name. */
extern const struct known_kind known_kinds[];

/* NULL for any other kind. */
const struct known_kind *kind_find(const char *api_version, const char *name);

/* For a manifest of no known kind: the one that it was most likely meant to have, or NULL. */
const struct known_kind *kind_find_meant(const struct manifest *manifest);

/* "" for the core group. */
const char *kind_group(struct arena *arena, const char *api_version);

/* Whether a CRD or an aggregated server could add kinds to its group. */
bool kind_may_be_custom(const char *api_version);

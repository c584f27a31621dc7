/* How one pod fits one SCC: what the SCC would set in it, and what it forbids. */
#pragma once

#include "admission/plugins/pod.h"
#include "admission/plugins/scc/constraint.h"

#define SECCOMP_POD_ANNOTATION "seccomp.security.alpha.kubernetes.io/pod"

/* A pod with all that it takes to hold it against any SCC. It borrows everything. */
struct scc_pod {
    json_t *object;
    struct pod_containers containers;
    struct namespace_ranges ranges;
};

struct violation {
    const char *path;   /* as OpenShift reports it; if it starts with a dot, after the SCC's name */
    const char *error;  /* as OpenShift words it */
    const char *field;  /* where it is in the pod, as in "metadata.annotations[a.b/c]" */
    const char *remedy; /* the smallest change to that field that would pass */
};

enum {
    FIT_MAX_VIOLATIONS = 100
};

/* It starts zeroed, but for what the caller gives. */
struct fit {
    const struct scc *scc;
    const struct scc_pod *pod;
    bool is_brief; /* it stops at the first violation, and may not say what that is */

    struct arena arena;
    struct violation *items; /* the first violations */
    size_t count;
    size_t unlisted;
    const char *problem; /* with a namespace annotation that the SCC needs, or NULL */

    /* Keys to set in each security context, or for null to remove. */
    json_t *pod_changes;
    json_t *container_changes;      /* an array, with one for each container */
    const char *seccomp_annotation; /* to set on the pod, or NULL */
    const char *pod_profile;        /* the name of the pod's seccompProfile, with the changes */
};

#define AUTO_FIT CLEANUP(fit_clear)

void fit_compute(struct fit *fit);
bool fit_has_violations(const struct fit *fit);

/* Whether it changes the pod. The second leaves ephemeral containers aside. */
bool fit_changes_anything(const struct fit *fit);
bool fit_changes_lasting_parts(const struct fit *fit);

/* Makes the changes in the pod that it was computed for. */
void fit_apply(const struct fit *fit);

void fit_clear(struct fit *fit);

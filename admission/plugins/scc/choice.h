/* Chooses the SCC that admits a pod: the first that fits it, of those that may be used. */
#pragma once

#include "admission/plugins/guard.h"

#define SCC_ANNOTATION "openshift.io/scc"
#define REQUIRED_SCC_ANNOTATION "openshift.io/required-scc"

/* How much of the pod an SCC may change. One that would change more does not fit. */
enum scc_scope {
    CHANGE_ANYTHING,
    CHANGE_EPHEMERAL_CONTAINERS,
    CHANGE_NOTHING,
};

struct scc_choice {
    json_t *pod;
    enum scc_scope scope;
    const char *first;   /* the name of one to try before the others, or NULL */
    bool applies;        /* whether to change and annotate the pod */
    const char *preface; /* for a refusal's message */
};

enum verdict scc_choose(struct guard_call *call, const struct scc_choice *choice);

/* Windows pods have none of what an SCC governs. */
bool scc_ignores_pod(const json_t *pod);

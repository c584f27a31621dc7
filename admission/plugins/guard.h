/* What a guard is: one of OpenShift's admission plugins, as pure functions. */
#pragma once

#include "admission/plugins/exemption.h"
#include "admission/plugins/facts.h"
#include "admission/plugins/request.h"

enum verdict {
    VERDICT_ALLOW,
    VERDICT_DENY,
    VERDICT_WAIT, /* for a fact */
};

enum admission_phase {
    ADMISSION_MUTATE,
    ADMISSION_VALIDATE,
    ADMISSION_PHASES,
};

/* One run of one guard. */
struct guard_call {
    struct arena *arena;
    const struct guard_request *request;
    const struct facts *facts;
    json_t *object; /* as earlier guards have left it; only `mutate` may change it */
    json_t *audit;  /* annotations for the audit log, to which it may add */

    /* Why it refuses, or what to refuse with if the wait is too long. */
    int code;
    const char *message;
};

/* Requests that a guard wants to see. */
struct guard_rule {
    const char *group;
    const char *resource; /* may have a subresource, as in "pods/exec" */
    unsigned operations;
};

struct guard {
    const char *name;          /* without an OpenShift prefix */
    const char *default_group; /* its prefix, if OpenShift 4 has it on by default; else NULL */
    const char *follows;       /* the guard with which it is on, or NULL if it is named by itself */
    const struct guard_rule *rules; /* up to one with no resource */
    enum exemption exemption;
    bool needs_sccs;
    enum verdict (*mutate)(struct guard_call *call); /* either may be NULL */
    enum verdict (*validate)(struct guard_call *call);
};

bool guard_has_phase(const struct guard *guard, enum admission_phase phase);

/* Each of these sets the code and the message, in kube-apiserver's form, and returns the verdict.
 */
enum verdict guard_forbid(struct guard_call *call, const char *format, ...) PRINTF_LIKE(2, 3);
enum verdict guard_wait(struct guard_call *call, const char *format, ...) PRINTF_LIKE(2, 3);
enum verdict guard_reject_invalid(struct guard_call *call, const char *errors);

void guard_audit(struct guard_call *call, const char *key, const char *value);

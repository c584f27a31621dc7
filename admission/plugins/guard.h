/* What a guard is: one of OpenShift's admission plugins, as pure functions. */
#pragma once

#include "admission/plugins/exemption.h"
#include "admission/plugins/facts.h"
#include "admission/plugins/request.h"
#include "lib/base/texts.h"

enum verdict {
    VERDICT_ALLOW,
    VERDICT_DENY,
    VERDICT_WAIT, /* for a fact */
};

enum guard_phase {
    GUARD_MUTATE,
    GUARD_VALIDATE,
    GUARD_AUTHORIZE,
    GUARD_PHASES,
    ADMISSION_PHASES = GUARD_AUTHORIZE, /* those before it */
};

/* One run of one guard. */
struct guard_call {
    struct arena *arena;
    const struct guard_request *request;
    const struct facts *facts;
    const void *settings;    /* what its `configure` made */
    const json_t *namespace; /* as in the facts, if it needs that */
    json_t *warnings;        /* for the requester, to which it may add */
    json_t *object;          /* as earlier guards have left it; only `mutate` may change it */
    json_t *audit;           /* annotations for the audit log, to which it may add */
    bool grants;             /* an authorizer allows the request, and does not only let it pass */

    /* Why it refuses, or what to refuse with if the wait is too long. */
    int code;
    const char *message;
    const char *field; /* the first at fault, if it can tell */
};

struct guard_setup;

/* Requests that a guard wants to see. */
struct guard_rule {
    const char *group;
    const char *resource; /* may have a subresource, as in "pods/exec"; "*" is any that has none */
    unsigned operations;
};

struct guard {
    const char *name;    /* without an OpenShift prefix */
    const char *follows; /* the guard with which it is on, or NULL if it is named by itself */
    const struct guard_rule *rules; /* up to one with no resource */
    enum exemption exemption;
    bool is_extra; /* it adds an API, so only its name or a test's --openshift turns it on */
    /* Its exemption only keeps those namespaces from depending on davit. If another guard has their
     * requests sent all the same, it acts on them too. */
    bool acts_if_called;
    bool needs_namespace;
    bool needs_sccs;

    /* Any of these may be NULL. */
    const char *roles; /* the YAML of the cluster roles and bindings that it needs */
    void (*configure)(struct guard_setup *setup);
    enum verdict (*mutate)(struct guard_call *call);
    enum verdict (*validate)(struct guard_call *call);
    enum verdict (*authorize)(struct guard_call *call); /* the object is an access review's spec */
};

bool guard_has_phase(const struct guard *guard, enum guard_phase phase);

/* Each of these sets the code and the message, in kube-apiserver's form, and returns the verdict.
 */
enum verdict guard_forbid(struct guard_call *call, const char *format, ...) PRINTF_LIKE(2, 3);
enum verdict guard_wait(struct guard_call *call, const char *format, ...) PRINTF_LIKE(2, 3);
enum verdict guard_reject_invalid(struct guard_call *call, const char *errors);

/* Refuses for this reason, unless the requester has the right that makes an exception. */
enum verdict guard_forbid_unless(struct guard_call *call, const struct access *access,
                                 const char *reason);

/* The facts' `read`, of something that the guard cannot do without. */
json_t *guard_read(struct guard_call *call, const char *format, ...) PRINTF_LIKE(2, 3);

void guard_warn(struct guard_call *call, const char *warning);
void guard_audit(struct guard_call *call, const char *key, const char *value);

/* An error about one field, in the words of Kubernetes: "Invalid value: VALUE: DETAIL". A NULL
 * value reads as null. */
const char *field_invalid(struct arena *arena, const json_t *value, const char *detail);

/* The only one, or else "[FIRST, SECOND]". */
const char *field_errors_join(struct arena *arena, const struct texts *errors);

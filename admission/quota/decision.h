/* Whether one quota admits one request. */
#pragma once

#include "admission/quota/ledger.h"
#include "admission/quota/spec.h"

/* It owns its memory. */
struct quota_request {
    struct arena arena;
    json_t *object;
    struct charge_target target;
    struct footprint after;
    struct footprint before; /* nothing, for a create */
    bool is_create;
    bool is_dry_run;
    bool must_state_compute;
};

enum quota_verdict {
    QUOTA_ALLOWS,
    QUOTA_DENIES,
    QUOTA_UNKNOWN, /* the ledger does not say yet */
};

enum quota_reading {
    QUOTA_READ,
    QUOTA_MALFORMED,
    QUOTA_TOO_LARGE, /* a new object that would take too long to measure */
};

/* Whether a quota on `resource` applies to this `request` of an AdmissionReview. davit's own user
 * is never refused. */
bool quota_request_counts(const json_t *review, const char *resource);

/* `review` is the `request` of an AdmissionReview. Only QUOTA_READ fills `request`; the others fill
 * `err`. */
enum quota_reading quota_request_read(const json_t *review, time_t now,
                                      struct quota_request *request, struct error *err);
void quota_request_clear(struct quota_request *request);

/* Adds what a new ResourceClaim uses in extended resources. `classes` is as in devices.h. */
void quota_request_add_devices(struct quota_request *request, const json_t *review,
                               const json_t *classes);

/* False for an update that asks for no more and stays in its scopes: no quota can refuse that. */
bool quota_request_matters(const struct quota_request *request);

/* `ledger` is NULL unless it is settled for this spec. Fills `charge` if it allows, and else
 * appends upstream's words to `message`. */
enum quota_verdict quota_decide(const char *name, const struct quota_spec *spec,
                                const json_t *ledger, const struct quota_request *request,
                                struct usage *charge, struct buffer *message);

/* Whether kube-apiserver will refuse the request for a namespace's own ResourceQuota, in which case
 * this appends its words. `quota` has the scopes of the spec, and the status's `hard` and `used`.
 */
bool quota_namespace_refuses(const char *name, const json_t *quota,
                             const struct quota_request *request, struct buffer *message);

/* A ClusterResourceQuota's spec, checked and ready for use. */
#pragma once

#include "admission/quota/footprint.h"
#include "lib/base/error.h"

#define QUOTA_GROUP "quota.openshift.io"
#define QUOTA_PLURAL "clusterresourcequotas"
#define QUOTA_CRD QUOTA_PLURAL "." QUOTA_GROUP

/* It owns its memory. A zeroed one limits nothing. */
struct quota_spec {
    json_t *selector; /* with `labels` and `annotations` */
    struct usage hard;
    json_t *scopes; /* `scopes` and `scopeSelector`, as one list of terms */
};

/* The error starts with the field's path. */
bool quota_spec_read(const json_t *quota, struct quota_spec *spec, struct error *err);

/* The same with no selector, from a ResourceQuota's spec and these limits. */
bool quota_spec_read_limits(const json_t *limits, json_t *hard, struct quota_spec *spec,
                            struct error *err);

void quota_spec_clear(struct quota_spec *spec);

/* `metadata` is a namespace's. */
bool quota_selects(const json_t *selector, const json_t *metadata);

/* Whether an object with this footprint is in every scope of the quota. */
bool quota_covers(const struct quota_spec *spec, const struct footprint *footprint);

/* Judges a write to a ClusterResourceQuota. `request` is an AdmissionReview's, and `limited` has as
 * keys the resources that are limited now. */
bool quota_validate(const json_t *request, json_t *limited, struct error *err);

/* Judges a write to a ClusterResourceQuota. */
#pragma once

#include "lib/base/error.h"

#include <jansson.h>

/* `request` is an AdmissionReview's, and `limited` has as keys the resources that are limited now.
 */
bool quota_validate(const json_t *request, json_t *limited, struct error *err);

/* What a ResourceClaim uses of a quota.
 *
 * Where the server has the feature, the devices of a class also count as an extended resource,
 * which pods can ask for too. `classes` then maps each class to that resource's name, if it has
 * one, and is otherwise NULL. The scheduler makes a claim for such a pod, and the two count only
 * once. */
#pragma once

#include "admission/quota/usage.h"

#define DEVICE_CLAIMS "resourceclaims.resource.k8s.io"

/* Whether a name of `hard` is that of a class's devices, or that of an extended resource. */
bool devices_use_name(const char *name);
bool devices_share_name(const char *name);

/* Adds the most devices of each class that the claim can get. */
void devices_measure(const json_t *claim, struct usage *usage);

/* What those come to in extended resources, beyond `of_pod`, which may be NULL. */
struct usage devices_as_extended(const struct usage *of_claim, const json_t *classes,
                                 const struct usage *of_pod);

/* The owner reference to the pod that the claim says it was made for, or NULL. */
const json_t *devices_find_pod(const json_t *claim);

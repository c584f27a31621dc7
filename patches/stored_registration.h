/* Webhook configurations as they lie in etcd, for writing davit's own before kube-apiserver starts.
 */
#pragma once

#include "flags/plan.h"

#include <jansson.h>

#define EARLY_REGISTRATION_WAIVER "guarded-start"

/* Sets the plan's `registers_early`, or reports why it cannot be. `encryption` is the root of its
 * EncryptionConfiguration, or NULL. */
void stored_registration_plan(struct plan *plan, const struct node *encryption);

/* A new object with at least the value's uid, time of creation, labels and annotations, and the
 * `clientConfig` of its first webhook. NULL if it is neither JSON nor protobuf. */
json_t *stored_registration_read(const char *bytes, size_t length);

/* Which keys of an EncryptionConfiguration kube-apiserver tries on which values in etcd.
 *
 * A key is called as in a value's prefix, such as "secretbox:v1:key1", and the provider of plain
 * values is ENCRYPTION_IDENTITY. A set of keys is an object with an array of secrets for each name.
 * A resource is called "resource.group", which for the core group ends in the dot. */
#pragma once

#include "lib/base/arena.h"

#include <jansson.h>
#include <stdbool.h>

#define ENCRYPTION_IDENTITY "identity"
#define ENCRYPTION_CRD_FOLDER "apiextensions.k8s.io/customresourcedefinitions/"

/* A new object, for a kube-apiserver of this minor version. A text that is NULL or no such config
 * encrypts nothing. */
json_t *encryption_rules_read(const char *text, int minor);

/* The resource that a path in etcd, after the prefix and its slash, is of; or NULL if that is not
 * certain. If it sets `*is_custom`, that holds only while there is a CRD of this name. */
const char *encryption_rules_find_resource(struct arena *arena, const char *path, bool *is_custom);

/* A resource's set of keys. For NULL, it has the keys of all resources, and allows plain values. */
json_t *encryption_rules_find_keys(const json_t *rules, const char *resource, bool is_custom);

/* Whether a value that opened before may no longer. */
bool encryption_rules_may_lose(const json_t *before, const json_t *after);

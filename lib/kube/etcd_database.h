/* Reads the keys in etcd's database file, which is a bbolt tree, or in a snapshot of it. It trusts
 * none of the bytes. */
#pragma once

#include "lib/kube/etcd.h"

/* Tells of each change that the database remembers, the oldest first. The entry's `value` is NULL
 * for a deletion, and its key has no NUL at the end. `on_change` may be NULL. */
bool etcd_database_read(const char *bytes, size_t length,
                        void (*on_change)(const struct etcd_entry *entry, void *context),
                        void *context, int64_t *revision, struct error *err);

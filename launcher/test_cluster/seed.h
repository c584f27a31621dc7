/* A seed is what a test cluster's etcd held when it got ready, less all that is that one cluster's
 * own. Seeds are files in the cache, and only ever a saving: one that cannot be read or written is
 * passed over.
 *
 * A file is the line "davit-seed 1 KEY", then each entry as a line "LENGTH NAME" and that many
 * bytes, and last the SHA-256 of all that. */
#pragma once

#include "lib/kube/etcd.h"

/* False if there is none. One that is damaged, or not this user's, is dropped. */
bool seed_read(struct arena *arena, const char *cache, const char *key,
               struct etcd_entries *entries);

/* Also drops the seeds that have gone unused the longest, if there are many. */
void seed_write(const char *cache, const char *key, const struct etcd_entries *entries);

void seed_drop(const char *cache, const char *key);

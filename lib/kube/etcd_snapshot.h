/* etcd's snapshots: its database, followed by the SHA-256 of that. */
#pragma once

#include "lib/kube/etcd.h"

struct etcd_snapshot {
    int64_t size_bytes;
    int64_t revision; /* it holds at least this one, and so every write acknowledged before it */
};

/* Writes a snapshot of the first member that has a quorum to `fd`, and verifies it on the way.
 * Blocks, on a loop of its own. `name` is the file's, for messages. */
bool etcd_snapshot_save(const struct etcd_endpoints *members, int fd, const char *name,
                        struct etcd_snapshot *snapshot, struct error *err);

/* Whether a file starts as etcd's database does, and has a snapshot's length. */
bool etcd_snapshot_is_likely(const char *path);

/* The error says what the bytes are instead. */
bool etcd_snapshot_verify(const char *bytes, size_t length, struct error *err);

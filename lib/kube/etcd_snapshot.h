/* etcd's snapshots: its database, followed by the SHA-256 of that. */
#pragma once

#include "lib/kube/etcd.h"

struct etcd_snapshot {
    int64_t size_bytes;
    int64_t revision; /* it holds at least this one, and so every write acknowledged before it */
};

/* Where a snapshot goes. */
struct etcd_snapshot_sink {
    int fd;
    const char *name; /* the file's, for messages */
    /* If it is not NULL, it writes to `fd` in the place of write(2). It is told the whole length.
     */
    bool (*write)(const void *bytes, size_t length, int64_t whole, void *context,
                  struct error *err);
    void *context;
};

/* Saves a snapshot of the first member that has a quorum, and verifies it on the way. Blocks, on a
 * loop of its own. */
bool etcd_snapshot_save(const struct etcd_endpoints *members, struct etcd_snapshot_sink sink,
                        struct etcd_snapshot *snapshot, struct error *err);

/* Whether a file starts as etcd's database does, and has a snapshot's length. */
bool etcd_snapshot_is_likely(const char *path);

/* Makes a snapshot of the database of an etcd that is not running. */
bool etcd_snapshot_copy(const char *database, struct etcd_snapshot_sink sink,
                        struct etcd_snapshot *snapshot, struct error *err);

/* Whether it is a database with no checksum, as in a data folder. */
bool etcd_snapshot_is_bare(const char *bytes, size_t length);

/* The error says what the bytes are instead. */
bool etcd_snapshot_verify(const char *bytes, size_t length, struct error *err);

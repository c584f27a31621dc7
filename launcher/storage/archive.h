/* One file with all that brings a cluster back. It is a plain tar file, whose entries are the
 * manifest, each file of the inventory as it was, and etcd's snapshot. docs/backup.md gives the
 * format. */
#pragma once

#include "launcher/storage/inventory.h"
#include "lib/base/file.h"
#include "lib/kube/etcd_snapshot.h"

#define ARCHIVE_SNAPSHOT "snapshot.db"

/* Takes the snapshot as it writes. `served` may be NULL. Blocks. */
bool archive_save(const struct etcd_endpoints *members, const struct inventory *inventory,
                  const json_t *served, struct etcd_snapshot_sink file,
                  struct etcd_snapshot *snapshot, struct error *err);

/* Whether the bytes start as a tar file does. */
bool archive_is_tar(const char *bytes, size_t length);

/* Whether the file starts as one of ours does. */
bool archive_is_likely(const char *path);

/* It starts zeroed, and borrows the bytes that it was read from. Its files have no paths. */
struct archive_content {
    struct inventory inventory;
    json_t *served;
    struct file_mapping snapshot;
};

#define AUTO_ARCHIVE CLEANUP(archive_clear)

/* Checks all of it but the snapshot. No name in it leads out of a folder. */
bool archive_read(const char *bytes, size_t length, struct archive_content *content,
                  struct error *err);
void archive_clear(struct archive_content *content);

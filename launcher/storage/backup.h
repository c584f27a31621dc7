/* Takes one backup. Where it comes from is plain JSON with no secret in it, so that a running davit
 * can hand that to `davit backup`, which then needs no config. */
#pragma once

#include "flags/plan.h"
#include "launcher/storage/inventory.h"
#include "lib/kube/etcd_snapshot.h"

#include <jansson.h>

/* A new object, in which every path is absolute:
 *
 *   urls, dial, authority, certificate, key  how to reach etcd
 *   configs, data, log  the config files, the embedded etcd's folder, and the audit log
 *   encryption, root    the encryption config, and what the keys in etcd start with
 *   named   the path that each word of a flag would be
 *   keep    the reason for each file that matters most
 *   served  the plan's versions, as in last-served.json
 *   omits, omitsOnlyEvents  what a backup does not cover, and whether a cluster can spare it */
json_t *backup_source(const struct plan *plan);

/* The file appears whole or not at all, and replaces nothing but an earlier backup. It is an
 * archive if it is given an inventory, and else a snapshot. Blocks. */
bool backup_take(const json_t *source, const struct inventory *inventory, const char *path,
                 struct etcd_snapshot *snapshot, struct error *err);

/* A snapshot from the database of an embedded etcd that is not running. */
bool backup_copy(const json_t *source, const char *path, struct etcd_snapshot *snapshot,
                 struct error *err);

/* A snapshot into a file that is open already. */
bool backup_stream(const json_t *source, struct etcd_snapshot_sink sink, struct error *err);

/* Takes one backup. Where it comes from is plain JSON with no secret in it, so that a running davit
 * can hand that to `davit backup`, which then needs no config. */
#pragma once

#include "flags/plan.h"
#include "lib/kube/etcd_snapshot.h"

#include <jansson.h>

/* A new object: `urls`, `dial`, `authority`, `certificate` and `key` say how to reach etcd, `keep`
 * gives the reason for each file that belongs with a backup, `omits` what it does not cover, and
 * `id` is the data's. */
json_t *backup_source(const struct plan *plan);

/* The file appears whole or not at all, and replaces nothing but an earlier snapshot. Blocks. */
bool backup_take(const json_t *source, const char *path, struct etcd_snapshot *snapshot,
                 struct error *err);

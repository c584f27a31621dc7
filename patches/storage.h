/* How to reach a plan's etcd: at the addresses, and with the credentials, of kube-apiserver. */
#pragma once

#include "flags/plan.h"
#include "lib/base/worker.h"
#include "lib/kube/etcd.h"

/* Reads the credentials afresh, so call it again to follow a rotation. Endpoints that are Unix
 * sockets are left out. */
bool storage_read_endpoints(struct arena *arena, const struct plan *plan,
                            struct etcd_endpoints *endpoints, struct error *err);

/* The same as a worker's job, whose input is the plan, and whose data becomes the endpoints. */
bool storage_run_reading(struct worker_job *job, struct error *err);

/* The embedded etcd, dialled where it listens and verified under the name that the plan uses. */
bool storage_read_embedded(struct arena *arena, const struct plan *plan, struct http_peer *peer,
                           struct error *err);

/* The embedded etcd alone if there is one, and else the endpoints. */
bool storage_read_members(struct arena *arena, const struct plan *plan,
                          struct etcd_endpoints *members, struct error *err);

/* The URLs of those members, and the address to dial instead, which is NULL unless it is embedded.
 */
struct texts storage_list_urls(struct arena *arena, const struct plan *plan);
const char *storage_embedded_address(struct arena *arena, const struct plan *plan);

/* The URLs that kube-apiserver is given, but for Unix sockets. */
struct texts storage_list_named(struct arena *arena, const struct plan *plan);

/* The item of --etcd-servers that points at the embedded etcd, or NULL. */
const struct value *storage_find_embedded(struct arena *arena, const struct plan *plan,
                                          struct url *url);

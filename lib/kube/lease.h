/* Leader election on a Lease. Expiry is judged by how long the Lease has stood unchanged here, so
 * no two clocks need agree. */
#pragma once

#include "lib/kube/api.h"

struct lease;

/* The same after a restart, and different for any two that can run at once: they cannot share a
 * kernel, a network namespace and `port`, on which the caller listens. The caller frees it. */
char *lease_make_identity(int port);

/* Copies its texts. A leader that starts again under the same identity takes over at once. */
struct lease *lease_start(struct event_base *loop, struct api api, const char *namespace,
                          const char *name, const char *identity);

/* 0 unless we hold it. Otherwise larger than any earlier leader's, to fence their writes with. */
int64_t lease_term(const struct lease *lease);

/* The revision at which we last renewed it. Nobody else had taken it by then. */
int64_t lease_version(const struct lease *lease);

/* Ends the election, and lets another take the Lease at once. `on_done` follows within a second,
 * whether or not that worked. */
void lease_release(struct lease *lease, void (*on_done)(void *context), void *context);

/* Accepts NULL. */
void lease_stop(struct lease *lease);

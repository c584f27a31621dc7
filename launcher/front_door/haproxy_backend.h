/* Keeps HAProxy's workers pointed at the right kube-apiserver, through its master socket.
 *
 * A reload of HAProxy leaves the old workers with their open connections, so which server is in use
 * is not in its config. It is in a map, and each round tells every worker, old or new. */
#pragma once

#include "flags/plan.h"
#include "launcher/state/runtime_folder.h"

#include <event2/event.h>
#include <stdint.h>

/* How the workers stand. */
struct backend_state {
    int slot;               /* where requests are meant to go */
    bool is_applied;        /* a round has ended since the last change */
    bool is_drained;        /* since draining began, the other slot was seen with no request */
    bool has_failed_reload; /* HAProxy runs on with its old files */
};

struct haproxy_backend;

/* Borrows HAProxy's folder. It starts paused. */
struct haproxy_backend *haproxy_backend_new(struct event_base *loop, const struct runtime *folder,
                                            int slot, void (*on_round)(void *context),
                                            void *context);
void haproxy_backend_free(struct haproxy_backend *backend);

/* What the workers must be told to trust. The plan is borrowed until the next call. */
void haproxy_backend_set_trust(struct haproxy_backend *backend, const struct plan *plan,
                               uint64_t authorities_hash);

/* Nothing is said to HAProxy while it is paused. */
void haproxy_backend_set_paused(struct haproxy_backend *backend, bool is_paused);

/* Has HAProxy load its files again. */
void haproxy_backend_reload(struct haproxy_backend *backend);

/* With `rescues`, requests that wait for the other slot's server go there too. */
void haproxy_backend_point(struct haproxy_backend *backend, int slot, bool rescues);

/* While draining, it counts the other slot's requests again and again. */
void haproxy_backend_set_draining(struct haproxy_backend *backend, bool is_draining);

struct backend_state haproxy_backend_state(const struct haproxy_backend *backend);

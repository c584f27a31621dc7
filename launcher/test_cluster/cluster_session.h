/* How a command comes by a test cluster that is ready, and gives it up. */
#pragma once

#include "launcher/test_cluster/cluster_spec.h"
#include "launcher/test_cluster/control_client.h"
#include "lib/net/http.h"

#include <signal.h>

struct cluster_session {
    struct arena *arena;
    struct cluster_spec spec;
    struct cluster cluster;
    struct control_client client;
    bool is_held; /* by this command, so that it ends with it */
    bool is_from_pool;
    int64_t began_ms;
    sigset_t first_mask;
    int interrupts; /* a signalfd for the signals that end a command */
};

#define AUTO_CLUSTER_SESSION CLEANUP(cluster_session_end)

/* Reads the spec, and from then on holds those signals back. `session` starts zeroed. */
bool cluster_session_begin(struct cluster_session *session, struct arena *arena,
                           const struct run_settings *run, const struct cluster_settings *own,
                           struct error *err);

/* Finds the cluster of that name, claims one from the pool, or starts one. A NULL name asks for one
 * that is lent, under a name of its own. */
bool cluster_session_obtain(struct cluster_session *session, const char *name, struct error *err);

enum outcome {
    OUTCOME_READY,
    OUTCOME_FAILED,
    OUTCOME_REMOVED, /* by someone else */
};

/* Shows progress on a terminal, and logs the cluster's warnings, or why it failed. The second takes
 * a removal for a failure too. */
enum outcome cluster_session_await(struct cluster_session *session);
bool cluster_session_await_ready(struct cluster_session *session);

bool cluster_session_is_interrupted(const struct cluster_session *session);

/* How its admin reaches a cluster that is ready. */
bool cluster_session_read_admin(const struct cluster_session *session, struct http_peer *peer,
                                struct error *err);

/* Writes the cluster's own kubeconfig, and returns its path. */
bool cluster_session_write_kubeconfig(const struct cluster_session *session, const char **path,
                                      struct error *err);

/* Removes the cluster if it is still held. A signal that was held back then takes its course. */
void cluster_session_end(struct cluster_session *session);

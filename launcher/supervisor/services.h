/* The service of each role, and what one child's fate means for the others. */
#pragma once

#include "launcher/supervisor/service.h"

struct services;

/* `server_peer` is kept equal to how kube-apiserver is reached, whichever process that is. */
struct services *services_new(const struct service_settings *settings,
                              struct http_peer *server_peer);

/* Accepts NULL. */
void services_free(struct services *services);

struct service *services_get(const struct services *services, enum role role);

/* Copies their states into the lifecycle's. */
void services_observe(const struct services *services, struct lifecycle *state);

/* For every role but the spare. Those in `restarted` have no process, and start afresh. */
void services_set_revision(struct services *services, struct revision *revision,
                           unsigned restarted);
void services_reread_peers(struct services *services);

/* Gracefully, if it is ready and so is all that it needs. */
void services_terminate(struct services *services, enum role role);

/* Has every child that caches the cluster's data started again, without counting it as failing. */
void services_restart_readers(struct services *services, const char *reason);

/* Harmless for a process that is no child of theirs. `status` is waitpid's. */
void services_note_exit(struct services *services, pid_t pid, int status);

/* The spare and kube-apiserver each take the other's role. */
void services_promote_spare(struct services *services);

/* A reload that keeps kube-apiserver away for long costs its clients their Leases, and they exit.
 * The first is told of each change, so that the second can tell such an exit from a failure. */
void services_note_reloading(struct services *services, bool is_reloading);
bool services_is_exit_excused(const struct services *services, const struct service *service,
                              int exit_status);

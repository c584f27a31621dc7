/* Serves health, metrics and the console redirect on --status-address, and with the full status
 * too on the state folder's socket. */
#pragma once

#include "launcher/state/state_folder.h"
#include "launcher/supervisor/status.h"

struct status_server;

/* Borrows the sources, which must be whole by the time that the loop runs. */
bool status_server_start(struct event_base *loop, const struct state_folder *folder,
                         const struct status_sources *sources, struct status_server **server,
                         struct error *err);

/* Accepts NULL. */
void status_server_stop(struct status_server *server);

/* Answers the requests that have waited for a fresh look at etcd or the certificates, if that has
 * ended. */
void status_server_update(struct status_server *server);

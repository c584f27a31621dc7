/* The daemon's end of the socket by which commands follow a test cluster, and own it.
 *
 * The daemon writes a line of JSON, its state, when a command connects and whenever that changes.
 * A command may write "hold": from then on the cluster ends when the command's side closes, however
 * that comes about, unless it has written "release". The daemon's side closes when all is gone. */
#pragma once

#include <event2/event.h>
#include <jansson.h>
#include <stdbool.h>

#define CONTROL_HOLD "hold"
#define CONTROL_RELEASE "release"

struct control_server;

/* `socket` is listening. The cluster ends if nobody holds it `idle_ms` after it is ready, unless
 * that is 0. Each state that is sent has that count as it then is, in `simulatedPods`. */
struct control_server *control_server_start(struct event_base *loop, int socket, int64_t idle_ms,
                                            const uint64_t *simulated_pods);

void control_server_publish(struct control_server *server, const json_t *state);

/* Whether the cluster has been released, and nobody has asked for its end since. */
bool control_server_is_kept(const struct control_server *server);

/* The connections stay open until the process exits. */
void control_server_free(struct control_server *server);

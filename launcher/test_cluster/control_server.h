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

/* The caller fills the first part and zeroes the rest. */
struct control_server {
    int socket;      /* listening */
    int64_t idle_ms; /* it ends if nobody holds it so long after it is ready; 0 for never */

    struct evconnlistener *listener;
    struct event *idle;
    struct connection *connections;
    char *state;
    bool is_kept; /* it has been released, and nobody has asked for its end since */
};

void control_server_open(struct control_server *server, struct event_base *loop);
void control_server_publish(struct control_server *server, const json_t *state);

/* The connections stay open until the process exits. */
void control_server_close(struct control_server *server);

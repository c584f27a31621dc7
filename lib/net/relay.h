/* Passes TCP connections on to another address, byte for byte. */
#pragma once

#include "lib/base/error.h"
#include "lib/net/address.h"

#include <event2/event.h>

struct relay;

#define AUTO_RELAY CLEANUP(relay_stop)

/* Connections wait until `relay_open`. Both hosts are IP addresses. */
bool relay_listen(struct event_base *loop, struct address address, struct relay **relay,
                  struct error *err);
void relay_open(struct relay *relay, struct address target);

/* Why a tunnel to this address is refused, or NULL to open it. */
typedef const char *relay_judge(struct address target, void *context);

/* A relay whose clients each name their target, by HTTP's CONNECT. It takes over the listening
 * socket. A refusal is the reason phrase of a 503. */
struct relay *relay_serve_tunnels(struct event_base *loop, int socket, relay_judge *judge,
                                  void *context);

/* Also cuts the connections. Harmless if `*relay` is NULL, which it is afterwards. */
void relay_stop(struct relay **relay);

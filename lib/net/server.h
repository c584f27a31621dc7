/* A small HTTP server, plain or with mutual TLS, with limits on what a client may send or hold. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/net/address.h"
#include "lib/net/tls.h"

#include <event2/event.h>

/* No member is NULL: one that the client did not send is "". */
struct server_request {
    const char *path;
    const char *query;
    const char *accept;
    const char *user_agent;
    const char *body; /* which lasts as long as the exchange */
    size_t length;
    struct server_exchange *exchange; /* it lasts until it has been replied to */
};

struct server_response {
    bool is_deferred; /* the handler replies through `server_reply` instead */
    int status;
    const char *content_type; /* plain text if NULL */
    const char *header;       /* the name of one more header, or NULL */
    const char *header_value;
    struct buffer body; /* the server frees it */
};

struct server_handler {
    void (*serve)(const struct server_request *request, struct server_response *response,
                  void *context);
    void *context;
    bool uses_tls;         /* connections then wait until `server_use_tls` */
    size_t max_body_bytes; /* 0 to take GET and HEAD, else to take POST */
};

struct server;

/* The host is an IP address. */
bool server_start(struct event_base *loop, struct address address, struct server_handler handler,
                  struct server **server, struct error *err);

/* Only its socket, for another protocol. It accepts nothing until it is given a callback. */
struct evconnlistener;
bool server_listen(struct event_base *loop, struct address address, struct evconnlistener **made,
                   struct error *err);

/* On a new Unix socket that only this user can reach. The caller removes it. */
bool server_start_local(struct event_base *loop, const char *path, struct server_handler handler,
                        struct server **server, struct error *err);

/* Starts to accept connections, or changes the certificate for those to come. */
bool server_use_tls(struct server *server, const struct server_tls *tls, struct error *err);

/* Safe even if the client has gone. */
void server_reply(struct server_exchange *exchange, struct server_response *response);

/* Every deferred request must have had its reply, though one that is not written yet is lost.
 * Accepts NULL. */
void server_stop(struct server *server);

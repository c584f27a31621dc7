/* An HTTP client on the event loop. It always verifies TLS, follows no redirect, and uses a
 * proxy only if the peer asks for one. Callbacks run from the loop, and may start or cancel any
 * call. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <event2/event.h>

enum {
    HTTP_MAX_BODY_BYTES = 64 << 20
};

/* A server, and how to talk to it. Certificates and keys are PEM text. */
struct http_peer {
    const char *url;    /* up to the API's own paths; its host is the name that is verified */
    const char *dial;   /* "host:port" to connect to instead of the URL's, or NULL */
    const char *socket; /* the path of a Unix socket to connect to instead, or NULL */
    const char *host;   /* for the Host header, or NULL */
    const char *proxy;  /* a URL, or NULL */
    bool obeys_proxy_variables;
    const char *authority;   /* all that is trusted; NULL for the system's authorities */
    const char *certificate; /* with `key`, or NULL */
    const char *key;
    const char *token; /* a bearer token, or NULL */
};

struct http_response {
    int status;          /* 0 if no whole answer came */
    const char *failure; /* why not, or NULL */
    bool untrusted;      /* the failure is one side refusing the other's TLS */
    bool unreachable;    /* nothing is there, or it says nothing */
    bool is_own_fault;   /* this process could not even make a socket */
    int retry_after_ms;  /* 0 if the server did not say */
    const char *body;    /* never NULL; borrowed for the length of the callback */
    size_t length;
    const char *fields; /* the lines of the header and the trailer, if it `needs_trailers` */
};

struct http_request {
    const char *method; /* GET if NULL */
    const char *path;   /* with its query, already escaped */
    const char *accept;
    const char *content_type;
    struct texts fields; /* more lines for the header, none with a line break */
    const char *body;
    size_t body_length;  /* 0 if the body is a text */
    bool needs_trailers; /* and so HTTP/2, with or without TLS */
    int timeout_ms;
    /* If set, the body of a 200 comes here piece by piece. The first piece may be empty. */
    void (*on_data)(const char *bytes, size_t length, void *context);
    void (*on_done)(const struct http_response *response, void *context);
    void *context;
};

struct http_client;
struct http_call;

bool http_client_new(struct event_base *loop, struct http_client **client, struct error *err);

/* Every call must have ended or been cancelled. Accepts NULL. */
void http_client_free(struct http_client *client);

/* Copies what it needs, and never calls back before it returns. `*slot` holds the call until just
 * before `on_done`, and is NULL from then on. */
void http_start(struct http_client *client, const struct http_peer *peer,
                const struct http_request *request, struct http_call **slot);

/* Ends the call in `*slot`, if there is one, without a callback. */
void http_cancel(struct http_call **slot);

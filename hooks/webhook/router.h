/* Reads AdmissionReviews, hands each to the handler of its path, and sends the answers back. */
#pragma once

#include "lib/net/server.h"

#include <jansson.h>

enum {
    WEBHOOK_ALLOWED = 200
};

struct webhook_router;

/* A request that kube-apiserver waits on. It lasts until it is answered or rejected. */
struct webhook_review;

struct webhook_route {
    const char *name; /* its path, without the slash; borrowed for the life of the router */
    /* `request` is the review's member of that name, borrowed for the call. The answer may come
     * later, but must come before the route is removed. */
    void (*handle)(struct webhook_review *review, const json_t *request, void *context);
    void *context;
};

struct webhook_router *webhook_router_new(void);
void webhook_router_free(struct webhook_router *router);

void webhook_router_add(struct webhook_router *router, struct webhook_route route);

/* Its reviews are refused from then on, until it is added again. */
void webhook_router_remove(struct webhook_router *router, const char *name);

/* A server_handler's `serve`. */
void webhook_router_serve(const struct server_request *request, struct server_response *response,
                          void *router);

/* `code` is WEBHOOK_ALLOWED, or the HTTP status that the user gets with the message. */
void webhook_answer(struct webhook_review *review, int code, const char *message);

/* For a review that makes no sense. kube-apiserver takes it for a failed call. */
void webhook_reject(struct webhook_review *review, const char *reason);

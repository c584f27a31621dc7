/* Reads AdmissionReviews and SubjectAccessReviews, hands each to the handler of its path, and sends
 * the answers back. */
#pragma once

#include "lib/net/server.h"

#include <jansson.h>

enum {
    WEBHOOK_ALLOWED = 200,
    WEBHOOK_TRY_AGAIN = 429, /* with a Retry-After, which clients obey by themselves */
};

struct webhook_router;

/* A request that kube-apiserver waits on. It lasts until it is answered or rejected. */
struct webhook_review;

struct webhook_route {
    const char *name; /* its path, without the slash; borrowed for the life of the router */
    /* `request` is the review's member of that name, or else its `spec`, and lasts as long. The
     * answer may come later, but must come before the route is removed. */
    void (*handle)(struct webhook_review *review, const json_t *request, void *context);
    void *context;
    const char *next;   /* the route that gets each review which this one allows, or NULL */
    bool is_authorizer; /* it gets SubjectAccessReviews, and to allow one is to have no opinion */
};

struct webhook_response {
    int code; /* WEBHOOK_ALLOWED, or the HTTP status that the user gets with the message */
    const char *message;
    const json_t *patch; /* these three may be NULL or empty */
    json_t *audit;
    json_t *warnings;
    bool grants; /* an authorizer's route allows the request, and has more than no opinion */
};

struct webhook_router *webhook_router_new(struct event_base *loop);
void webhook_router_free(struct webhook_router *router);

void webhook_router_add(struct webhook_router *router, struct webhook_route route);

/* Until it is added again, its reviews are told to try again. The second is for a server that is
 * finishing its last requests. It allows those that are not about one of `resources`, and those in
 * one of `namespaces`. It keeps both sets, and either may be NULL to allow nothing. */
void webhook_router_remove(struct webhook_router *router, const char *name);
void webhook_router_remove_sparing(struct webhook_router *router, const char *name,
                                   json_t *resources, json_t *namespaces);

/* Between these two a new server is starting, and reviews wait for the routes to be added. */
void webhook_router_hold(struct webhook_router *router);
void webhook_router_release(struct webhook_router *router);

/* For a port that is about to close: fails the reviews that no handler has seen. */
void webhook_router_reject_unread(struct webhook_router *router);

/* A server_handler's `serve`. */
void webhook_router_serve(const struct server_request *request, struct server_response *response,
                          void *context);

/* What the review is about, as in "pods" or "deployments.apps", without any subresource. */
const char *webhook_review_resource(const struct webhook_review *review);

/* Whether it has had memory that others may need for so long that it should be told to try again,
 * and not wait for something to change. */
bool webhook_review_is_in_the_way(const struct webhook_review *review);

/* A route's `handle` that allows everything. */
void webhook_allow(struct webhook_review *review, const json_t *request, void *context);

/* The second is for a response that has no more than this. */
void webhook_respond(struct webhook_review *review, const struct webhook_response *response);
void webhook_answer(struct webhook_review *review, int code, const char *message);

/* For a review that makes no sense. kube-apiserver takes it for a failed call. */
void webhook_reject(struct webhook_review *review, const char *reason);

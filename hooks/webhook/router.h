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
    bool has_side_effects; /* so its reviews go through the screen first */
    bool is_authorizer; /* it gets SubjectAccessReviews, and to allow one is to have no opinion */
};

struct webhook_response {
    int code; /* WEBHOOK_ALLOWED, or the HTTP status that the user gets with the message */
    const char *message;
    const json_t *patch; /* these three may be NULL or empty */
    json_t *audit;
    json_t *warnings;
};

struct webhook_router *webhook_router_new(void);
void webhook_router_free(struct webhook_router *router);

void webhook_router_add(struct webhook_router *router, struct webhook_route route);

/* Until it is added again, its reviews are told to try again. The second lets those in these
 * namespaces through, for a server that is finishing its last requests; it takes over the set. */
void webhook_router_remove(struct webhook_router *router, const char *name);
void webhook_router_remove_sparing(struct webhook_router *router, const char *name,
                                   json_t *namespaces);

/* Between these two a new server is starting, and reviews wait for the routes to be added. */
void webhook_router_hold(struct webhook_router *router);
void webhook_router_release(struct webhook_router *router);

/* kube-apiserver calls validating webhooks side by side, so one with side effects cannot know that
 * another refuses. The screen, if there is one, sees its reviews first, and either answers them or
 * passes them on. */
void webhook_router_set_screen(struct webhook_router *router,
                               void (*screen)(struct webhook_review *review, const json_t *request,
                                              void *context),
                               void *context);
void webhook_pass_on(struct webhook_review *review);

/* A server_handler's `serve`. */
void webhook_router_serve(const struct server_request *request, struct server_response *response,
                          void *router);

/* The second is for a response that has no more than this. */
void webhook_respond(struct webhook_review *review, const struct webhook_response *response);
void webhook_answer(struct webhook_review *review, int code, const char *message);

/* For a review that makes no sense. kube-apiserver takes it for a failed call. */
void webhook_reject(struct webhook_review *review, const char *reason);

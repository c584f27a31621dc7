#include "hooks/webhook/router.h"

#include "lib/base/base64.h"
#include "lib/base/json.h"
#include "lib/base/map.h"

#include <stdlib.h>
#include <utlist.h>

struct webhook_router {
    struct map routes; /* by name; one that has been removed has no handler */
    struct webhook_route screen;
    json_t *spared; /* for each route that has been removed, a set of namespaces */
    bool is_holding;
    struct webhook_review *held;
};

struct webhook_review {
    struct webhook_router *router;
    struct webhook_review *next; /* while it is held */
    struct server_exchange *exchange;
    char *route;
    json_t *body;
    bool is_for_access;
};

struct webhook_router *webhook_router_new(void)
{
    struct webhook_router *router = memory_alloc(sizeof *router);
    router->spared = json_object();
    return router;
}

void webhook_router_free(struct webhook_router *router)
{
    map_clear(&router->routes, free);
    json_decref(router->spared);
    free(router);
}

void webhook_router_add(struct webhook_router *router, struct webhook_route route)
{
    struct webhook_route *copy = memory_alloc(sizeof *copy);
    *copy = route;
    json_object_del(router->spared, route.name);
    free(map_remove(&router->routes, route.name));
    map_add(&router->routes, route.name, copy);
}

void webhook_router_remove(struct webhook_router *router, const char *name)
{
    const struct webhook_route *route = map_get(&router->routes, name);
    webhook_router_add(router, (struct webhook_route){
                                   .name = name, .is_authorizer = route && route->is_authorizer});
}

void webhook_router_remove_sparing(struct webhook_router *router, const char *name,
                                   json_t *namespaces)
{
    webhook_router_remove(router, name);
    json_object_set_new(router->spared, name, namespaces);
}

void webhook_router_set_screen(struct webhook_router *router,
                               void (*screen)(struct webhook_review *review, const json_t *request,
                                              void *context),
                               void *context)
{
    router->screen = (struct webhook_route){.handle = screen, .context = context};
}

static void finish(struct webhook_review *review, struct server_response *response)
{
    server_reply(review->exchange, response);
    free(review->route);
    json_decref(review->body);
    free(review);
}

static json_t *make_response(const char *uid, const struct webhook_response *given)
{
    AUTO_ARENA struct arena arena = {0};
    bool is_allowed = given->code == WEBHOOK_ALLOWED;
    json_t *status = is_allowed ? NULL
                                : json_pack("{s:i, s:s*, s:o}", "code", given->code, "reason",
                                            given->code == 403 ? "Forbidden" : NULL, "message",
                                            json_printable(given->message));
    if (given->code == WEBHOOK_TRY_AGAIN)
        json_object_update_new(status, json_pack("{s:s, s:{s:i}}", "reason", "TooManyRequests",
                                                 "details", "retryAfterSeconds", 1));
    AUTO_FREE char *patch =
        json_array_size(given->patch) > 0 ? json_dumps(given->patch, JSON_COMPACT) : NULL;
    return json_pack("{s:s, s:b, s:o*, s:s*, s:s*, s:O*, s:O*}", "uid", uid, "allowed", is_allowed,
                     "status", status, "patchType", patch ? "JSONPatch" : NULL, "patch",
                     base64_encode_text(&arena, patch), "auditAnnotations",
                     json_object_size(given->audit) > 0 ? given->audit : NULL, "warnings",
                     json_array_size(given->warnings) > 0 ? given->warnings : NULL);
}

static json_t *make_answer(const struct webhook_review *review,
                           const struct webhook_response *given)
{
    bool is_denied = given->code != WEBHOOK_ALLOWED;
    if (review->is_for_access)
        return json_pack("{s:s, s:s, s:{s:b, s:b, s:o*}}", "apiVersion", "authorization.k8s.io/v1",
                         "kind", "SubjectAccessReview", "status", "allowed", false, "denied",
                         is_denied, "reason", is_denied ? json_printable(given->message) : NULL);
    return json_pack("{s:s, s:s, s:o}", "apiVersion", "admission.k8s.io/v1", "kind",
                     "AdmissionReview", "response",
                     make_response(json_text_at(review->body, "request.uid"), given));
}

void webhook_respond(struct webhook_review *review, const struct webhook_response *response)
{
    json_auto_t *answer = make_answer(review, response);
    AUTO_FREE char *text = json_dumps(answer, JSON_COMPACT);
    struct server_response reply = {.status = 200, .content_type = "application/json"};
    buffer_add_text(&reply.body, text);
    finish(review, &reply);
}

void webhook_answer(struct webhook_review *review, int code, const char *message)
{
    webhook_respond(review, &(struct webhook_response){.code = code, .message = message});
}

void webhook_reject(struct webhook_review *review, const char *reason)
{
    struct server_response response = {.status = 400};
    buffer_format(&response.body, "%s\n", reason);
    finish(review, &response);
}

static void answer_for_removed(struct webhook_review *review)
{
    const json_t *spared = json_object_get(review->router->spared, review->route);
    if (json_object_get(spared, json_text_at(review->body, "request.namespace")))
        webhook_answer(review, WEBHOOK_ALLOWED, NULL);
    else
        webhook_answer(review, WEBHOOK_TRY_AGAIN, "this server is starting or stopping; try again");
}

static void dispatch(struct webhook_review *review, bool is_screened)
{
    const struct webhook_router *router = review->router;
    const struct webhook_route *route = map_get(&router->routes, review->route);
    if (route && route->has_side_effects && router->screen.handle && !is_screened)
        route = &router->screen;
    if (!route)
        webhook_reject(review, "no such webhook");
    else if (!route->handle)
        answer_for_removed(review);
    else
        route->handle(review, json_at(review->body, review->is_for_access ? "spec" : "request"),
                      route->context);
}

void webhook_pass_on(struct webhook_review *review)
{
    dispatch(review, true);
}

static void accept_review(struct webhook_review *review)
{
    const struct webhook_route *route = map_get(&review->router->routes, review->route);
    review->is_for_access = route && route->is_authorizer;
    if (!review->is_for_access && *json_text_at(review->body, "request.uid") == '\0')
        webhook_reject(review, "not an AdmissionReview");
    else
        dispatch(review, false);
}

void webhook_router_hold(struct webhook_router *router)
{
    router->is_holding = true;
    json_object_clear(router->spared);
}

void webhook_router_release(struct webhook_router *router)
{
    router->is_holding = false;
    while (router->held) {
        struct webhook_review *review = router->held;
        router->held = review->next;
        accept_review(review);
    }
}

void webhook_router_serve(const struct server_request *request, struct server_response *response,
                          void *router)
{
    struct webhook_review *review = memory_alloc(sizeof *review);
    *review = (struct webhook_review){
        .router = router,
        .exchange = request->exchange,
        .route = memory_copy_text(request->path + (*request->path == '/')),
        .body = json_decode_without_nul(request->body, request->length),
    };
    response->is_deferred = true;
    if (review->router->is_holding)
        LL_PREPEND(review->router->held, review);
    else
        accept_review(review);
}

#include "hooks/webhook/router.h"

#include "lib/base/json.h"
#include "lib/base/map.h"
#include "lib/net/base64.h"

#include <stdlib.h>

struct webhook_router {
    struct map routes; /* by name; one that has been removed has no handler */
    struct webhook_route screen;
};

struct webhook_review {
    const struct webhook_router *router;
    struct server_exchange *exchange;
    char *route;
    json_t *body;
    bool is_for_access;
};

struct webhook_router *webhook_router_new(void)
{
    return memory_alloc(sizeof(struct webhook_router));
}

void webhook_router_free(struct webhook_router *router)
{
    map_clear(&router->routes, free);
    free(router);
}

void webhook_router_add(struct webhook_router *router, struct webhook_route route)
{
    struct webhook_route *copy = memory_alloc(sizeof *copy);
    *copy = route;
    free(map_remove(&router->routes, route.name));
    map_add(&router->routes, route.name, copy);
}

void webhook_router_remove(struct webhook_router *router, const char *name)
{
    const struct webhook_route *route = map_get(&router->routes, name);
    webhook_router_add(router, (struct webhook_route){
                                   .name = name, .is_authorizer = route && route->is_authorizer});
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

static void dispatch(struct webhook_review *review, bool is_screened)
{
    const struct webhook_router *router = review->router;
    const struct webhook_route *route = map_get(&router->routes, review->route);
    if (route && route->has_side_effects && router->screen.handle && !is_screened)
        route = &router->screen;
    if (!route)
        webhook_reject(review, "no such webhook");
    else if (!route->handle)
        webhook_answer(review, 503, "this server is starting or stopping; try again");
    else
        route->handle(review, json_at(review->body, review->is_for_access ? "spec" : "request"),
                      route->context);
}

void webhook_pass_on(struct webhook_review *review)
{
    dispatch(review, true);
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
    const struct webhook_route *route = map_get(&review->router->routes, review->route);
    review->is_for_access = route && route->is_authorizer;
    if (!review->is_for_access && *json_text_at(review->body, "request.uid") == '\0')
        webhook_reject(review, "not an AdmissionReview");
    else
        dispatch(review, false);
}

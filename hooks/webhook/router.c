#include "hooks/webhook/router.h"

#include "lib/base/json.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

#include <stdlib.h>

struct webhook_router {
    struct map routes; /* by name; one that has been removed has no handler */
};

struct webhook_review {
    struct server_exchange *exchange;
    char *uid;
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
    webhook_router_add(router, (struct webhook_route){.name = name});
}

static void finish(struct webhook_review *review, struct server_response *response)
{
    server_reply(review->exchange, response);
    free(review->uid);
    free(review);
}

void webhook_answer(struct webhook_review *review, int code, const char *message)
{
    bool is_allowed = code == WEBHOOK_ALLOWED;
    json_t *status = is_allowed ? NULL
                                : json_pack("{s:i, s:s*, s:o}", "code", code, "reason",
                                            code == 403 ? "Forbidden" : NULL, "message",
                                            json_printable(message));
    json_auto_t *answer = json_pack("{s:s, s:s, s:{s:s, s:b, s:o*}}", "apiVersion",
                                    "admission.k8s.io/v1", "kind", "AdmissionReview", "response",
                                    "uid", review->uid, "allowed", is_allowed, "status", status);
    AUTO_FREE char *text = json_dumps(answer, JSON_COMPACT);
    struct server_response response = {.status = 200, .content_type = "application/json"};
    buffer_add_text(&response.body, text);
    finish(review, &response);
}

void webhook_reject(struct webhook_review *review, const char *reason)
{
    struct server_response response = {.status = 400};
    buffer_format(&response.body, "%s\n", reason);
    finish(review, &response);
}

void webhook_router_serve(const struct server_request *request, struct server_response *response,
                          void *router)
{
    const char *name = text_after(request->path, "/");
    const struct webhook_route *route =
        name ? map_get(&((struct webhook_router *)router)->routes, name) : NULL;
    json_auto_t *body = json_decode(request->body, request->length);
    struct webhook_review *review = memory_alloc(sizeof *review);
    review->exchange = request->exchange;
    review->uid = memory_copy_text(json_text_at(body, "request.uid"));
    response->is_deferred = true;

    if (*review->uid == '\0')
        webhook_reject(review, "not an AdmissionReview");
    else if (!route)
        webhook_reject(review, "no such webhook");
    else if (!route->handle)
        webhook_answer(review, 503, "this server is starting or stopping; try again");
    else
        route->handle(review, json_at(body, "request"), route->context);
}

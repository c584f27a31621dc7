#include "hooks/webhook/router.h"

#include "lib/base/base64.h"
#include "lib/base/budget.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/map.h"
#include "lib/base/timer.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

/* The weights are of parsed reviews, in bytes. */
enum {
    MAX_WEIGHT_IN_ALL = 12 << 20,
    MAX_OBJECT_WEIGHT = 26 << 20,
    MAX_WEIGHT = 60 << 20,
    LIGHT = 64 << 10, /* kube-apiserver limits how many requests there are */
    LIGHT_BYTES = 16 << 10,
    HEAVY_WAIT_MS = 1000,
    HEAVY = 1 << 20,
    TRIM_DELAY_MS = 1000,
};

struct route {
    struct webhook_route given; /* with no handler once it has been removed */
    json_t *resources;          /* these two say what is spared then */
    json_t *namespaces;
};

struct webhook_router {
    struct map routes; /* by name */
    bool is_holding;
    struct webhook_review *unread;
    struct budget *memory;
    struct event *trim;
};

struct webhook_review {
    struct webhook_router *router;
    struct server_request sent;
    char *route;
    struct budget_claim claim;
    struct webhook_review *prev; /* while it is unread */
    struct webhook_review *next;

    json_t *body;
    bool is_for_access;
    bool is_too_heavy;
    int64_t read_ms;
    char *resource;
    json_t *audit; /* these two are from the routes that have passed it on */
    json_t *warnings;
};

static void on_trim(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    (void)context;
    malloc_trim(0);
}

struct webhook_router *webhook_router_new(struct event_base *loop)
{
    struct webhook_router *router = memory_alloc(sizeof *router);
    router->memory = budget_new(loop, MAX_WEIGHT_IN_ALL);
    router->trim = memory_check(evtimer_new(loop, on_trim, NULL));
    return router;
}

static void free_route(void *value)
{
    struct route *route = value;
    if (!route)
        return;
    json_decref(route->resources);
    json_decref(route->namespaces);
    free(route);
}

void webhook_router_free(struct webhook_router *router)
{
    map_clear(&router->routes, free_route);
    budget_free(router->memory);
    event_free(router->trim);
    free(router);
}

static void put_route(struct webhook_router *router, struct route route)
{
    struct route *copy = memory_alloc(sizeof *copy);
    *copy = route;
    free_route(map_remove(&router->routes, route.given.name));
    map_add(&router->routes, route.given.name, copy);
}

void webhook_router_add(struct webhook_router *router, struct webhook_route route)
{
    put_route(router, (struct route){.given = route});
}

void webhook_router_remove(struct webhook_router *router, const char *name)
{
    webhook_router_remove_sparing(router, name, NULL, NULL);
}

void webhook_router_remove_sparing(struct webhook_router *router, const char *name,
                                   json_t *resources, json_t *namespaces)
{
    struct webhook_route given = ((struct route *)map_get(&router->routes, name))->given;
    given.handle = NULL;
    put_route(router, (struct route){given, json_incref(resources), json_incref(namespaces)});
}

static void finish(struct webhook_review *review, struct server_response *response)
{
    server_reply(review->sent.exchange, response);
    budget_release(&review->claim);
    if (review->claim.size > HEAVY)
        timer_set(review->router->trim, TRIM_DELAY_MS);
    free(review->route);
    free(review->resource);
    json_decref(review->body);
    json_decref(review->audit);
    json_decref(review->warnings);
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
                         "kind", "SubjectAccessReview", "status", "allowed",
                         given->grants && !is_denied, "denied", is_denied, "reason",
                         is_denied ? json_printable(given->message) : NULL);
    return json_pack("{s:s, s:s, s:o}", "apiVersion", "admission.k8s.io/v1", "kind",
                     "AdmissionReview", "response",
                     make_response(json_text_at(review->body, "request.uid"), given));
}

static void dispatch(struct webhook_review *review);

void webhook_respond(struct webhook_review *review, const struct webhook_response *response)
{
    const struct route *route = map_get(&review->router->routes, review->route);
    struct webhook_response whole = *response;
    whole.audit = review->audit ? review->audit : response->audit;
    whole.warnings = review->warnings ? review->warnings : response->warnings;
    if (response->code == WEBHOOK_ALLOWED && route && route->given.next) {
        review->audit = json_incref(response->audit);
        review->warnings = json_incref(response->warnings);
        memory_set_text(&review->route, route->given.next);
        dispatch(review);
        return;
    }
    json_auto_t *answer = make_answer(review, &whole);
    AUTO_FREE char *text = json_dumps(answer, JSON_COMPACT);
    struct server_response reply = {.status = 200, .content_type = "application/json"};
    buffer_add_text(&reply.body, text);
    finish(review, &reply);
}

void webhook_allow(struct webhook_review *review, const json_t *request, void *context)
{
    (void)request;
    (void)context;
    webhook_answer(review, WEBHOOK_ALLOWED, NULL);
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

const char *webhook_review_resource(const struct webhook_review *review)
{
    return review->resource;
}

static bool is_spared(const struct route *route, const struct webhook_review *review)
{
    const json_t *request = json_at(review->body, "request");
    return json_object_get(route->namespaces, json_text_at(request, "namespace")) ||
           (route->resources && *json_text_at(request, "subResource") == '\0' &&
            !json_object_get(route->resources, review->resource));
}

static void dispatch(struct webhook_review *review)
{
    const struct route *route = map_get(&review->router->routes, review->route);
    if (!route)
        webhook_reject(review, "no such webhook");
    else if (route->given.handle)
        route->given.handle(review,
                            json_at(review->body, review->is_for_access ? "spec" : "request"),
                            route->given.context);
    else if (is_spared(route, review))
        webhook_answer(review, WEBHOOK_ALLOWED, NULL);
    else
        webhook_answer(review, WEBHOOK_TRY_AGAIN, "this server is starting or stopping; try again");
}

/* The answer needs only the request's uid, which kube-apiserver writes before any other. */
static void refuse_unparsed(struct webhook_review *review)
{
    static const char key[] = "\"uid\":";
    const struct server_request *sent = &review->sent;
    const char *found = memmem(sent->body, sent->length, key, strlen(key));
    size_t start = found ? (size_t)(found - sent->body) + strlen(key) : sent->length;
    json_t *uid = json_loadb(sent->body + start, MIN(sent->length - start, 100),
                             JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
    review->body = json_pack("{s:{s:o*}}", "request", "uid", uid);
    webhook_answer(
        review, 403,
        "the object has too many parts for davit to judge; make its longest lists shorter");
}

static void read_review(struct webhook_review *review)
{
    review->read_ms = clock_now_ms();
    if (review->is_too_heavy) {
        refuse_unparsed(review);
        return;
    }
    review->body = json_decode_without_nul(review->sent.body, review->sent.length);
    const json_t *request = json_at(review->body, "request");
    const char *group = json_text_at(request, "resource.group");
    review->resource = memory_format("%s%s%s", json_text_at(request, "resource.resource"),
                                     *group ? "." : "", group);
    if (!review->is_for_access && *json_text_at(request, "uid") == '\0')
        webhook_reject(review, "not an AdmissionReview");
    else
        dispatch(review);
}

/* An update has two objects, and one that adds nothing must work for whatever could be stored. */
static bool is_too_heavy(const struct server_request *sent, size_t weight)
{
    if (weight <= MAX_OBJECT_WEIGHT)
        return false;
    size_t object = json_weigh(sent->body, sent->length, "object");
    return weight > MAX_WEIGHT || (object > MAX_OBJECT_WEIGHT &&
                                   object > json_weigh(sent->body, sent->length, "oldObject"));
}

bool webhook_review_is_in_the_way(const struct webhook_review *review)
{
    return (review->claim.size > LIGHT || review->sent.length > LIGHT_BYTES) &&
           clock_now_ms() - review->read_ms > HEAVY_WAIT_MS;
}

static void on_granted(void *context)
{
    struct webhook_review *review = context;
    DL_DELETE(review->router->unread, review);
    read_review(review);
}

/* An authorizer's review never waits, as those that have the memory may be waiting for it. */
static void accept_review(struct webhook_review *review)
{
    const struct route *route = map_get(&review->router->routes, review->route);
    review->is_for_access = route && route->given.is_authorizer;
    review->claim = (struct budget_claim){json_weigh(review->sent.body, review->sent.length, NULL),
                                          on_granted, .context = review};
    review->is_too_heavy = is_too_heavy(&review->sent, review->claim.size);
    if (review->is_for_access || review->is_too_heavy || review->claim.size <= LIGHT ||
        budget_claim(review->router->memory, &review->claim))
        read_review(review);
    else
        DL_APPEND(review->router->unread, review);
}

void webhook_router_hold(struct webhook_router *router)
{
    struct route *route = NULL;
    router->is_holding = true;
    MAP_EACH(route, &router->routes) {
        json_decref(STEAL(route->resources));
        json_decref(STEAL(route->namespaces));
    }
}

void webhook_router_release(struct webhook_router *router)
{
    struct webhook_review *review = NULL;
    struct webhook_review *next = NULL;
    router->is_holding = false;
    DL_FOREACH_SAFE(router->unread, review, next)
        if (!review->claim.on_granted) {
            DL_DELETE(router->unread, review);
            accept_review(review);
        }
}

void webhook_router_reject_unread(struct webhook_router *router)
{
    while (router->unread) {
        struct webhook_review *review = router->unread;
        DL_DELETE(router->unread, review);
        webhook_reject(review, "the webhook's port is closing");
    }
}

void webhook_router_serve(const struct server_request *request, struct server_response *response,
                          void *context)
{
    struct webhook_router *router = context;
    struct webhook_review *review = memory_alloc(sizeof *review);
    *review = (struct webhook_review){
        router, *request, .route = memory_copy_text(request->path + (*request->path == '/'))};
    response->is_deferred = true;
    if (router->is_holding)
        DL_APPEND(router->unread, review);
    else
        accept_review(review);
}

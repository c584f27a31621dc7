#include "hooks/openshift/router.h"

#include "admission/plugins/route/route.h"
#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "hooks/openshift/router_status.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#define ROUTE_API "/apis/" ROUTE_GROUP "/v1/"

static const struct collection all_routes = {.watch = {.path = ROUTE_API ROUTE_PLURAL}};

struct router {
    struct hook *hook;
    const char *domain;
    struct informer *informer;
    struct queue *queue;
    json_t *routes; /* by key */
    json_t *hosts;  /* the same by host, and then by key */
};

static bool write_status(struct task *task)
{
    const struct router *router = task->context;
    const json_t *route = json_object_get(router->routes, task->key);
    const char *subject = arena_format(&task->arena, "Route %s", task->key);
    if (!informer_is_current(router->informer))
        return true;
    json_t *rivals =
        json_object_get(router->hosts, router_host(&task->arena, route, router->domain));
    json_auto_t *now = object_time_now(false);
    json_t *ingress = route ? router_want_ingress(route, rivals, router->domain, now) : NULL;
    if (!ingress)
        return ensure_needless(task, subject);
    /* If the Route has changed meanwhile, that change queues it again. */
    json_auto_t *status = json_pack("{s:o}", "ingress", ingress);
    const char *path = arena_format(&task->arena, ROUTE_API "namespaces/%s/" ROUTE_PLURAL "/%s",
                                    json_text_at(route, "metadata.namespace"),
                                    json_text_at(route, "metadata.name"));
    return ensure_status(task, subject, path, route, status);
}

static void queue_all(struct router *router, json_t *routes)
{
    const char *key = NULL;
    json_t *route = NULL;
    json_object_foreach(routes, key, route)
        queue_add(router->queue, key, 0);
}

static void on_route(const char *key, json_t *route, void *context)
{
    AUTO_ARENA struct arena arena = {0};
    struct router *router = context;
    json_auto_t *before = json_incref(json_object_get(router->routes, key));
    const char *old_host = router_host(&arena, before, router->domain);
    const char *host = router_host(&arena, route, router->domain);
    json_t *old_rivals = json_object_get(router->hosts, old_host);
    if (!route || !text_equal(host, old_host))
        json_object_del(old_rivals, key);
    if (route) {
        json_object_del(json_at(route, "metadata"), "managedFields");
        json_object_set(router->routes, key, route);
        json_object_set(json_open_object(router->hosts, host), key, route);
    } else {
        json_object_del(router->routes, key);
    }
    queue_add(router->queue, key, 0);
    if (informer_is_current(router->informer) && router_claim_differs(before, route)) {
        queue_all(router, before ? old_rivals : NULL);
        queue_all(router, route ? json_object_get(router->hosts, host) : NULL);
    }
    if (json_object_size(old_rivals) == 0 && old_rivals)
        json_object_del(router->hosts, old_host);
}

/* No status is written from a part of the Routes. */
static void on_health(const char *failure, void *context)
{
    struct router *router = context;
    hook_notice(router->hook, "Routes", failure);
    if (!failure)
        queue_all(router, router->routes);
}

struct router *router_new(struct hook *hook)
{
    static const struct queue_type statuses = {.reconcile = write_status, .parallel = 4};
    struct router *router = arena_alloc(&hook->arena, sizeof *router);
    router->hook = hook;
    router->domain = route_domain(hook->context->inputs.plan->guards);
    router->routes = hook_own_json(hook, json_object());
    router->hosts = hook_own_json(hook, json_object());
    router->queue = hook_background_queue(hook, &statuses, router);
    return router;
}

void router_switch(struct router *router, bool is_on)
{
    struct subscriber subscriber = {on_route, on_health, router, .is_optional = true};
    if (is_on && !router->informer)
        router->informer = informer_start(router->hook, &all_routes, subscriber);
    if (is_on)
        return;
    hook_release(router->hook, STEAL(router->informer));
    hook_notice(router->hook, "Routes", NULL);
    json_object_clear(router->routes);
    json_object_clear(router->hosts);
}

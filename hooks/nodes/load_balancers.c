/* Gives each Service of type LoadBalancer an address, at which nothing answers. */
#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "hooks/nodes/simulation.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

/* One with a class is left to the controller of that class. */
static bool needs_address(const json_t *service)
{
    return text_equal(json_text_at(service, "spec.type"), "LoadBalancer") &&
           !json_at(service, "spec.loadBalancerClass") &&
           !json_at(service, "status.loadBalancer.ingress");
}

static bool assign(struct task *task)
{
    struct arena *arena = &task->arena;
    const char *path = api_path_of_key(arena, "services", task->key);
    const json_t *service = NULL;
    if (!task_read(task, path, &service))
        return false;
    if (!needs_address(service))
        return true;
    json_auto_t *status =
        json_pack("{s:{s:[{s:s}]}}", "loadBalancer", "ingress", "ip",
                  simulation_address(arena, LOAD_BALANCER_NETWORK, object_version(service)));
    return ensure_status(task, arena_format(arena, "Service %s", task->key), path, service, status);
}

static void on_service(const char *key, json_t *service, void *queue)
{
    if (needs_address(service))
        queue_add(queue, key, 0);
}

static void start(struct hook *hook)
{
    static const struct queue_type assignments = {.reconcile = assign, .parallel = 4};
    static const struct collection services = {.watch = {.path = "/api/v1/services"}};
    informer_start(hook, &services,
                   (struct subscriber){on_service,
                                       .context = hook_background_queue(hook, &assignments, NULL)});
}

const struct hook_type load_balancers_hook = {
    .name = "davit-load-balancers",
    .after = AFTER_READY,
    .is_wanted = simulation_is_wanted,
    .start = start,
};

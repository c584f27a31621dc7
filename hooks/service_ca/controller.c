/* The service CA. A run settles on the authority, or on leaving that to OpenShift's own operator,
 * and then waits for the workers. Unless it is asked to sign, it is idle without that operator. */
#include "admission/plugins/service_ca.h"
#include "admission/plugins/table.h"
#include "hooks/common/ensure.h"
#include "hooks/common/service_ca_operator.h"
#include "hooks/service_ca/authority.h"
#include "hooks/service_ca/secret.h"
#include "hooks/service_ca/workers.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

#define OUR_KEY AUTHORITY_NAMESPACE "/" AUTHORITY_SECRET

enum {
    RESYNC_MS = 12 * 3600 * 1000, /* which is how certificates come to be renewed */
    MANIFESTS_POLL_MS = 20,
};

static const struct collection our_secret = {
    .watch = {.path = "/api/v1/namespaces/" AUTHORITY_NAMESPACE "/secrets",
              .name = AUTHORITY_SECRET},
    .fields = {"metadata", "data"}};

struct controller {
    struct informer *ours; /* NULL if davit never signs */
    struct informer *theirs;
    struct workers *workers;

    /* What the workers were last started with. */
    json_t *secret;
    bool stands_down;
    int64_t resync_at_ms;
};

static json_t *find_our_secret(const struct controller *controller)
{
    return controller->ours ? informer_get(controller->ours, OUR_KEY) : NULL;
}

/* Replicas that worked on with an outdated authority would undo each other's writes. */
static bool may_work(struct hook *hook)
{
    struct controller *controller = hook->state;
    if (find_our_secret(controller) == controller->secret &&
        (informer_get(controller->theirs, OPERATOR_KEY) != NULL) == controller->stands_down)
        return true;
    controller->resync_at_ms = 0;
    hook_wake(hook, 0);
    return false;
}

/* A step, so that the cluster is not ready before what the user's manifests ask for is there. */
static bool await_manifests(struct task *run)
{
    const struct hook_context *context = run->hook->context;
    if (run->hook->has_succeeded || context->inputs.manifests.count == 0 ||
        hook_find(context, BOOTSTRAP_HOOK)->health != HOOK_PENDING)
        return true;
    task_again(run, MANIFESTS_POLL_MS);
    return task_pause(run);
}

/* A step, which is done if the stored Secret is to stay, or must. What it writes comes back through
 * the informer, like the write of another replica that was first. */
static bool ensure_authority(struct task *run, const json_t *stored, const char **refusal)
{
    json_auto_t *wanted = NULL;
    struct error err;
    run->subject = "Secret " OUR_KEY;
    if (!authority_want(stored, time(NULL), &wanted, &err))
        return task_fail(run, "%s", err.text);
    if (!wanted)
        return true;
    return secret_store(run, AUTHORITY_NAMESPACE, wanted, refusal) && (*refusal || task_pause(run));
}

static void restart_workers(struct controller *controller, json_t *secret, bool stands_down,
                            const struct identity *authority)
{
    if (controller->ours && stands_down && !controller->stands_down)
        log_info("OpenShift's own service CA is in charge, so davit signs and injects nothing; if "
                 "that one has stopped for good, delete Secret " OPERATOR_KEY);
    json_decref(controller->secret);
    controller->secret = json_incref(secret);
    controller->stands_down = stands_down;
    controller->resync_at_ms = clock_now_ms() + RESYNC_MS;
    workers_restart(controller->workers, authority);
}

static bool choose_authority(struct task *run, struct controller *controller)
{
    json_t *secret = find_our_secret(controller);
    bool stands_down = informer_get(controller->theirs, OPERATOR_KEY) != NULL;
    const char *problem = NULL;
    struct identity authority = {0};
    struct error err;
    if (!stands_down && !ensure_authority(run, secret, &problem))
        return false;
    if (!stands_down && secret && !authority_read(&run->arena, secret, &authority, &err))
        problem = err.text;
    if (!may_work(run->hook) || clock_now_ms() >= controller->resync_at_ms)
        restart_workers(controller, secret, stands_down, authority.key ? &authority : NULL);
    task_again(run, controller->resync_at_ms - clock_now_ms());
    return problem ? ensure_refused(run, "Secret " OUR_KEY, problem)
                   : ensure_needless(run, "Secret " OUR_KEY);
}

static bool reconcile(struct task *run)
{
    struct controller *controller = run->context;
    if (!informer_await(run, controller->theirs))
        return false;
    if (!controller->ours && !informer_get(controller->theirs, OPERATOR_KEY)) {
        controller->stands_down = false;
        workers_stop(controller->workers);
        return true;
    }
    return (!controller->ours || informer_await(run, controller->ours)) && await_manifests(run) &&
           choose_authority(run, controller) && workers_await(run, controller->workers);
}

static void release(void *controller)
{
    json_decref(((struct controller *)controller)->secret);
}

static void start(struct hook *hook)
{
    struct controller *controller = hook_own(hook, hook->state, release);
    controller->workers = workers_new(hook, may_work);
    if (hook->context->inputs.plan->guards->runs_service_ca)
        controller->ours =
            informer_start(hook, &our_secret, (struct subscriber){.wakes_hook = true});
    controller->theirs =
        informer_start(hook, &operator_secret, (struct subscriber){.wakes_hook = true});
}

static bool is_wanted(const struct plan *plan)
{
    return plan->guards->is_on[GUARD_SERVICE_CA];
}

const struct hook_type service_ca_hook = {
    .name = SERVICE_CA_HOOK,
    .after = AFTER_READY,
    .is_wanted = is_wanted,
    .state_size = sizeof(struct controller),
    .start = start,
    .reconcile = reconcile,
};

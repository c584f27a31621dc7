/* The cluster quota hook, which joins its parts. Every replica knows the quotas, the mapping and
 * the ledgers, and admits requests by charging the ledgers. The leader also counts, settles the
 * ledgers and publishes status.
 *
 * A run makes sure of the CRD, and waits for the registration. All else is driven by the informers,
 * the reviews and a tick. */
#include "admission/plugins/exemption.h"
#include "admission/quota/decision.h"
#include "hooks/common/crd.h"
#include "hooks/quota/applied.h"
#include "hooks/quota/applied_crd.yaml.h"
#include "hooks/quota/batch.h"
#include "hooks/quota/quota_crd.yaml.h"
#include "hooks/quota/status.h"
#include "hooks/webhook/listener.h"
#include "hooks/webhook/registration.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/prometheus.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"

enum {
    BUSY_TICK_MS = 250,
    IDLE_TICK_MS = 2000,
    BUSY_MS = 3000,
};

/* While quota is off, it stays zeroed. */
struct controller {
    struct hook *hook;
    struct crd *crd;
    struct crd *applied_crd;
    struct store *store;
    struct ledgers *ledgers;
    struct leader *leader;
    struct batch *batch;
    struct status_writer *status;
    struct applied_writer *applied;
    bool is_watching;
    struct event *tick;
    int64_t busy_until_ms; /* 0 while it is idle */
};

/* The tick is slow while nothing happens. This makes it quick for a while. */
static void mark_busy(struct controller *controller)
{
    if (controller->busy_until_ms == 0)
        timer_set(controller->tick, BUSY_TICK_MS);
    controller->busy_until_ms = clock_now_ms() + BUSY_MS;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct controller *controller = context;
    if (batch_has_reviews(controller->batch) || controller->hook->health != HOOK_READY ||
        leader_is_changing(controller->leader))
        mark_busy(controller);
    if (clock_now_ms() >= controller->busy_until_ms)
        controller->busy_until_ms = 0;
    timer_set(controller->tick, controller->busy_until_ms ? BUSY_TICK_MS : IDLE_TICK_MS);
    leader_tick(controller->leader, applied_writer_has_copies(controller->applied));
    status_writer_tick(controller->status);
    applied_writer_tick(controller->applied);
    batch_wake(controller->batch);
}

static void wake_batch(void *context)
{
    batch_wake(((struct controller *)context)->batch);
}

static void on_selection(const struct quota *quota, const char *namespace, bool is_by_namespace,
                         void *context)
{
    struct controller *controller = context;
    leader_note_selection(controller->leader, quota, namespace);
    applied_writer_note_copy(controller->applied, quota->name, namespace, is_by_namespace);
}

static void on_share(const char *quota, const char *namespace, void *context)
{
    applied_writer_note_copy(((struct controller *)context)->applied, quota, namespace, true);
}

static void on_spec(const struct quota *quota, void *context)
{
    struct controller *controller = context;
    mark_busy(controller);
    leader_note_spec(controller->leader, quota);
    event_active(controller->tick, EV_TIMEOUT, 0);
}

static void on_stored(const struct quota *quota, const json_t *status, void *context)
{
    struct controller *controller = context;
    mark_busy(controller);
    status_writer_note_stored(controller->status, quota, status);
}

static void on_removed(const struct quota *quota, void *context)
{
    struct controller *controller = context;
    leader_note_removed(controller->leader, quota);
    status_writer_note_removed(controller->status, quota);
    ledgers_withdraw_notice(controller->ledgers, quota->ledger_name);
}

static void on_limited(void *context)
{
    const struct hook *hook = ((struct controller *)context)->hook;
    if (hook->context->limited.wanted)
        registration_note_limited(hook->context);
}

static void on_ledger(void *context)
{
    struct controller *controller = context;
    mark_busy(controller);
    if (batch_has_reviews(controller->batch))
        batch_wake(controller->batch);
}

static void on_usage(const struct quota *quota, void *context)
{
    struct controller *controller = context;
    mark_busy(controller);
    status_writer_note_usage(controller->status, quota);
    applied_writer_note_quota(controller->applied, quota);
}

static void review_quota(const struct controller *controller, struct webhook_review *review,
                         const json_t *request)
{
    struct error err;
    if (!controller->hook->context->inputs.plan->validates_quotas ||
        quota_validate(request, store_limited(controller->store), &err))
        webhook_answer(review, WEBHOOK_ALLOWED, NULL);
    else
        webhook_answer(review, 422, err.text);
}

/* Most reviews come only for a guard. Until the quotas are known, the registration tells which. */
static bool concerns_usage(const struct controller *controller, const json_t *request,
                           const char *resource)
{
    const struct limited_resources *limited = &controller->hook->context->limited;
    const char *namespace = json_text_at(request, "namespace");
    const json_t *metadata = store_namespace(controller->store, namespace);
    return quota_request_counts(request, resource) &&
           (!limited->registered || json_object_get(limited->registered, resource) ||
            json_object_get(limited->registered, RULES_ANY_RESOURCE) ||
            json_object_get(limited->wanted, resource)) &&
           !exemption_covers_name(EXEMPT_PLATFORM, namespace) &&
           !exemption_covers_labels(EXEMPT_PLATFORM, json_at(metadata, "labels"));
}

static void review(struct webhook_review *review, const json_t *request, void *context)
{
    struct controller *controller = context;
    const char *resource = webhook_review_resource(review);
    if (text_equal(resource, QUOTA_CRD)) {
        review_quota(controller, review, request);
    } else if (concerns_usage(controller, request, resource)) {
        batch_add(controller->batch, review, request);
        if (batch_has_reviews(controller->batch))
            mark_busy(controller);
    } else {
        webhook_answer(review, WEBHOOK_ALLOWED, NULL);
    }
}

/* If the quotas were never known, nothing is spared. */
static void stop(void *context)
{
    struct controller *controller = context;
    struct hook_context *shared = controller->hook->context;
    json_auto_t *resources = json_copy(STEAL(shared->limited.wanted));
    json_auto_t *spared = store_list_spared(controller->store);
    json_object_set(resources, QUOTA_CRD, json_true());
    webhook_router_remove_sparing(webhook_listener_router(shared->webhook), QUOTA_ROUTE, resources,
                                  spared);
    event_free(controller->tick);
}

static void start(struct hook *hook)
{
    struct controller *controller = hook->state;
    if (!hook->has_webhook) {
        webhook_router_add(webhook_listener_router(hook->context->webhook),
                           (struct webhook_route){QUOTA_ROUTE, .handle = webhook_allow});
        return;
    }
    struct store_events store_events = {.on_namespace = wake_batch,
                                        .on_selection = on_selection,
                                        .on_spec = on_spec,
                                        .on_stored = on_stored,
                                        .on_removed = on_removed,
                                        .on_limited = on_limited,
                                        .context = controller};
    struct leader_events leader_events = {on_usage, on_share, wake_batch, controller};
    struct store *store = controller->store = store_new(hook, store_events);
    struct ledgers *ledgers = controller->ledgers = ledgers_new(hook, on_ledger, controller);
    struct leader *leader = controller->leader = leader_new(hook, store, ledgers, leader_events);
    controller->batch = batch_new(hook, store, ledgers, leader);
    struct status_sources sources = {hook, store, ledgers, leader};
    controller->status = status_writer_new(sources);
    controller->applied = applied_writer_new(sources);
    controller->crd = crd_new(hook, quota_crd_yaml);
    controller->applied_crd = crd_new(hook, applied_crd_yaml);
    controller->hook = hook;
    controller->tick = memory_check(evtimer_new(hook->context->loop, on_tick, controller));
    mark_busy(controller);
    webhook_router_add(webhook_listener_router(hook->context->webhook),
                       (struct webhook_route){QUOTA_ROUTE, review, .context = controller});
    hook_own(hook, controller, stop);
}

static bool await_rules(struct task *run, const struct controller *controller)
{
    struct limited_resources *limited = &run->hook->context->limited;
    const char *resource = NULL;
    json_t *value = NULL;
    if (!limited->wanted) {
        limited->wanted = store_limited(controller->store);
        if (json_object_size(limited->wanted) + json_object_size(limited->registered) > 0 ||
            !limited->registered)
            registration_note_limited(run->hook->context);
    }
    json_object_foreach(limited->wanted, resource, value)
        if (!json_object_get(limited->in_effect, resource))
            return task_pause(run);
    return registration_await(run);
}

static bool reconcile(struct task *run)
{
    struct controller *controller = run->context;
    if (!run->hook->has_webhook)
        return true;
    if (!crd_ensure(run, controller->crd))
        return false;
    if (!controller->is_watching)
        store_watch(controller->store);
    controller->is_watching = true;
    return store_await(run, controller->store) && await_rules(run, controller) &&
           crd_ensure(run, controller->applied_crd);
}

static bool retire(struct hook *hook)
{
    return hook->has_webhook && leader_retire(((struct controller *)hook->state)->leader);
}

static void add_metrics(const struct hook *hook, struct buffer *text)
{
    static const char size_name[] = "davit_quota_mapping_size";
    const struct controller *controller = hook->state;
    bool is_on = hook->has_webhook;
    struct mapping_size size =
        is_on ? mapping_size(store_mapping(controller->store)) : (struct mapping_size){0};
    batch_add_metrics(controller->batch, text);
    prometheus_describe(text, size_name, "What the mapping holds.");
    prometheus_add_sample(text, size_name, "of", "namespaces", (int64_t)size.namespaces);
    prometheus_add_sample(text, size_name, "of", "quotas", (int64_t)size.quotas);
    prometheus_add_sample(text, size_name, "of", "pairs", (int64_t)size.pairs);
    prometheus_describe(text, "davit_quota_holder", "Whether this replica holds the Lease.");
    prometheus_add_sample(text, "davit_quota_holder", NULL, NULL,
                          is_on && leader_holds_lease(controller->leader));
}

static bool wants_webhook(const struct plan *plan)
{
    return plan->enforces_quota;
}

const struct hook_type quota_hook = {
    .name = QUOTA_HOOK,
    .after = AFTER_SERVING,
    .wants_webhook = wants_webhook,
    .state_size = sizeof(struct controller),
    .start = start,
    .reconcile = reconcile,
    .retire = retire,
    .add_metrics = add_metrics,
};

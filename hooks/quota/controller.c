/* The cluster quota hook, which joins its parts. Every replica knows the quotas, the mapping and
 * the ledgers, and admits requests by charging the ledgers. The leader also counts, settles the
 * ledgers and publishes status.
 *
 * A run makes sure of the CRD and the registration. All else is driven by the watches, the reviews
 * and a tick. */
#include "hooks/quota/applied.h"
#include "hooks/quota/batch.h"
#include "hooks/quota/resource.h"
#include "hooks/quota/status.h"
#include "hooks/quota/validation.h"
#include "hooks/webhook/listener.h"
#include "lib/base/clock.h"
#include "lib/base/prometheus.h"
#include "lib/base/timer.h"

enum {
    BUSY_TICK_MS = 250,
    IDLE_TICK_MS = 2000,
    BUSY_MS = 3000,
};

/* It stays zeroed while quota is off. */
struct controller {
    struct hook *hook;
    struct crd_installer *crd;
    struct crd_installer *applied_crd;
    struct store *store;
    struct ledgers *ledgers;
    struct leader *leader;
    struct batch *batch;
    struct rules *rules;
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
    status_writer_run(controller->status);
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
    rules_note_change(((struct controller *)context)->rules);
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

static void review_quota(struct webhook_review *review, const json_t *request, void *context)
{
    const struct controller *controller = context;
    struct error err;
    if (!controller->hook->context->inputs.plan->validates_quotas ||
        quota_validate(request, store_limited(controller->store), &err))
        webhook_answer(review, WEBHOOK_ALLOWED, NULL);
    else
        webhook_answer(review, 422, err.text);
}

static void review_usage(struct webhook_review *review, const json_t *request, void *context)
{
    struct controller *controller = context;
    batch_add(controller->batch, review, request);
    if (batch_has_reviews(controller->batch))
        mark_busy(controller);
}

static void start(struct hook *hook)
{
    struct controller *controller = hook->state;
    if (!hook->has_webhook)
        return;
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
    struct rules *rules = controller->rules = rules_new(hook, store);
    controller->batch = batch_new(hook, store, ledgers, leader);
    struct status_sources sources = {hook, store, ledgers, leader, rules};
    controller->status = status_writer_new(sources);
    controller->applied = applied_writer_new(sources);
    controller->crd = crd_installer_new(hook, &quota_crd);
    controller->applied_crd = crd_installer_new(hook, &applied_quota_crd);
    controller->hook = hook;
    controller->tick = memory_check(evtimer_new(hook->context->loop, on_tick, controller));
    mark_busy(controller);

    struct webhook_router *router = webhook_listener_router(hook->context->webhook);
    webhook_router_add(router, (struct webhook_route){QUOTA_ROUTE_VALIDATION, review_quota,
                                                      .context = controller});
    webhook_router_add(router, (struct webhook_route){QUOTA_ROUTE_USAGE, review_usage, controller,
                                                      .has_side_effects = true});
}

static void stop(struct hook *hook)
{
    struct controller *controller = hook->state;
    if (!hook->has_webhook)
        return;
    struct webhook_router *router = webhook_listener_router(hook->context->webhook);
    batch_free(controller->batch);
    webhook_router_remove(router, QUOTA_ROUTE_VALIDATION);
    webhook_router_remove_sparing(router, QUOTA_ROUTE_USAGE, store_list_spared(controller->store));
    event_free(controller->tick);
    crd_installer_free(controller->crd);
    crd_installer_free(controller->applied_crd);
    applied_writer_free(controller->applied);
    status_writer_free(controller->status);
    rules_free(controller->rules);
    leader_free(controller->leader);
    ledgers_free(controller->ledgers);
    store_free(controller->store);
}

static void on_registered(void *context)
{
    const struct controller *controller = context;
    crd_installer_run(controller->applied_crd, hook_last_step(controller->hook));
}

static void on_crd_established(void *context)
{
    struct hook *hook = context;
    struct controller *controller = hook->state;
    if (!controller->is_watching) {
        controller->is_watching = true;
        store_watch(controller->store);
        ledgers_watch(controller->ledgers);
        rules_watch(controller->rules);
    }
    if (store_is_current(controller->store))
        rules_register(controller->rules, (struct hook_step){on_registered, controller});
    else
        hook_repeat(hook);
}

static void run(struct hook *hook)
{
    const struct controller *controller = hook->state;
    if (hook->has_webhook)
        crd_installer_run(controller->crd, (struct hook_step){on_crd_established, hook});
    else
        rules_unregister(hook);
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
    .name = "quota.openshift.io-clusterquotamapping",
    .wants_webhook = wants_webhook,
    .state_size = sizeof(struct controller),
    .start = start,
    .stop = stop,
    .run = run,
    .retire = retire,
    .add_metrics = add_metrics,
};

/* The guards' hook, which joins its parts. A run settles the two registrations, and then the SCCs.
 *
 * It runs with every guard off too. It then allows what another replica's rules send it, and
 * removes those rules once nobody wants them. */
#include "admission/plugins/scc/settings.h"
#include "hooks/guards/guard_rules.h"
#include "hooks/guards/reviews.h"
#include "hooks/webhook/listener.h"

struct controller {
    struct hook *hook;
    struct replicas *replicas;
    struct guard_rules *rules[ADMISSION_PHASES];
    struct sccs *sccs;
    struct fact_sources sources;
    struct reviews *reviews;
};

static void mutate(struct webhook_review *review, const json_t *request, void *reviews)
{
    reviews_add(reviews, ADMISSION_MUTATE, review, request);
}

static void validate(struct webhook_review *review, const json_t *request, void *reviews)
{
    reviews_add(reviews, ADMISSION_VALIDATE, review, request);
}

static void start(struct hook *hook)
{
    struct controller *controller = hook->state;
    const struct hook_context *context = hook->context;
    struct webhook_router *router = webhook_listener_router(context->webhook);
    controller->hook = hook;
    controller->replicas = replicas_new(hook);
    controller->sccs = sccs_new(hook);
    controller->sources =
        (struct fact_sources){context->api, context->namespaces, controller->sccs, NULL};
    controller->reviews = reviews_new(context, &controller->sources);
    for (enum admission_phase phase = 0; phase < ADMISSION_PHASES; phase++) {
        controller->rules[phase] = guard_rules_new(hook, phase, controller->replicas);
        for (enum exemption exemption = 0; exemption < EXEMPTION_COUNT; exemption++)
            webhook_router_add(router,
                               (struct webhook_route){guard_rules_route(phase, exemption),
                                                      phase == ADMISSION_MUTATE ? mutate : validate,
                                                      controller->reviews, false});
    }
    if (!hook->has_webhook)
        return;
    controller->sources.access = access_cache_new(context->loop, context->api);
    hook_watch_namespaces(hook, NULL, NULL);
    replicas_listen(controller->replicas);
    webhook_router_set_screen(router, reviews_screen, controller->reviews);
}

static void stop(struct hook *hook)
{
    struct controller *controller = hook->state;
    struct webhook_router *router = webhook_listener_router(hook->context->webhook);
    webhook_router_set_screen(router, NULL, NULL);
    reviews_free(controller->reviews);
    for (enum admission_phase phase = 0; phase < ADMISSION_PHASES; phase++) {
        guard_rules_free(controller->rules[phase]);
        for (enum exemption exemption = 0; exemption < EXEMPTION_COUNT; exemption++)
            webhook_router_remove(router, guard_rules_route(phase, exemption));
    }
    access_cache_free(controller->sources.access);
    sccs_free(controller->sccs);
    replicas_free(controller->replicas);
}

static void on_settled(void *context)
{
    const struct controller *controller = context;
    struct hook *hook = controller->hook;
    const struct scc_settings *sccs = hook->context->inputs.plan->guards->sccs;
    const char *failure = replicas_failure(controller->replicas);
    bool is_in_doubt = guard_rules_are_in_doubt(controller->rules[ADMISSION_MUTATE]) ||
                       guard_rules_are_in_doubt(controller->rules[ADMISSION_VALIDATE]);
    replicas_forget_gone(controller->replicas);
    if (is_in_doubt && failure)
        hook_fail(hook, "find out whether another replica wants the guards' rules: %s", failure);
    else if (is_in_doubt)
        hook_pause(hook);
    else if (sccs)
        sccs_ensure(controller->sccs, sccs->grants_restricted);
    else
        hook_succeed(hook);
}

static void settle_mutation(void *context)
{
    const struct controller *controller = context;
    guard_rules_settle(controller->rules[ADMISSION_MUTATE],
                       (struct hook_step){on_settled, context});
}

/* Validation comes first, as it is what keeps a pod out. */
static void run(struct hook *hook)
{
    struct controller *controller = hook->state;
    replicas_begin_run(controller->replicas);
    guard_rules_settle(controller->rules[ADMISSION_VALIDATE],
                       (struct hook_step){settle_mutation, controller});
}

static void add_metrics(const struct hook *hook, struct buffer *text)
{
    if (hook->has_webhook)
        reviews_add_metrics(((const struct controller *)hook->state)->reviews, text);
}

static bool is_wanted(const struct plan *plan)
{
    return !guard_set_is_empty(plan->guards);
}

const struct hook_type guards_hook = {
    .name = GUARDS_HOOK,
    .is_wanted = is_wanted,
    .wants_webhook = is_wanted,
    .guards_manifests = true,
    .state_size = sizeof(struct controller),
    .start = start,
    .stop = stop,
    .run = run,
    .renew = hook_unsettle,
    .add_metrics = add_metrics,
};

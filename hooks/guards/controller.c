/* The guards' hook, which joins its parts. A run settles the two registrations, and then makes
 * the roles, CRDs and SCCs that the guards need.
 *
 * It runs with every guard off too. It then allows what another replica's rules send it, and
 * removes those rules once nobody wants them. */
#include "admission/plugins/scc/settings.h"
#include "admission/plugins/subject_bindings.h"
#include "hooks/common/crd.h"
#include "hooks/guards/guard_rules.h"
#include "hooks/guards/reviews.h"
#include "hooks/webhook/listener.h"

static const struct crd_type restriction_crd = {
    .name = RESTRICTION_PLURAL "." RESTRICTION_GROUP,
    .api_service = "v1." RESTRICTION_GROUP,
    .objects = "RoleBindingRestrictions",
    .alternative = "add --without RestrictSubjectBindings",
    .make = restriction_make_crd,
};

struct controller {
    struct hook *hook;
    struct replicas *replicas;
    struct guard_rules *rules[ADMISSION_PHASES];
    struct installer *installer;
    struct crd_installer *restrictions;
    struct sccs *sccs;
    struct fact_sources sources;
    struct reviews *reviews;
};

static void mutate(struct webhook_review *review, const json_t *request, void *reviews)
{
    reviews_add(reviews, GUARD_MUTATE, review, request);
}

static void validate(struct webhook_review *review, const json_t *request, void *reviews)
{
    reviews_add(reviews, GUARD_VALIDATE, review, request);
}

static void authorize(struct webhook_review *review, const json_t *spec, void *reviews)
{
    reviews_add(reviews, GUARD_AUTHORIZE, review, spec);
}

static void start(struct hook *hook)
{
    struct controller *controller = hook->state;
    const struct hook_context *context = hook->context;
    struct webhook_router *router = webhook_listener_router(context->webhook);
    controller->hook = hook;
    controller->replicas = replicas_new(hook);
    controller->installer = installer_new(hook);
    controller->restrictions = crd_installer_new(hook, &restriction_crd);
    controller->sccs = sccs_new(hook, controller->installer);
    controller->sources =
        (struct fact_sources){context->api, context->namespaces, .sccs = controller->sccs};
    controller->reviews = reviews_new(context, &controller->sources);
    for (enum guard_phase phase = 0; phase < ADMISSION_PHASES; phase++) {
        controller->rules[phase] = guard_rules_new(hook, phase, controller->replicas);
        for (enum exemption exemption = 0; exemption < EXEMPTION_COUNT; exemption++)
            webhook_router_add(router,
                               (struct webhook_route){guard_rules_route(phase, exemption),
                                                      phase == GUARD_MUTATE ? mutate : validate,
                                                      .context = controller->reviews});
    }
    webhook_router_add(router, (struct webhook_route){AUTHORIZER_ROUTE, authorize,
                                                      controller->reviews, .is_authorizer = true});
    if (!hook->has_webhook)
        return;
    controller->sources.access = access_cache_new(context->loop, context->api);
    hook_watch_namespaces(hook, NULL, NULL);
    if (guard_rules_can_act(hook))
        replicas_listen(controller->replicas);
    webhook_router_set_screen(router, reviews_screen, controller->reviews);
}

static void stop(struct hook *hook)
{
    struct controller *controller = hook->state;
    struct webhook_router *router = webhook_listener_router(hook->context->webhook);
    webhook_router_set_screen(router, NULL, NULL);
    reviews_free(controller->reviews);
    for (enum guard_phase phase = 0; phase < ADMISSION_PHASES; phase++) {
        guard_rules_free(controller->rules[phase]);
        for (enum exemption exemption = 0; exemption < EXEMPTION_COUNT; exemption++)
            webhook_router_remove(router, guard_rules_route(phase, exemption));
    }
    webhook_router_remove(router, AUTHORIZER_ROUTE);
    access_cache_free(controller->sources.access);
    limit_ranges_free(controller->sources.limit_ranges);
    sccs_free(controller->sccs);
    crd_installer_free(controller->restrictions);
    installer_free(controller->installer);
    replicas_free(controller->replicas);
}

static const struct guard_set *guards_of(const struct controller *controller)
{
    return controller->hook->context->inputs.plan->guards;
}

static void ensure_sccs(void *context)
{
    const struct controller *controller = context;
    const struct scc_settings *sccs = guards_of(controller)->sccs;
    if (sccs)
        sccs_ensure(controller->sccs, sccs->grants_restricted);
    else
        hook_succeed(controller->hook);
}

static void ensure_restriction_crd(void *context)
{
    const struct controller *controller = context;
    if (guards_of(controller)->is_on[GUARD_SUBJECT_BINDINGS])
        crd_installer_run(controller->restrictions, (struct hook_step){ensure_sccs, context});
    else
        ensure_sccs(context);
}

static void ensure_roles(struct controller *controller)
{
    json_t *roles = json_array();
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        bool has_roles = guards_of(controller)->is_on[id] && guard_of(id)->make_roles;
        json_auto_t *own = has_roles ? guard_of(id)->make_roles() : json_array();
        json_array_extend(roles, own);
    }
    installer_create(controller->installer, roles,
                     (struct hook_step){ensure_restriction_crd, controller});
}

static void on_settled(void *context)
{
    struct controller *controller = context;
    struct hook *hook = controller->hook;
    const char *failure = replicas_failure(controller->replicas);
    bool is_in_doubt = guard_rules_are_in_doubt(controller->rules[GUARD_MUTATE]) ||
                       guard_rules_are_in_doubt(controller->rules[GUARD_VALIDATE]);
    replicas_forget_gone(controller->replicas);
    if (is_in_doubt && failure)
        hook_fail(hook, "find out whether another replica wants the guards' rules: %s", failure);
    else if (is_in_doubt)
        hook_pause(hook);
    else
        ensure_roles(controller);
}

static void settle_mutation(void *context)
{
    const struct controller *controller = context;
    guard_rules_settle(controller->rules[GUARD_MUTATE], (struct hook_step){on_settled, context});
}

/* Validation comes first, as it is what keeps a pod out. */
static void run(struct hook *hook)
{
    struct controller *controller = hook->state;
    struct fact_sources *sources = &controller->sources;
    if (hook->has_webhook && !webhook_listener_await(hook->context->webhook, hook))
        return;
    if (!guards_of(controller)->is_on[GUARD_RESOURCE_OVERRIDE])
        limit_ranges_free(STEAL(sources->limit_ranges));
    else if (!sources->limit_ranges)
        sources->limit_ranges = limit_ranges_new(hook->context->loop, hook->context->api);
    replicas_begin_run(controller->replicas);
    guard_rules_settle(controller->rules[GUARD_VALIDATE],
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

/* The guards' hook, which joins its parts. A run waits for the registration, and then makes the
 * roles, CRDs and SCCs that the guards need.
 *
 * It runs with every guard off too, and then allows whatever it is asked. */
#include "admission/plugins/scc/scc_crd.yaml.h"
#include "admission/plugins/scc/schema.h"
#include "admission/plugins/scc/set.h"
#include "admission/plugins/scc/settings.h"
#include "admission/plugins/scc/standard.h"
#include "admission/plugins/service_ca.h"
#include "hooks/common/crd.h"
#include "hooks/common/installer.h"
#include "hooks/common/ownership.h"
#include "hooks/common/service_ca_operator.h"
#include "hooks/guards/pins.h"
#include "hooks/guards/restriction_crd.yaml.h"
#include "hooks/guards/reviews.h"
#include "hooks/webhook/listener.h"
#include "hooks/webhook/registration.h"
#include "lib/base/embedded.h"
#include "lib/base/json.h"

static const struct collection all_sccs = {.watch = {.path = SCC_COLLECTION, .must_exist = true}};
static const struct collection all_limit_ranges = {
    .watch = {.path = "/api/v1/limitranges", .must_exist = true}, .fields = {"spec"}};

struct controller {
    struct hook *hook;
    struct installer *roles;
    struct crd *restriction_crd;
    struct crd *scc_crd;
    json_t *standard_sccs;
    struct installer *scc_installer;
    struct scc_set *sccs;
    struct fact_sources sources;
    struct pins *pins;
    struct reviews *reviews;
};

static void on_scc(const char *name, json_t *object, void *context)
{
    struct controller *controller = context;
    const struct scc *scc = scc_set_put(controller->sccs, name, object);
    AUTO_FREE char *subject = memory_format(SCC_KIND " %s", name);
    AUTO_FREE char *problem =
        scc && scc->problem ? memory_format("admits no pod: %s", scc->problem) : NULL;
    hook_notice(controller->hook, subject, problem);
    if (!object && controller->hook->context->inputs.plan->guards->sccs)
        installer_redo(controller->scc_installer, SCC_KIND, name);
    controller->sources.sccs = controller->sccs;
    size_t index = 0;
    json_t *standard = NULL;
    json_array_foreach(controller->standard_sccs, index, standard)
        if (!scc_set_get(controller->sccs, json_text_at(standard, "metadata.name")))
            controller->sources.sccs = NULL;
}

static bool ensure_sccs(struct task *run, struct controller *controller)
{
    struct fact_sources *sources = &controller->sources;
    if (!crd_ensure(run, controller->scc_crd))
        return false;
    if (!sources->scc_informer) {
        int release = run->hook->context->inputs.plan->guards->release;
        controller->standard_sccs = hook_own_json(run->hook, scc_make_standard(release));
        sources->scc_informer = informer_start(
            run->hook, &all_sccs, (struct subscriber){.on_change = on_scc, .context = controller});
    }
    if (!informer_await(run, sources->scc_informer))
        return false;
    installer_add(controller->scc_installer, controller->standard_sccs);
    return installer_await(run, controller->scc_installer) &&
           (sources->sccs || task_repeat(run, "a standard SCC is missing"));
}

static json_t *make_roles(const struct guard_set *guards)
{
    json_t *roles = guards->sccs ? scc_make_roles(guards->release, guards->sccs->grants_restricted)
                                 : json_array();
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        const char *yaml = guards->is_on[id] ? guard_of(id)->roles : NULL;
        json_auto_t *own = yaml ? embedded_parse(yaml) : json_array();
        json_array_extend(roles, own);
    }
    return roles;
}

static bool reconcile(struct task *run)
{
    struct controller *controller = run->context;
    struct hook *hook = run->hook;
    struct fact_sources *sources = &controller->sources;
    const struct guard_set *guards = hook->context->inputs.plan->guards;
    sources->publishes_service_ca = !hook_find(hook->context, SERVICE_CA_HOOK)->is_off;
    if (!guards->is_on[GUARD_SERVICE_CA] || guards->runs_service_ca)
        hook_release(hook, STEAL(sources->service_ca_operator));
    else if (!sources->service_ca_operator)
        sources->service_ca_operator =
            informer_start(hook, &operator_secret, (struct subscriber){.is_optional = true});
    sources->has_scopes = guards->is_on[GUARD_SCOPES];
    if (!guards->is_on[GUARD_RESOURCE_OVERRIDE])
        hook_release(hook, STEAL(sources->limit_ranges));
    else if (!sources->limit_ranges)
        sources->limit_ranges =
            informer_start(hook, &all_limit_ranges, (struct subscriber){.is_optional = true});
    if (hook->has_webhook && !registration_await(run))
        return false;
    if (task_once(run, "roles")) {
        json_auto_t *roles = make_roles(guards);
        installer_add(controller->roles, roles);
    }
    /* The roles come first, as pods are judged from the moment that the SCCs are all there. */
    return installer_await(run, controller->roles) && pins_ensure(run, controller->pins) &&
           (!guards->is_on[GUARD_SUBJECT_BINDINGS] ||
            crd_ensure(run, controller->restriction_crd)) &&
           (!guards->sccs || ensure_sccs(run, controller));
}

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

/* While the server finishes its last requests, those that are only for quota need no guard. */
static void spare_unguarded(void *context)
{
    const struct hook *hook = context;
    json_auto_t *judged =
        rules_make_entry(hook->context->inputs.plan->guards, GUARD_VALIDATE, NULL);
    for (enum exemption exemption = 0; exemption < EXEMPTION_COUNT; exemption++)
        webhook_router_remove_sparing(webhook_listener_router(hook->context->webhook),
                                      phase_names[GUARD_VALIDATE].routes[exemption], judged, NULL);
}

static void start_reviews(struct hook *hook, struct controller *controller)
{
    struct reviews *reviews = controller->reviews =
        reviews_new(hook, &controller->sources, controller->pins);
    hook_own(hook, hook, spare_unguarded);
    for (enum exemption each = 0; each < EXEMPTION_COUNT; each++) {
        webhook_listener_route(hook, (struct webhook_route){phase_names[GUARD_MUTATE].routes[each],
                                                            mutate, .context = reviews});
        webhook_listener_route(hook,
                               (struct webhook_route){phase_names[GUARD_VALIDATE].routes[each],
                                                      validate, reviews, .next = QUOTA_ROUTE});
    }
    webhook_listener_route(
        hook, (struct webhook_route){AUTHORIZER_ROUTE, authorize, reviews, .is_authorizer = true});
}

static void free_sccs(void *sccs)
{
    scc_set_free(sccs);
}

static void start(struct hook *hook)
{
    static const struct installer_type roles = {.want = ownership_create};
    static const struct installer_type sccs = {.want = ownership_update, .must_create = true};
    struct controller *controller = hook->state;
    controller->hook = hook;
    controller->roles = installer_new(hook, &roles);
    controller->restriction_crd = crd_new(hook, restriction_crd_yaml);
    controller->scc_crd = crd_new(hook, scc_crd_yaml);
    controller->pins = pins_new(hook);
    controller->scc_installer = installer_new(hook, &sccs);
    controller->sccs = hook_own(hook, scc_set_new(), free_sccs);
    controller->sources.fetches = fetches_new(hook);
    if (hook->has_webhook) {
        controller->sources.access = access_cache_new(hook);
        controller->sources.namespaces =
            informer_start(hook, &all_namespaces, (struct subscriber){0});
    }
    start_reviews(hook, controller);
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
    .after = AFTER_SERVING,
    .is_wanted = is_wanted,
    .wants_webhook = is_wanted,
    .state_size = sizeof(struct controller),
    .start = start,
    .reconcile = reconcile,
    .renew = hook_unsettle,
    .add_metrics = add_metrics,
};

/* Serves Routes, unless another server does: it installs their CRD and their roles, and in a test
 * cluster it runs the router. */
#include "admission/plugins/route/route.h"
#include "hooks/common/crd.h"
#include "hooks/common/informer.h"
#include "hooks/common/installer.h"
#include "hooks/common/ownership.h"
#include "hooks/openshift/route_crd.yaml.h"
#include "hooks/openshift/route_roles.yaml.h"
#include "hooks/openshift/router.h"
#include "hooks/webhook/registration.h"
#include "lib/base/embedded.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#define APISERVICE "v1." ROUTE_GROUP

struct state {
    struct hook *hook;
    struct informer *apiservices;
    struct crd *crd;
    struct installer *roles;
    struct router *router; /* NULL unless this is a test cluster */
    bool is_elsewhere;
};

/* The CRD comes after the registration, so that no Route is stored unjudged. */
static bool reconcile(struct task *run)
{
    const struct state *state = run->context;
    const struct hook_inputs *inputs = &run->hook->context->inputs;
    if (!informer_await(run, state->apiservices))
        return false;
    if (state->is_elsewhere || crd_is_served_elsewhere(&inputs->apiservices, APISERVICE) ||
        crd_is_served_elsewhere(&inputs->manifests, APISERVICE)) {
        if (state->router)
            router_switch(state->router, false);
        return true;
    }
    if (task_once(run, "roles")) {
        json_auto_t *roles = embedded_parse(route_roles_yaml);
        installer_add(state->roles, roles);
    }
    if (!registration_await(run) || !crd_offer(run, state->crd))
        return false;
    if (state->router)
        router_switch(state->router, true);
    return installer_await(run, state->roles);
}

static void on_apiservice(const char *name, json_t *kept, void *context)
{
    struct state *state = context;
    bool is_elsewhere = json_is_object(json_at(kept, "service"));
    if (!text_equal(name, APISERVICE) || is_elsewhere == state->is_elsewhere)
        return;
    state->is_elsewhere = is_elsewhere;
    hook_wake(state->hook, 0);
}

static void start(struct hook *hook)
{
    static const struct installer_type roles = {.want = ownership_create};
    struct state *state = hook->state;
    state->hook = hook;
    state->crd = crd_new(hook, route_crd_yaml);
    state->roles = installer_new(hook, &roles);
    if (hook->context->inputs.plan->profile != PROFILE_LASTING)
        state->router = router_new(hook);
    state->apiservices = informer_start(
        hook, &all_apiservices, (struct subscriber){.on_change = on_apiservice, .context = state});
}

static bool is_wanted(const struct plan *plan)
{
    return plan->guards->is_on[GUARD_ROUTE_HOST];
}

const struct hook_type routes_hook = {
    .name = "route.openshift.io-routes",
    .after = AFTER_READY,
    .is_wanted = is_wanted,
    .adds_kinds = true,
    .state_size = sizeof(struct state),
    .start = start,
    .reconcile = reconcile,
};

/* Makes sure of OpenShift's roles, so that existing credentials keep working, and then applies the
 * user's manifests. */
#include "hooks/common/apply.h"
#include "hooks/common/informer.h"
#include "hooks/common/installer.h"
#include "patches/roles.h"

struct state {
    struct informer *apiservices;
    struct installer *roles;
    struct applier *applier;
};

static bool reconcile(struct task *run)
{
    const struct state *state = run->context;
    const struct hook_context *context = run->hook->context;
    if (task_once(run, "roles")) {
        json_auto_t *roles = roles_make(informer_list(state->apiservices, ""));
        installer_add(state->roles, roles);
    }
    if (!installer_await(run, state->roles))
        return false;
    /* The roles do not wait for this, as an administrator may need them to mend what is failing. */
    if (context->inputs.manifests.count > 0 && !run->hook->has_succeeded &&
        hook_stage(context) < AFTER_ADMISSION)
        return task_repeat(run, "the manifests wait for the guards");
    return applier_await(run, state->applier);
}

static void start(struct hook *hook)
{
    static const struct installer_type roles = {.want = roles_merge, .check = roles_check};
    struct state *state = hook->state;
    state->apiservices = informer_start(
        hook, &all_apiservices, (struct subscriber){.wakes_hook = true, .is_optional = true});
    state->roles = installer_new(hook, &roles);
    state->applier = applier_new(hook, &hook->context->inputs.manifests);
}

const struct hook_type bootstrap_hook = {
    .name = BOOTSTRAP_HOOK,
    .after = AFTER_READY,
    .state_size = sizeof(struct state),
    .start = start,
    .reconcile = reconcile,
};

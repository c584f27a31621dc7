/* Waits for the controllers' first work, so that a client that comes after `ready` can make a pod
 * and use the role `edit`. */
#include "flags/controllers.h"
#include "hooks/common/hook.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "patches/roles.h"

enum {
    PATIENT_REPEATS = 600 /* about half a minute, which covers the Lease of an earlier run */
};

struct state {
    const char *lease_version; /* as it was first read; "" if there was no Lease */
    bool has_leader;
};

static bool await(struct task *run, const char *what)
{
    const char *reason = arena_format(
        &run->arena, "kube-controller-manager has not %s; see its lines in the log", what);
    return run->repeats < PATIENT_REPEATS ? task_repeat(run, reason) : task_fail(run, "%s", reason);
}

static const char *flag_or(const struct plan *plan, const char *flag, const char *usual)
{
    return plan_text(plan, flag) ? plan_text(plan, flag) : usual;
}

/* An earlier run's work is there at once, while the new process still waits for that run's Lease.
 * Only a change to the Lease shows that some replica is at work. */
static bool await_leader(struct task *run, const struct plan *plan)
{
    struct state *state = run->context;
    struct arena *arena = &run->arena;
    const json_t *lease = NULL;
    bool elects = true;
    text_parse_bool(plan_text(plan, "leader-elect"), &elects);
    if (!elects || state->has_leader)
        return true;
    const char *path = arena_format(
        arena, "/apis/coordination.k8s.io/v1/namespaces/%s/leases/%s",
        api_escape(arena, flag_or(plan, "leader-elect-resource-namespace", "kube-system")),
        api_escape(arena, flag_or(plan, "leader-elect-resource-name", plan->program)));
    if (!task_read(run, path, &lease))
        return false;
    const char *version = json_text_at(lease, "metadata.resourceVersion");
    if (!state->lease_version)
        state->lease_version = arena_copy(&run->hook->arena, version);
    state->has_leader = *version && !text_equal(version, state->lease_version);
    return state->has_leader || await(run, "won its election");
}

static bool await_account(struct task *run)
{
    const json_t *account = NULL;
    return task_read(run, "/api/v1/namespaces/default/serviceaccounts/default", &account) &&
           (account || await(run, "made the service account default"));
}

/* Each gathers the rules of the one before it. */
static bool await_roles(struct task *run)
{
    static const char *const paths[] = {API_RBAC "clusterroles/view", API_RBAC "clusterroles/edit",
                                        API_RBAC "clusterroles/admin"};
    const json_t *below = NULL;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const json_t *role = NULL;
        if (!task_read(run, paths[i], &role))
            return false;
        if (!roles_is_filled(role, below))
            return await(run, "filled the roles view, edit and admin");
        below = role;
    }
    return true;
}

static bool reconcile(struct task *run)
{
    const struct plan *plan = run->hook->context->inputs.plan->companions[COMPANION_CONTROLLERS];
    return await_leader(run, plan) &&
           (!controllers_has(plan, "serviceaccount") || await_account(run)) &&
           (!controllers_has(plan, "clusterrole-aggregation") || await_roles(run));
}

static bool is_wanted(const struct plan *plan)
{
    return plan->companions[COMPANION_CONTROLLERS] != NULL;
}

const struct hook_type controllers_hook = {
    .name = "davit-controllers",
    .after = AFTER_CONTROLLERS,
    .is_wanted = is_wanted,
    .state_size = sizeof(struct state),
    .reconcile = reconcile,
};

/* Waits for the controllers' first work, so that a client that comes after `ready` can make a pod
 * and use the role `edit`. */
#include "flags/controllers.h"
#include "hooks/common/hook.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>

#define ROLES "/apis/rbac.authorization.k8s.io/v1/clusterroles/"

enum {
    PATIENT_REPEATS = 600 /* about half a minute, which covers the Lease of an earlier run */
};

/* Each gathers the rules of the one before it. */
static const char *const role_names[] = {"view", "edit", "admin"};

struct state {
    size_t next;
    json_t *below;       /* the role before the next */
    char *lease_version; /* as it was first read; "" if there was no Lease */
    bool has_leader;
};

static bool has_controller(const struct plan *plan, const char *name)
{
    return controllers_has(plan->companions[COMPANION_CONTROLLERS], name);
}

static void await(struct hook *hook, const char *what)
{
    if (hook->repeats < PATIENT_REPEATS)
        hook_repeat(hook);
    else
        hook_fail(hook, "kube-controller-manager has not %s; see its lines in the log", what);
}

static bool is_filled(const json_t *role, const json_t *below)
{
    AUTO_FREE char *label = memory_format("rbac.authorization.k8s.io/aggregate-to-%s",
                                          json_text_at(role, "metadata.name"));
    bool gathers = json_object_get(json_at(below, "metadata.labels"), label) != NULL;
    size_t index = 0;
    const json_t *rule = NULL;
    json_array_foreach(gathers ? json_at(below, "rules") : NULL, index, rule)
        if (!json_array_has(json_at(role, "rules"), rule))
            return false;
    return json_array_size(json_at(role, "rules")) > 0;
}

static void read_next_role(struct hook *hook);

static void on_role(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct state *state = hook->state;
    if (reply->failure && reply->status != 404) {
        hook_fail(hook, "%s", reply->failure);
    } else if (json_at(reply->object, "aggregationRule") &&
               !is_filled(reply->object, state->below)) {
        await(hook, "filled the roles view, edit and admin");
    } else {
        json_decref(state->below);
        state->below = json_incref(reply->object);
        state->next++;
        read_next_role(hook);
    }
}

static void read_next_role(struct hook *hook)
{
    const struct state *state = hook->state;
    if (state->next == COUNT_OF(role_names) ||
        !has_controller(hook->context->inputs.plan, "clusterrole-aggregation")) {
        hook_succeed(hook);
        return;
    }
    AUTO_FREE char *path = memory_format(ROLES "%s", role_names[state->next]);
    hook_send(hook, (struct api_request){.path = path, .on_reply = on_role});
}

static void on_account(const struct api_reply *reply, void *hook)
{
    if (reply->status == 404)
        await(hook, "made the service account default");
    else if (reply->failure)
        hook_fail(hook, "%s", reply->failure);
    else
        read_next_role(hook);
}

static void read_account(struct hook *hook)
{
    if (has_controller(hook->context->inputs.plan, "serviceaccount"))
        hook_send(hook,
                  (struct api_request){.path = "/api/v1/namespaces/default/serviceaccounts/default",
                                       .on_reply = on_account});
    else
        read_next_role(hook);
}

/* An earlier run's work is there at once, while the new process still waits for that run's Lease.
 * Only a change to the Lease shows that some replica is at work. */
static void on_lease(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct state *state = hook->state;
    const char *version = json_text_at(reply->object, "metadata.resourceVersion");
    if (reply->failure && reply->status != 404) {
        hook_fail(hook, "%s", reply->failure);
        return;
    }
    if (!state->lease_version)
        state->lease_version = memory_copy_text(version);
    state->has_leader = *version && !text_equal(version, state->lease_version);
    if (state->has_leader)
        read_account(hook);
    else
        await(hook, "won its election");
}

static const char *flag_or(const struct plan *plan, const char *flag, const char *usual)
{
    return plan_text(plan, flag) ? plan_text(plan, flag) : usual;
}

static void run(struct hook *hook)
{
    AUTO_ARENA struct arena arena = {0};
    const struct plan *plan = hook->context->inputs.plan->companions[COMPANION_CONTROLLERS];
    struct state *state = hook->state;
    bool elects = true;
    json_decref(STEAL(state->below));
    state->next = 0;
    text_parse_bool(plan_text(plan, "leader-elect"), &elects);
    if (!elects || state->has_leader) {
        read_account(hook);
        return;
    }
    const char *path = arena_format(
        &arena, "/apis/coordination.k8s.io/v1/namespaces/%s/leases/%s",
        api_escape(&arena, flag_or(plan, "leader-elect-resource-namespace", "kube-system")),
        api_escape(&arena, flag_or(plan, "leader-elect-resource-name", plan->program)));
    hook_send(hook, (struct api_request){.path = path, .on_reply = on_lease});
}

static void stop(struct hook *hook)
{
    struct state *state = hook->state;
    json_decref(state->below);
    free(state->lease_version);
}

static bool is_wanted(const struct plan *plan)
{
    return plan->companions[COMPANION_CONTROLLERS] != NULL;
}

const struct hook_type controllers_hook = {
    .name = "davit-controllers",
    .is_wanted = is_wanted,
    .awaits_companions = true,
    .state_size = sizeof(struct state),
    .stop = stop,
    .run = run,
};

#include "launcher/supervisor/lifecycle.h"

bool phase_has_process(enum phase phase)
{
    return phase >= PHASE_STARTING;
}

bool phase_is_settled(enum phase phase)
{
    return phase == PHASE_READY || phase == PHASE_UNUSED;
}

bool lifecycle_children_are_ready(const struct lifecycle *state)
{
    for (enum role role = 0; role < ROLE_SPARE; role++)
        if (!phase_is_settled(state->children[role].phase) || state->children[role].is_unhealthy)
            return false;
    return !state->is_storage_unfit;
}

bool lifecycle_is_ready(const struct lifecycle *state)
{
    return lifecycle_children_are_ready(state) && state->goal == GOAL_RUN &&
           (state->announced || !state->is_recording) && !state->is_door_behind &&
           state->hooks == HOOKS_DONE;
}

/* Hooks belong to one process of kube-apiserver, as upstream's own do. They last while it takes
 * requests, which need the webhooks, and no longer, as it would wait for their watches. */
static bool hooks_may_run(const struct lifecycle *state)
{
    enum phase phase = state->children[ROLE_APISERVER].phase;
    if (phase == PHASE_DOWN)
        return state->hooks == AFTER_ETCD && state->goal == GOAL_RUN && !state->must_switch;
    return phase == PHASE_STARTING || phase == PHASE_READY ||
           (phase == PHASE_STOPPING && state->in_delay);
}

static enum action next_to_stop(const struct lifecycle *state, const struct child_state *child)
{
    if (child->phase == PHASE_KILLED)
        return child->overdue ? ACTION_ABANDON : ACTION_WAIT;
    if (state->goal == GOAL_KILL)
        return ACTION_KILL;
    if (child == &state->children[ROLE_SPARE])
        return state->is_draining && !child->overdue && !child->has_failed ? ACTION_WAIT
                                                                           : ACTION_KILL;
    if (child->phase == PHASE_STOPPING)
        return child->overdue ? ACTION_KILL : ACTION_WAIT;
    if (child == &state->children[ROLE_APISERVER] && state->goal == GOAL_STOP &&
        child->phase == PHASE_READY && !child->has_failed &&
        (state->must_retire || state->is_retiring))
        return state->must_retire ? ACTION_RETIRE_HOOKS : ACTION_WAIT;
    return ACTION_TERMINATE;
}

/* Each child that must go waits for those that depend on it, unless it is of no use to them. */
static struct step next_stop(const struct lifecycle *state)
{
    bool is_held = false;
    for (enum role role = ROLE_COUNT; role-- > 0;) {
        const struct child_state *child = &state->children[role];
        bool is_going =
            child->has_failed || child->phase >= PHASE_STOPPING || state->goal == GOAL_KILL;
        bool must_go = state->goal != GOAL_RUN || child->is_outdated;
        if (!phase_has_process(child->phase) || (!is_going && !must_go))
            continue;
        enum action action = is_going || !is_held ? next_to_stop(state, child) : ACTION_WAIT;
        if (action != ACTION_WAIT)
            return (struct step){action, role};
        is_held = is_held || must_go;
    }
    if (is_held || (state->goal == GOAL_RUN && !state->must_switch))
        return (struct step){ACTION_WAIT, ROLE_APISERVER};
    return (struct step){state->goal == GOAL_RUN ? ACTION_SWITCH : ACTION_EXIT, ROLE_APISERVER};
}

/* Neither an absent etcd nor a failing hook holds the server back past the deadline. */
static enum action next_to_start_apiserver(const struct lifecycle *state)
{
    bool overdue = state->children[ROLE_APISERVER].overdue;
    if (state->children[ROLE_ETCD].phase == PHASE_UNUSED && state->storage != STORAGE_UP) {
        if (state->storage == STORAGE_UNASKED)
            return ACTION_AWAIT_STORAGE;
        return overdue ? ACTION_STOP_AWAITING : ACTION_WAIT;
    }
    if (state->hooks == HOOKS_NONE)
        return ACTION_START_HOOKS;
    if (state->is_storage_filling)
        return ACTION_WAIT;
    bool has_timed_out = state->hook_health == HOOK_FAILING && overdue;
    return state->hook_health == HOOK_READY || has_timed_out ? ACTION_START : ACTION_WAIT;
}

/* A client that cannot reach the API exits, and so would use up its restarts. */
static bool may_serve_clients(const struct lifecycle *state)
{
    return !state->children[ROLE_APISERVER].is_unhealthy && !state->is_door_behind &&
           state->hooks >= AFTER_ADMISSION;
}

static enum action next_to_start(const struct lifecycle *state, enum role role)
{
    const struct child_state *child = &state->children[role];
    /* The spare has the address that it would take. */
    if (child->is_outdated || child->is_preparing ||
        (role == ROLE_APISERVER && state->children[ROLE_SPARE].phase != PHASE_UNUSED))
        return ACTION_WAIT;
    if (child->phase == PHASE_DOWN && child_type_of(role)->is_client && !may_serve_clients(state))
        return ACTION_WAIT;
    if (child->phase == PHASE_DOWN)
        return role == ROLE_APISERVER ? next_to_start_apiserver(state) : ACTION_START;
    if (child->phase == PHASE_BACKOFF && child->overdue)
        return ACTION_END_BACKOFF;
    return child->phase == PHASE_STARTING && child->overdue ? ACTION_GIVE_UP : ACTION_WAIT;
}

static bool are_hooks_behind(const struct lifecycle *state)
{
    const struct child_state *server = &state->children[ROLE_APISERVER];
    if (server->phase == PHASE_STARTING)
        return server->is_serving && state->hooks < AFTER_SERVING;
    return server->phase == PHASE_READY && state->hooks < AFTER_READY;
}

static enum action next_for_spare(const struct lifecycle *state)
{
    const struct child_state *spare = &state->children[ROLE_SPARE];
    bool has_server = phase_has_process(state->children[ROLE_APISERVER].phase);
    if (spare->phase == PHASE_UNUSED || spare->phase == PHASE_KILLED || spare->is_preparing)
        return ACTION_WAIT;
    if (!phase_has_process(spare->phase))
        return spare->phase == PHASE_DOWN && !state->is_draining ? ACTION_START
                                                                 : ACTION_END_REPLACEMENT;
    if (state->is_draining)
        return spare->overdue || !has_server ? ACTION_KILL : ACTION_WAIT;
    if (spare->phase == PHASE_READY)
        return ACTION_PROMOTE_SPARE;
    return spare->overdue ? ACTION_GIVE_UP : ACTION_WAIT;
}

/* Requests wait at the door until the hooks are there too, since writes need the webhooks. */
static bool may_open_door(const struct lifecycle *state)
{
    return state->is_door_elsewhere && state->children[ROLE_APISERVER].phase == PHASE_READY &&
           state->hook_health != HOOK_PENDING;
}

static struct step next_start(const struct lifecycle *state)
{
    if (next_for_spare(state) != ACTION_WAIT)
        return (struct step){next_for_spare(state), ROLE_SPARE};
    if (are_hooks_behind(state))
        return (struct step){ACTION_START_HOOKS, ROLE_APISERVER};
    if (may_open_door(state))
        return (struct step){ACTION_OPEN_DOOR, ROLE_APISERVER};
    unsigned unready = 0;
    for (enum role role = 0; role < ROLE_SPARE; role++) {
        if (phase_is_settled(state->children[role].phase))
            continue;
        if (!(child_type_of(role)->waits_for & unready) &&
            next_to_start(state, role) != ACTION_WAIT)
            return (struct step){next_to_start(state, role), role};
        unready |= ROLE_BIT(role);
    }
    bool must_announce = !state->announced && lifecycle_is_ready(state);
    return (struct step){must_announce ? ACTION_ANNOUNCE : ACTION_WAIT, ROLE_APISERVER};
}

struct step lifecycle_next(const struct lifecycle *state)
{
    if (state->hooks != HOOKS_NONE && !hooks_may_run(state))
        return (struct step){ACTION_STOP_HOOKS, ROLE_APISERVER};
    struct step step = next_stop(state);
    return step.action == ACTION_WAIT && state->goal == GOAL_RUN ? next_start(state) : step;
}

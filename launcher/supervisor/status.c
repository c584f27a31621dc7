#include "launcher/supervisor/parts.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <unistd.h>

const char *snapshot_problem(const struct keeper *keeper)
{
    const struct supervisor *supervisor = keeper->supervisor;
    enum phase phase = keeper->state->phase;
    if (phase == PHASE_READY && keeper->role == ROLE_DOOR && supervisor->state.is_door_behind)
        return supervisor->door.has_failed_reload
                   ? "could not load its new files"
                   : "holding requests until kube-apiserver is ready";
    if (phase == PHASE_READY)
        return keeper->state->is_ailing ? keeper->health.obstacle : NULL;
    if (phase == PHASE_DOWN && supervisor->state.storage == STORAGE_AWAITED)
        return "waiting for etcd";
    if (!phase_has_process(phase))
        return "not running";
    if (phase == PHASE_STARTING)
        return keeper->state->is_serving && *keeper->health.obstacle ? keeper->health.obstacle
                                                                     : "starting";
    return "stopping";
}

static const char *snapshot_state(const struct supervisor *supervisor)
{
    if (supervisor->state.wish != WISH_RUN)
        return "stopping";
    if (reload_is_under_way(&supervisor->reload))
        return "reloading";
    if (lifecycle_is_ready(&supervisor->state))
        return "ready";
    return supervisor->has_been_ready ? "degraded" : "starting";
}

static const char *first_problem(struct arena *arena, const struct supervisor *supervisor)
{
    for (enum role role = 0; role < ROLE_SPARE; role++) {
        const struct keeper *keeper = supervisor->keepers[role];
        if (keeper->state->phase != PHASE_UNUSED && snapshot_problem(keeper))
            return arena_format(arena, "; %s: %s", role_name(role), snapshot_problem(keeper));
    }
    struct hook_statuses hooks = runner_status(arena, supervisor->runner);
    FOR_EACH(hook, &hooks)
        if (hook->health == HOOK_FAILING)
            return arena_format(arena, "; hook %s: %s", hook->name, hook->problem);
    const char *reason = supervisor->reload.reason;
    return reason ? arena_format(arena, "; the last reload failed: %s", reason) : "";
}

char *snapshot_summary(const struct supervisor *supervisor)
{
    AUTO_ARENA struct arena arena = {0};
    const char *detail = first_problem(&arena, supervisor);
    if (supervisor->state.wish != WISH_RUN)
        detail = supervisor->failure ? arena_format(&arena, "; %s", supervisor->failure) : "";
    /* Printable, because to systemd a line break starts another assignment. */
    return text_printable(arena_format(&arena, "%s%.500s", snapshot_state(supervisor), detail));
}

json_t *snapshot_take_brief(const struct supervisor *supervisor)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FREE char *summary = snapshot_summary(supervisor);
    const struct plan *plan = supervisor->current->plan;
    return json_pack("{s:s, s:s, s:s, s:o}", "state", snapshot_state(supervisor), "summary",
                     summary, "server", plan_local_url(&arena, plan), "serverVersion",
                     json_printable(capabilities_version(plan->binary)));
}

static json_t *optional_text(const char *text)
{
    return text ? json_printable(text) : NULL;
}

static json_t *describe_children(const struct supervisor *supervisor)
{
    json_t *children = json_array();
    for (enum role role = 0; role < ROLE_SPARE; role++) {
        const struct keeper *keeper = supervisor->keepers[role];
        pid_t pid = keeper->child.process.pid;
        if (keeper->state->phase == PHASE_UNUSED)
            continue;
        json_array_append_new(children,
                              json_pack("{s:s, s:b, s:o*, s:o*, s:I, s:o*}", "name",
                                        role_name(role), "ready", !snapshot_problem(keeper),
                                        "problem", optional_text(snapshot_problem(keeper)), "pid",
                                        pid ? json_integer(pid) : NULL, "restarts",
                                        (json_int_t)keeper->restarts, "lastFailure",
                                        optional_text(keeper->last_failure)));
    }
    return children;
}

static json_t *describe_hooks(const struct runner *runner)
{
    json_t *hooks = json_array();
    AUTO_ARENA struct arena arena = {0};
    struct hook_statuses all = runner_status(&arena, runner);
    FOR_EACH(hook, &all)
        if (hook->is_shown)
            json_array_append_new(
                hooks,
                json_pack("{s:s, s:b, s:o*, s:o}", "name", hook->name, "ready", !hook->problem,
                          "problem", optional_text(hook->problem), "warnings",
                          hook->notices ? json_copy(hook->notices) : json_object()));
    return hooks;
}

static json_t *describe_certificates(struct expiry *expiry)
{
    json_t *certificates = json_array();
    expiry_refresh(expiry);
    FOR_EACH(entry, expiry)
        json_array_append_new(certificates,
                              json_pack("{s:o, s:s, s:b}", "path",
                                        json_printable(entry->certificate->path.text), "expires",
                                        clock_date(entry->validity.until).text, "expiresSoon",
                                        pem_ends_soon(entry->validity, time(NULL))));
    return certificates;
}

static json_t *describe_reload(const struct reload *reload)
{
    if (reload->ended == 0)
        return json_null();
    return json_pack("{s:s, s:s, s:o*}", "time", clock_date(reload->ended).text, "result",
                     reload_result_name(reload->result), "reason", optional_text(reload->reason));
}

json_t *snapshot_take(struct supervisor *supervisor)
{
    json_t *snapshot = snapshot_take_brief(supervisor);
    json_object_update_new(snapshot, json_pack("{s:b, s:i, s:s, s:o, s:o, s:o, s:o, s:o}", "ready",
                                               lifecycle_is_ready(&supervisor->state), "pid",
                                               getpid(), "version", DAVIT_VERSION, "configs",
                                               json_from_texts(&supervisor->settings->plan.configs),
                                               "children", describe_children(supervisor), "hooks",
                                               describe_hooks(supervisor->runner), "certificates",
                                               describe_certificates(&supervisor->expiry),
                                               "lastReload", describe_reload(&supervisor->reload)));
    return snapshot;
}

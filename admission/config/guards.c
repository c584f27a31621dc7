#include "admission/config/guards.h"

#include "admission/config/entry.h"
#include "admission/config/known.h"
#include "admission/plugins/scc/settings.h"

static void report_each(struct plan *plan, const struct values *requests, enum fate fate,
                        const char *reason)
{
    FOR_EACH(request, requests)
        plugin_report(plan, fate, request, reason);
}

static bool decide(struct plan *plan, const struct guard_requests *requests,
                   const struct guard_set *decided, enum guard_id id)
{
    const struct guard *guard = guard_of(id);
    const struct values *on = &requests->on[id];
    const struct known_plugin *known = on->count > 0 ? known_plugin_find(on->items[0].text) : NULL;
    if (guard->follows && decided->is_on[guard_find(guard->follows)])
        return on->count > 0 || !requests->is_forced_off[id];
    if (!known)
        return false;
    if (guard->follows)
        report_each(plan, on, known->fate, known->consequence);
    else if (requests->lacks_webhooks)
        report_each(plan, on, known->fate,
                    "davit's guards need MutatingAdmissionWebhook and ValidatingAdmissionWebhook, "
                    "and one is off; turn it on");
    else if (known_plugin_is_waived(plan->without, guard->name))
        report_each(plan, on, known->fate,
                    arena_format(plan->arena,
                                 "%s; davit can enforce this, unless --without names it",
                                 known->consequence));
    else
        return true;
    return false;
}

/* OpenShift 4 has these on whether or not its config names them. */
static const char *describe_unnamed(struct plan *plan, const struct guard_requests *requests)
{
    struct texts names = {0};
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        const struct guard *guard = guard_of(id);
        if (guard->default_group && requests->on[id].count == 0 && !requests->is_forced_off[id] &&
            !known_plugin_is_waived(plan->without, guard->name))
            texts_add(plan->arena, &names,
                      arena_format(plan->arena, "%s/%s", guard->default_group, guard->name));
    }
    if (plan->config->kind != KIND_KUBE || names.count == 0)
        return NULL;
    return arena_format(plan->arena,
                        "OpenShift has these guards on by default, but they are off here because "
                        "the config does not name them: %s; to turn one on, add it to the argument "
                        "enable-admission-plugins",
                        texts_join(plan->arena, &names, ", "));
}

void guards_plan(struct plan *plan, const struct guard_requests *requests)
{
    struct guard_set *guards = arena_alloc(plan->arena, sizeof *guards);
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        guards->is_on[id] = decide(plan, requests, guards, id);
        if (guards->is_on[id] && guard_of(id)->needs_sccs && !guards->sccs)
            guards->sccs = scc_settings_read(plan->config, &plan->findings);
    }
    plan->guards = guards;
    plan->notice = describe_unnamed(plan, requests);
}

#include "admission/config/guards.h"

#include "admission/config/authorization.h"
#include "admission/config/guard_config.h"
#include "admission/config/known.h"
#include "admission/plugins/scc/settings.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

struct decider {
    struct plan *plan;
    struct guard_requests *requests;
    struct guard_set *guards;
    struct guard_reader reader;
};

/* OpenShift has each of its admission plugins on. Its configs name the Scope authorizer. */
static bool is_on_by_default(struct plan *plan, enum guard_id id)
{
    if (id == GUARD_SCOPES)
        return plan->profile == PROFILE_OPENSHIFT_TESTS && authorization_is_configurable(plan);
    return plan->profile != PROFILE_PLAIN_TESTS && !guard_of(id)->follows;
}

/* As a plugin, Scope is asked for only where the server can have it, so that one config suits every
 * version. With a token webhook, whose tokens may have scopes, it is needed all the same. */
static void add_scope_requests(struct plan *plan, struct values *on)
{
    if (!authorization_is_configurable(plan) &&
        !plan_flag(plan, "authentication-token-webhook-config-file")) {
        FOR_EACH(request, on)
            plugin_report(plan, FATE_IGNORED, request,
                          "this kube-apiserver cannot have it, and no token here has scopes");
        on->count = 0;
    }
    struct values authorizers = authorization_find_scope(plan);
    FOR_EACH(request, &authorizers)
        LIST_APPEND(plan->arena, on, *request);
}

/* Why a guard that is asked for cannot be on, or NULL. */
static const char *find_obstacle(const struct decider *decider, enum guard_id id,
                                 const struct known_plugin *known)
{
    if (guard_of(id)->follows)
        return known->consequence;
    if (id == GUARD_SCOPES)
        return authorization_is_configurable(decider->plan)
                   ? NULL
                   : arena_format(decider->plan->arena,
                                  "%s, or use kube-apiserver 1.30 or later, with the gate "
                                  "StructuredAuthorizationConfiguration on",
                                  known->consequence);
    return decider->requests->lacks_webhooks
               ? "davit's guards need MutatingAdmissionWebhook and ValidatingAdmissionWebhook, and "
                 "one is off; turn it on"
               : NULL;
}

static void turn_on(struct decider *decider, enum guard_id id, const char *why)
{
    struct guard_entry *entry = &decider->guards->entries[id];
    *entry = (struct guard_entry){.state = "on", .why = why};
    guard_config_read(&decider->reader, id, entry);
    decider->guards->is_on[id] = entry->fingerprint != NULL;
}

static void decide_wanted(struct decider *decider, enum guard_id id, const struct values *on,
                          const char *why)
{
    struct plan *plan = decider->plan;
    const struct known_plugin *known = known_plugin_find(on->items[0].text);
    const char *obstacle = find_obstacle(decider, id, known);
    bool is_waived = known_plugin_is_waived(plan->findings.without, guard_of(id)->name);
    if (!obstacle && !is_waived) {
        turn_on(decider, id, why);
        return;
    }
    const char *loss =
        obstacle
            ? obstacle
            : arena_format(plan->arena, "%s; davit can enforce this, unless --without names it",
                           known->consequence);
    /* Nothing is lost with one that nobody asked for, and that would have had nothing to do. */
    if (decider->requests->on[id].count > 0 || !guard_config_is_idle(&decider->reader, id))
        FOR_EACH(request, on)
            plugin_report(plan, known->fate, request, loss);
    decider->guards->entries[id] = (struct guard_entry){
        .state = is_waived ? "waived" : "off",
        .why = is_waived ? arena_format(plan->arena, "%s, but --without covers it", why) : loss};
}

static void decide(struct decider *decider, enum guard_id id)
{
    struct arena *arena = decider->plan->arena;
    const char *leader = guard_of(id)->follows;
    const struct value *off = decider->requests->off[id];
    const struct values *on = &decider->requests->on[id];
    struct value unnamed = {.text = guard_of(id)->name, .origin = {.path = "on by default"}};
    struct guard_entry *entry = &decider->guards->entries[id];
    *entry = (struct guard_entry){.state = "off", .why = "the config does not ask for it"};
    if (off && on->count == 0)
        entry->why = arena_format(arena, "forced off by %s", origin_format(arena, off->origin));
    else if (leader && decider->guards->is_on[guard_find(leader)])
        turn_on(decider, id, arena_format(arena, "it follows %s", leader));
    else if (on->count > 0)
        decide_wanted(
            decider, id, on,
            arena_format(arena, "asked for by %s", origin_format(arena, on->items->origin)));
    else if (is_on_by_default(decider->plan, id))
        decide_wanted(decider, id, &(struct values){&unnamed, 1}, "OpenShift has it on");
    else if (leader)
        entry->why = arena_format(arena, "it follows %s", leader);
}

/* A waiver that is not needed does no harm, but a misspelt one leaves its guard on. */
static void check_waivers(struct plan *plan)
{
    const struct texts *without = plan->findings.without;
    struct texts names = known_plugin_names(plan->arena);
    for (enum guard_id id = 0; id < GUARD_COUNT; id++)
        texts_add(plan->arena, &names, guard_of(id)->name);
    for (size_t i = 0; without && i < without->count; i++) {
        const char *name = known_plugin_short_name(without->items[i]);
        const char *nearest = spelling_nearest(&names, name);
        if (nearest && guard_find(nearest) < GUARD_COUNT && !text_equal_any_case(nearest, name))
            findings_add(&plan->findings, FATE_INVALID, (struct origin){.path = "--without"},
                         "%s: no such guard; did you mean %s?", name, nearest);
    }
}

void guards_plan(struct plan *plan, struct guard_requests *requests,
                 const struct plugin_entries *entries)
{
    struct guard_set *guards = arena_alloc(plan->arena, sizeof *guards);
    struct decider decider = {plan, requests, guards, {.plan = plan, .entries = entries}};
    check_waivers(plan);
    add_scope_requests(plan, &requests->on[GUARD_SCOPES]);
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        decide(&decider, id);
        if (guards->is_on[id] && guard_of(id)->needs_sccs && !guards->sccs) {
            guards->sccs = scc_settings_read(plan->config, &plan->findings);
            texts_add(plan->arena, &decider.reader.fields_read, SCC_ALLOCATOR_FIELD);
        }
    }
    guard_config_report_unread(&decider.reader);
    plan->guards = guards;
}

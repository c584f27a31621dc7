#include "admission/config/guards.h"

#include "admission/config/authorization.h"
#include "admission/config/guard_config.h"
#include "admission/config/known.h"
#include "admission/plugins/scc/settings.h"
#include "lib/net/network.h"

static const struct known_plugin scope = {
    "Scope", FATE_UNENFORCED,
    "a token with OAuth scopes gets all of its user's rights; give such clients service accounts "
    "with narrow RBAC roles"};

struct decider {
    struct plan *plan;
    struct guard_requests *requests;
    struct guard_set *guards;
    struct guard_reader reader;
};

static bool allows_every_address(const struct setting *networks)
{
    bool everything = false;
    FOR_EACH(value, &networks->values) {
        struct network network;
        if (!network_parse(value->text, &network))
            return false; /* an exclusion, or a mistake */
        everything = everything || network_is_all_of_ipv4(network);
    }
    return everything;
}

/* OpenShift 3 had these plugins on without naming them. The field shows that it relied on one. */
static void add_unnamed(struct plan *plan, struct guard_requests *requests)
{
    static const struct {
        const char *path;
        enum guard_id id;
    } implied[] = {
        {"projectConfig.securityAllocator", GUARD_SCC},
        {"projectConfig.defaultNodeSelector", GUARD_NODE_ENVIRONMENT},
        {"networkConfig.externalIPNetworkCIDRs", GUARD_EXTERNAL_IPS},
    };
    for (size_t i = 0; i < COUNT_OF(implied); i++) {
        enum guard_id id = implied[i].id;
        const struct setting *setting = config_field(plan->config, implied[i].path);
        struct value request = {.text = guard_of(id)->name, .origin = setting->origin};
        if (!setting->node)
            continue;
        if (id == GUARD_EXTERNAL_IPS && requests->on[id].count == 0 &&
            allows_every_address(setting))
            plugin_report(plan, FATE_IGNORED, &request,
                          "every address is allowed, as it is upstream");
        else if (requests->off[id] && requests->on[id].count == 0)
            plugin_report(plan, FATE_IGNORED, &request,
                          "the plugin that reads this field is forced off");
        else
            LIST_APPEND(plan->arena, &requests->on[id], request);
    }
}

/* Scope matters to few tests, so an older server is not refused for the lack of it. */
static void add_defaults(struct plan *plan, struct guard_requests *requests)
{
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        bool is_default = id == GUARD_SCOPES ? authorization_is_configurable(plan)
                                             : guard_of(id)->default_group != NULL;
        if (is_default && requests->on[id].count == 0 && !requests->off[id])
            LIST_APPEND(plan->arena, &requests->on[id],
                        {.text = guard_of(id)->name, .origin = {.path = "--openshift"}});
    }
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

static void decide_requested(struct decider *decider, enum guard_id id)
{
    struct plan *plan = decider->plan;
    const struct values *on = &decider->requests->on[id];
    const struct known_plugin *known =
        id == GUARD_SCOPES ? &scope : known_plugin_find(on->items[0].text);
    const char *obstacle = find_obstacle(decider, id, known);
    const char *asked =
        arena_format(plan->arena, "asked for by %s", origin_format(plan->arena, on->items->origin));
    bool is_waived = known_plugin_is_waived(plan->findings.without, guard_of(id)->name);
    if (!obstacle && !is_waived) {
        turn_on(decider, id, asked);
        return;
    }
    const char *loss =
        obstacle
            ? obstacle
            : arena_format(plan->arena, "%s; davit can enforce this, unless --without names it",
                           known->consequence);
    FOR_EACH(request, on)
        plugin_report(plan, known->fate, request, loss);
    decider->guards->entries[id] = (struct guard_entry){
        .state = is_waived ? "waived" : "off",
        .why = is_waived ? arena_format(plan->arena, "%s, but --without covers it", asked) : loss};
}

static void decide(struct decider *decider, enum guard_id id)
{
    struct arena *arena = decider->plan->arena;
    const char *leader = guard_of(id)->follows;
    const struct value *off = decider->requests->off[id];
    bool is_requested = decider->requests->on[id].count > 0;
    struct guard_entry *entry = &decider->guards->entries[id];
    *entry = (struct guard_entry){.state = "off", .why = "the config does not ask for it"};
    if (off && !is_requested)
        entry->why = arena_format(arena, "forced off by %s", origin_format(arena, off->origin));
    else if (leader && decider->guards->is_on[guard_find(leader)])
        turn_on(decider, id, arena_format(arena, "it follows %s", leader));
    else if (is_requested)
        decide_requested(decider, id);
    else if (leader)
        entry->why = arena_format(arena, "it follows %s", leader);
}

/* OpenShift 4 has these on whether or not its config names them. */
static const char *describe_unnamed(struct plan *plan, const struct guard_requests *requests)
{
    struct texts names = {0};
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        const struct guard *guard = guard_of(id);
        if (guard->default_group && requests->on[id].count == 0 && !requests->off[id] &&
            !known_plugin_is_waived(plan->findings.without, guard->name))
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

void guards_plan(struct plan *plan, struct guard_requests *requests,
                 const struct plugin_entries *entries)
{
    struct guard_set *guards = arena_alloc(plan->arena, sizeof *guards);
    struct decider decider = {plan, requests, guards, {.plan = plan, .entries = entries}};
    add_unnamed(plan, requests);
    requests->on[GUARD_SCOPES] = authorization_find_scope(plan);
    if (plan->wants_default_guards)
        add_defaults(plan, requests);
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        decide(&decider, id);
        if (guards->is_on[id] && guard_of(id)->needs_sccs && !guards->sccs)
            guards->sccs = scc_settings_read(plan->config, &plan->findings);
    }
    guard_config_report_unread(&decider.reader);
    plan->guards = guards;
    plan->notice = describe_unnamed(plan, requests);
}

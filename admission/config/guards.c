#include "admission/config/guards.h"

#include "admission/config/authorization.h"
#include "admission/config/entry.h"
#include "admission/config/known.h"
#include "admission/config/user_file.h"
#include "admission/plugins/scc/settings.h"
#include "admission/plugins/scc/standard.h"
#include "admission/plugins/setup.h"
#include "admission/plugins/table.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

struct guard_reader {
    struct plan *plan;
    const struct plugin_entries *entries;
    struct texts fields_read; /* by any guard so far */
};

static bool names_guard(const char *name, enum guard_id id)
{
    return name && guard_find(known_plugin_short_name(name)) == id;
}

/* Upstream uses the first entry of a name. */
static struct setting find_in_user_file(struct plan *plan, enum guard_id id)
{
    const struct inlined_file *file = config_inlined(plan->config, plan_text(plan, USER_FILE_FLAG));
    const struct node *plugins = file ? node_get(file->root, "plugins") : NULL;
    for (size_t i = 0; plugins && plugins->kind == NODE_LIST && i < plugins->count; i++) {
        const struct node *plugin = plugins->items[i].value;
        const char *name = node_text(node_get(plugin, "name"));
        const char *path = node_text(node_get(plugin, "path"));
        struct setting found = {.origin = {plugin->source->name, plugin->line, name},
                                .node = node_get(plugin, "configuration")};
        if (!names_guard(name, id))
            continue;
        if (node_is_empty(found.node) && text_is_set(path)) {
            file = config_inlined(plan->config,
                                  path_resolve(plan->arena, plugin->source->folder, path));
            found.node = file ? file->root : NULL;
            if (!file || file->failure)
                findings_add(&plan->findings, FATE_INVALID, found.origin, "%s",
                             file ? file->failure : "the file cannot be read");
        }
        setting_read(&plan->findings, TYPE_MAPPING, &found);
        return found;
    }
    return (struct setting){0};
}

/* The user's file wins, and then the last entry, as a plugin's name has several spellings. */
static struct setting find_configuration(const struct guard_reader *reader, enum guard_id id)
{
    struct plan *plan = reader->plan;
    struct setting found = find_in_user_file(plan, id);
    for (size_t i = reader->entries->count; i-- > 0;) {
        const struct plugin_entry *entry = &reader->entries->items[i];
        if (!entry->configuration.node || !names_guard(entry->name, id))
            continue;
        if (found.node && found.origin.file == entry->configuration.origin.file)
            setting_report_repeat(&plan->findings, &entry->configuration, &found);
        else if (found.node)
            setting_report_outranked(&plan->findings, &entry->configuration, &found);
        else
            found = entry->configuration;
    }
    return found;
}

static const char *make_fingerprint(const struct guard_setup *setup)
{
    json_auto_t *sources =
        json_pack("[i, o?]", (int)setup->config->kind, node_to_json(setup->configuration.node));
    FOR_EACH(path, &setup->fields_read)
        json_array_append_new(sources, node_to_json(config_field(setup->config, *path)->node));
    return json_to_pretty(setup->arena, sources);
}

/* For a guard that has no config of its own. */
static void refuse_fields(struct plan *plan, const struct setting *configuration)
{
    static const struct record_field header[] = {{"kind", TYPE_ANY}, {"apiVersion", TYPE_ANY}};
    struct setting parts[COUNT_OF(header)];
    setting_read_record(&plan->findings, configuration, header, COUNT_OF(header), parts);
}

/* Completes the entry of a guard that is on. If it has nothing to do, that gets no fingerprint. */
static void read_config(struct guard_reader *reader, enum guard_id id, struct guard_entry *entry)
{
    struct plan *plan = reader->plan;
    const struct guard *guard = guard_of(id);
    size_t before = plan->findings.count;
    struct guard_setup setup = {plan->arena, &plan->findings, .config = plan->config};
    setup.configuration = find_configuration(reader, id);
    if (guard->configure)
        guard->configure(&setup);
    if (!setup.has_read_configuration)
        refuse_fields(plan, &setup.configuration);
    FOR_EACH(path, &setup.fields_read)
        texts_add(plan->arena, &reader->fields_read, *path);
    if (!findings_are_valid_since(&plan->findings, before)) {
        *entry = (struct guard_entry){.state = "off", .why = "its config has a mistake"};
    } else if (setup.idle) {
        entry->why = arena_format(plan->arena, "%s, but %s", entry->why, setup.idle);
    } else {
        entry->settings = setup.settings;
        entry->rules = setup.rules;
        entry->fingerprint = make_fingerprint(&setup);
    }
}

/* Whether it would have nothing to do. This reports nothing. */
static bool is_idle(const struct guard_reader *reader, enum guard_id id)
{
    struct plan unheard = *reader->plan;
    struct guard_entry entry = {.state = "on", .why = ""};
    unheard.findings = (struct findings){.arena = unheard.arena};
    read_config(&(struct guard_reader){.plan = &unheard, .entries = reader->entries}, id, &entry);
    return text_equal(entry.state, "on") && !entry.fingerprint;
}

/* Reports the fields that only a guard would read, and that none has. */
static void report_unread_fields(const struct guard_reader *reader)
{
    struct plan *plan = reader->plan;
    for (size_t i = 0; i < field_count; i++) {
        const struct setting *setting = &plan->config->fields[i];
        if (fields[i].use == AS_GUARD_SETTING && setting->node &&
            !texts_has(&reader->fields_read, fields[i].paths[KIND_MASTER]))
            findings_add(&plan->findings, FATE_IGNORED, setting->origin,
                         "only the guard %s could use it, and does not", fields[i].detail);
    }
}

struct decider {
    struct plan *plan;
    struct guard_requests *requests;
    struct guard_set *guards;
    struct guard_reader reader;
};

/* OpenShift has each of its admission plugins on. Its configs name the Scope authorizer. */
static bool is_on_by_default(const struct decider *decider, enum guard_id id)
{
    struct plan *plan = decider->plan;
    if ((id == GUARD_ROUTE_DEFAULTS || id == GUARD_ROUTE_VALIDATION) &&
        decider->guards->is_on[GUARD_ROUTE_HOST])
        return true; /* as davit's CRD leaves all rules to them */
    if (id == GUARD_SCOPES)
        return plan->profile == PROFILE_OPENSHIFT_TESTS && authorization_is_configurable(plan);
    if (guard_of(id)->is_extra)
        return plan->profile == PROFILE_OPENSHIFT_TESTS;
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
    read_config(&decider->reader, id, entry);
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
    /* One that nobody asked for is a loss only if it restricts, and has something to do. */
    if (decider->requests->on[id].count > 0 ||
        (known->fate == FATE_UNENFORCED && !is_idle(&decider->reader, id)))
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
    else if (id == GUARD_PROJECT_ACCESS &&
             known_plugin_is_waived(decider->plan->findings.without, unnamed.text))
        *entry = (struct guard_entry){.state = "waived", .why = "--without covers it"};
    else if (leader && decider->guards->is_on[guard_find(leader)])
        turn_on(decider, id, arena_format(arena, "it follows %s", leader));
    else if (on->count > 0)
        decide_wanted(
            decider, id, on,
            arena_format(arena, "asked for by %s", origin_format(arena, on->items->origin)));
    else if (is_on_by_default(decider, id))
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

/* Unless it is asked for, ServiceCA only follows OpenShift's own service CA. */
static void decide_service_ca(const struct decider *decider)
{
    struct guard_set *guards = decider->guards;
    struct guard_entry *entry = &guards->entries[GUARD_SERVICE_CA];
    if (!guards->is_on[GUARD_SERVICE_CA])
        return;
    guards->runs_service_ca = decider->requests->on[GUARD_SERVICE_CA].count > 0 ||
                              decider->plan->profile == PROFILE_OPENSHIFT_TESTS;
    if (!guards->runs_service_ca)
        entry->fingerprint = entry->why = "it acts only beside OpenShift's own service CA";
}

void guards_plan(struct plan *plan, struct guard_requests *requests,
                 const struct plugin_entries *entries)
{
    struct guard_set *guards = arena_alloc(plan->arena, sizeof *guards);
    struct decider decider = {plan, requests, guards, {.plan = plan, .entries = entries}};
    int minor = capabilities_minor_version(plan->binary);
    guards->release = minor > 0 ? minor - KUBERNETES_MINOR_OFFSET : SCC_NEWEST_RELEASE;
    guards->judges_default = plan->profile == PROFILE_OPENSHIFT_TESTS;
    check_waivers(plan);
    add_scope_requests(plan, &requests->on[GUARD_SCOPES]);
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        decide(&decider, id);
        if (guards->is_on[id] && guard_of(id)->needs_sccs && !guards->sccs) {
            guards->sccs = scc_settings_read(plan->config, &plan->findings);
            texts_add(plan->arena, &decider.reader.fields_read, SCC_ALLOCATOR_FIELD);
        }
    }
    decide_service_ca(&decider);
    report_unread_fields(&decider.reader);
    plan->guards = guards;
}

#include "admission/config/admission.h"

#include "admission/config/entry.h"
#include "admission/config/known.h"
#include "admission/config/lists.h"
#include "admission/config/user_file.h"
#include "admission/config/webhook.h"
#include "admission/plugins/table.h"
#include "flags/setting.h"
#include "flags/translate.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* The user's entry wins, because an argument outranks a typed field. */
static void take_user_entry(struct plan *plan, const struct plugin_entries *entries,
                            json_t *by_name, json_t *plugin, const struct setting *configuration)
{
    const char *name = json_text_at(plugin, "name");
    /* Left out, so that a change to a guard's config does not restart the server. */
    if (guard_find(known_plugin_short_name(name)) < GUARD_COUNT)
        return;
    struct texts available = capabilities_list(plan->arena, plan->binary, "plugins");
    if (!texts_has(&available, name) && !known_plugin_find(name))
        plugin_report_unknown(plan,
                              &(struct value){.text = arena_copy(plan->arena, name),
                                              .origin = plan_flag(plan, USER_FILE_FLAG)->origin});
    FOR_EACH(entry, entries)
        if (entry->configuration.node && text_equal(entry->name, name))
            setting_report_outranked(&plan->findings, &entry->configuration, configuration);
    json_object_set(by_name, name, plugin);
}

static bool merge_user_plugins(struct plan *plan, const struct plugin_entries *entries,
                               const struct node *plugins, json_t *by_name)
{
    if (node_is_empty(plugins))
        return true;
    if (plugins->kind != NODE_LIST || plugins->count > SETTING_MAX_ITEMS)
        return false;
    /* From the last to the first, because upstream uses the first entry of a name. */
    for (size_t i = plugins->count; i-- > 0;) {
        const struct node *entry = plugins->items[i].value;
        struct setting configuration = {.origin = {entry->source->name, entry->line, NULL},
                                        .node = node_get(entry, "configuration")};
        json_auto_t *plugin = node_to_json(entry);
        const char *path = json_text_at(plugin, "path");
        if (*json_text_at(plugin, "name") == '\0')
            return false;
        /* It was relative to the user's file, and ours is elsewhere. */
        if (*path)
            json_object_set_new(
                plugin, "path",
                json_printable(path_resolve(plan->arena, plugins->source->folder, path)));
        take_user_entry(plan, entries, by_name, plugin, &configuration);
    }
    return true;
}

/* Before AdmissionConfiguration, these two plugins read their config from the file as a whole. */
static bool merge_legacy_file(struct plan *plan, const struct plugin_entries *entries,
                              const struct node *root, json_t *by_name)
{
    static const char *const readers[][2] = {{"ImagePolicyWebhook", "imagePolicy"},
                                             {"PodNodeSelector", "podNodeSelectorPluginConfig"}};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (!node_get(root, readers[i][1]))
            continue;
        json_auto_t *plugin =
            json_pack("{s:s, s:o}", "name", readers[i][0], "configuration", node_to_json(root));
        take_user_entry(plan, entries, by_name, plugin,
                        &(struct setting){.origin.file = root->source->name, .node = root});
        found = true;
    }
    return found || node_is_empty(root);
}

static void merge_user_file(struct plan *plan, const struct plugin_entries *entries,
                            const struct value *path, json_t *by_name)
{
    const struct inlined_file *file = config_inlined(plan->config, path->text);
    if (!file || file->failure) {
        findings_add(&plan->findings, FATE_INVALID, path->origin, "%s",
                     file ? file->failure : "needs a file's name");
        return;
    }
    bool merged = text_equal(node_text(node_get(file->root, "kind")), "AdmissionConfiguration")
                      ? merge_user_plugins(plan, entries, node_get(file->root, "plugins"), by_name)
                      : merge_legacy_file(plan, entries, file->root, by_name);
    if (!merged)
        findings_add(&plan->findings, FATE_INVALID, path->origin,
                     "%s must be an AdmissionConfiguration with a list of named plugins",
                     path->text);
}

static const char *format_file(struct arena *arena, json_t *by_name)
{
    struct texts names = json_to_texts(arena, by_name);
    texts_sort(&names);
    json_t *plugins = json_array();
    FOR_EACH(name, &names)
        json_array_append(plugins, json_object_get(by_name, *name));
    json_auto_t *file = json_pack("{s:s, s:s, s:o}", "apiVersion", "apiserver.config.k8s.io/v1",
                                  "kind", "AdmissionConfiguration", "plugins", plugins);
    return json_to_pretty(arena, file);
}

static bool is_level(const char *text)
{
    return text_equal(text, "privileged") || text_equal(text, "baseline") ||
           text_equal(text, "restricted");
}

static bool is_version(const char *text)
{
    int64_t minor = 0;
    return text_equal(text, "latest") || text_parse_integer(text_after(text, "v1."), &minor);
}

static void check_security_defaults(struct findings *findings, const struct setting *defaults)
{
    static const struct record_field layout[] = {
        {"enforce", TYPE_TEXT}, {"enforce-version", TYPE_TEXT},
        {"audit", TYPE_TEXT},   {"audit-version", TYPE_TEXT},
        {"warn", TYPE_TEXT},    {"warn-version", TYPE_TEXT},
    };
    struct setting parts[COUNT_OF(layout)];
    setting_read_record(findings, defaults, layout, COUNT_OF(layout), parts);
    for (size_t i = 0; i < COUNT_OF(layout); i++) {
        const char *text = setting_text(&parts[i]);
        bool wants_version = text_ends(layout[i].name, "-version");
        if (text && !(wants_version ? is_version(text) : is_level(text)))
            findings_add(findings, FATE_INVALID, parts[i].origin, "\"%.80s\" is not a %s", text,
                         wants_version ? "version; use latest, or one like v1.30"
                                       : "level; use privileged, baseline or restricted");
    }
}

/* OpenShift's own default config holds placeholders for the levels, which its operator replaces, so
 * a copied config often still has them. */
static void check_pod_security(struct findings *findings, const struct setting *configuration)
{
    FOR_EACH(member, configuration->node) {
        struct setting defaults = setting_member(findings->arena, configuration, member);
        if (text_equal(member->key, "defaults"))
            check_security_defaults(findings, &defaults);
    }
}

/* Unlike the other plugins, this one passes over a field that it does not know. */
static void check_node_selector(struct plan *plan, const struct setting *configuration)
{
    static const struct record_field layout[] = {
        {"kind", TYPE_ANY}, {"apiVersion", TYPE_ANY}, {"podNodeSelectorPluginConfig", TYPE_ANY}};
    struct setting parts[COUNT_OF(layout)];
    setting_read_record(&plan->findings, configuration, layout, COUNT_OF(layout), parts);
}

/* A generated AdmissionConfiguration carries each plugin's own config to the server. It is merged
 * with the user's own, and is made if any plugin has a config or davit's webhook needs one. */
static void plan_config_file(struct plan *plan, const struct plugin_entries *entries)
{
    struct texts available = capabilities_list(plan->arena, plan->binary, "plugins");
    json_auto_t *by_name = json_object();
    const struct plugin_entry *first = NULL;
    FOR_EACH(entry, entries) {
        if (!entry->configuration.node || !texts_has(&available, entry->name))
            continue;
        if (text_equal(entry->name, "PodSecurity"))
            check_pod_security(&plan->findings, &entry->configuration);
        if (text_equal(entry->name, "PodNodeSelector"))
            check_node_selector(plan, &entry->configuration);
        json_object_set_new(by_name, entry->name,
                            json_pack("{s:s, s:o}", "name", entry->name, "configuration",
                                      node_to_json(entry->configuration.node)));
        first = first ? first : entry;
    }
    if (!first && !plan->webhooks[WEBHOOK_VALIDATING].may_call_davit)
        return;
    const struct value *user_file = plan_value(plan, USER_FILE_FLAG);
    if (user_file)
        merge_user_file(plan, entries, user_file, by_name);
    struct origin origin =
        first ? first->origin : (struct origin){.path = "davit: the quota webhook"};
    origin = user_file ? user_file->origin : origin;
    for (enum webhook_kind kind = 0; kind < WEBHOOK_KINDS; kind++) {
        const char *name = webhook_plugin_name(kind);
        const struct setting *own_entry = settings_find(&plan->config->plugins, name);
        if (plan->webhooks[kind].may_call_davit)
            json_object_set_new(by_name, name,
                                webhook_plan_entry(plan, kind, json_object_get(by_name, name),
                                                   own_entry ? own_entry->origin : origin));
    }
    plan_generate_file(plan, USER_FILE_FLAG, origin,
                       (struct plan_file){ADMISSION_FILE, format_file(plan->arena, by_name)});
}

void admission_plan(struct plan *plan)
{
    user_file_check(plan);
    struct plugin_entries entries = plugin_entries_read(plan);
    plugin_lists_plan(plan, &entries);
    plan_config_file(plan, &entries);
}

void admission_plan_guards(struct plan *plan)
{
    /* With no binary to ask, what is said of the arguments would be guesses. */
    struct findings findings = plan->findings;
    plan->findings = (struct findings){.arena = plan->arena};
    arguments_translate(plan);
    plan->findings = findings;
    user_file_check(plan);
    struct plugin_entries entries = plugin_entries_read(plan);
    plugin_lists_plan_guards(plan, &entries);
}

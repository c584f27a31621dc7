#include "admission/config/guard_config.h"

#include "admission/config/known.h"
#include "admission/config/user_file.h"
#include "admission/plugins/setup.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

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

void guard_config_read(struct guard_reader *reader, enum guard_id id, struct guard_entry *entry)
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

bool guard_config_is_idle(const struct guard_reader *reader, enum guard_id id)
{
    struct plan unheard = *reader->plan;
    struct guard_entry entry = {.state = "on", .why = ""};
    unheard.findings = (struct findings){.arena = unheard.arena};
    guard_config_read(&(struct guard_reader){.plan = &unheard, .entries = reader->entries}, id,
                      &entry);
    return text_equal(entry.state, "on") && !entry.fingerprint;
}

void guard_config_report_unread(const struct guard_reader *reader)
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

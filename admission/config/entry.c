#include "admission/config/entry.h"

#include "admission/config/known.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

static bool read_location(struct plan *plan, const struct setting *location,
                          struct setting *configuration)
{
    const struct inlined_file *file = config_inlined(plan->config, setting_text(location));
    if (!file || file->failure || !node_is(file->root, NODE_MAPPING)) {
        findings_add(&plan->findings, FATE_INVALID, location->origin, "%s",
                     file && file->failure ? file->failure
                                           : "the file must hold the plugin's config, a mapping");
        return false;
    }
    *configuration = (struct setting){
        .origin = {file->root->source->name, file->root->line, location->origin.path},
        .node = file->root,
    };
    return setting_expect(&plan->findings, configuration, NODE_MAPPING);
}

/* An overlay's switch is merged over the plugin's own config, so other keys may well be there.
 * They matter only if the plugin stays on. */
static void judge_extra_key(struct plan *plan, const struct setting *extra, bool is_off)
{
    struct texts known = texts_of(plan->arena, "disable");
    if (spelling_nearest(&known, extra->name))
        setting_report_unknown(&plan->findings, extra, &known);
    else if (!text_equal_any_case(extra->name, "kind") &&
             !text_equal_any_case(extra->name, "apiVersion"))
        findings_add(&plan->findings, is_off ? FATE_IGNORED : FATE_INVALID, extra->origin,
                     "has no effect beside `kind: DefaultAdmissionConfig`%s",
                     is_off ? "" : "; give the plugin's own kind, or none");
}

static bool read_switch(struct plan *plan, struct plugin_entry *entry)
{
    const struct setting *configuration = &entry->configuration;
    const char *kind = node_text(node_get(configuration->node, "kind"));
    bool is_switch = text_equal_any_case(kind, "DefaultAdmissionConfig");
    bool is_off = false;
    size_t before = plan->findings.count;
    text_parse_bool(node_text(node_get(configuration->node, "disable")), &is_off);
    for (size_t i = 0; configuration->node && i < configuration->node->count; i++) {
        const struct member *member = &configuration->node->items[i];
        bool is_disable = text_equal_any_case(member->key, "disable");
        if (!is_switch && !is_disable)
            continue;
        struct setting part = setting_member(plan->arena, configuration, member);
        if (!is_disable) {
            judge_extra_key(plan, &part, is_off);
        } else if (is_switch) {
            setting_read(&plan->findings, TYPE_BOOL, &part);
            entry->forced_off = part.node != NULL;
        } else {
            /* Taken as the plugin's own config, this would turn on what was meant to be off. */
            findings_add(&plan->findings, FATE_INVALID, part.origin,
                         "only works beside `kind: DefaultAdmissionConfig`; set that kind");
        }
    }
    if (is_switch)
        entry->configuration.node = NULL;
    return findings_are_valid_since(&plan->findings, before);
}

static bool read_entry(struct plan *plan, const struct setting *setting, struct plugin_entry *entry)
{
    static const struct record_field layout[] = {{"location", TYPE_PATH},
                                                 {"configuration", TYPE_MAPPING}};
    struct setting parts[COUNT_OF(layout)];
    if (node_is(setting->node, NODE_NULL)) {
        findings_add(&plan->findings, FATE_IGNORED, setting->origin, "the entry is null");
        return false;
    }
    if (!setting_read_record(&plan->findings, setting, layout, COUNT_OF(layout), parts))
        return false;
    if (parts[0].node && parts[1].node) {
        findings_add(&plan->findings, FATE_INVALID, setting->origin,
                     "has both location and configuration; keep one of them");
        return false;
    }
    *entry = (struct plugin_entry){setting->name, setting->origin, false, parts[1]};
    return (!parts[0].node || read_location(plan, &parts[0], &entry->configuration)) &&
           read_switch(plan, entry);
}

struct plugin_entries plugin_entries_read(struct plan *plan)
{
    struct plugin_entries entries = {0};
    FOR_EACH(setting, &plan->config->plugins) {
        struct plugin_entry entry;
        if (read_entry(plan, setting, &entry))
            LIST_APPEND(plan->arena, &entries, entry);
    }
    return entries;
}

struct finding *plugin_report(struct plan *plan, enum fate fate, const struct value *request,
                              const char *reason)
{
    struct finding *finding = findings_add(&plan->findings, fate, request->origin, "%s", reason);
    finding->subject = text_ends(request->origin.path, request->text) ? NULL : request->text;
    finding->name = fate == FATE_UNENFORCED ? known_plugin_short_name(request->text) : NULL;
    return finding;
}

static struct texts list_all_names(struct plan *plan)
{
    struct arena *arena = plan->arena;
    struct texts names = known_plugin_names(arena);
    struct texts available = capabilities_list(arena, plan->binary, "plugins");
    texts_sort(&available);
    FOR_EACH(name, &available)
        texts_add(arena, &names, *name);
    return names;
}

bool plugin_is_misspelt(struct plan *plan, const char *name)
{
    struct texts names = list_all_names(plan);
    return spelling_nearest(&names, known_plugin_short_name(name)) != NULL;
}

void plugin_report_unknown(struct plan *plan, const struct value *request)
{
    struct arena *arena = plan->arena;
    struct texts names = list_all_names(plan);
    plugin_report(
        plan, FATE_INVALID, request,
        arena_format(arena, "no such admission plugin in %s or in OpenShift%s",
                     plan_binary_name(plan),
                     spelling_suggest(arena, &names, known_plugin_short_name(request->text),
                                      "; remove it")));
}

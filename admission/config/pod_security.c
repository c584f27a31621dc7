#include "admission/config/pod_security.h"

#include "admission/config/entry.h"
#include "admission/config/user_file.h"
#include "admission/plugins/table.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <stdio.h>

#define PLUGIN "PodSecurity"

/* Not from the plan's flag, which comes to name the file that davit generates. */
static const struct inlined_file *find_user_file(const struct config *config)
{
    const struct setting *flag = settings_find(&config->command_line, USER_FILE_FLAG);
    flag = flag ? flag : settings_find(&config->arguments, USER_FILE_FLAG);
    if (!flag || flag->values.count == 0)
        return NULL;
    return config_inlined(config, flag->values.items[flag->values.count - 1].text);
}

static const struct node *find_user_entry(const struct plan *plan)
{
    const struct inlined_file *file = find_user_file(plan->config);
    const struct node *plugins = file ? node_get(file->root, "plugins") : NULL;
    if (!plugins)
        return NULL;
    FOR_EACH(member, plugins)
        if (text_equal(node_text(node_get(member->value, "name")), PLUGIN))
            return member->value;
    return NULL;
}

const char *pod_security_path(struct arena *arena, const struct plan *plan)
{
    const struct node *entry = find_user_entry(plan);
    const char *path = node_text(node_get(entry, "path"));
    if (node_is(node_get(entry, "configuration"), NODE_MAPPING) || !text_is_set(path))
        return NULL;
    return path_resolve(arena, entry->source->folder, path);
}

/* An argument outranks a typed field, both for the switch and for the plugin's own config. */
static const struct node *find_configuration(struct arena *arena, const struct plan *plan)
{
    /* In a plan of its own, so that no finding is made twice. */
    struct plugin_entries entries =
        plugin_entries_read(plan_new(arena, plan->config, plan->binary));
    struct plugin_entry typed = {0};
    FOR_EACH(entry, &entries)
        if (text_equal(entry->name, PLUGIN))
            typed = *entry;
    struct values off = plan_items(arena, plan, "disable-admission-plugins");
    if (off.count == 0)
        off = config_field(plan->config, "admission.disabledPlugins")->values;
    if (typed.forced_off || values_find(&off, PLUGIN))
        return NULL;
    const struct node *entry = find_user_entry(plan);
    const struct inlined_file *file = config_inlined(plan->config, pod_security_path(arena, plan));
    if (!entry)
        return typed.configuration.node;
    return file ? file->root : node_get(entry, "configuration");
}

struct security_defaults pod_security_defaults(const struct plan *plan)
{
    AUTO_ARENA struct arena arena = {0};
    const struct node *given = node_get(find_configuration(&arena, plan), "defaults");
    struct security_defaults defaults;
    for (enum security_mode mode = 0; mode < MODE_COUNT; mode++) {
        const char *name = security_mode_name(mode);
        enum security_level level = security_level_parse(node_text(node_get(given, name)));
        const char *version = node_text(node_get(given, arena_format(&arena, "%s-version", name)));
        defaults.levels[mode] = level == SECURITY_INVALID ? SECURITY_PRIVILEGED : level;
        snprintf(defaults.versions[mode], SECURITY_TEXT_SIZE, "%s",
                 text_is_set(version) ? version : SECURITY_LATEST);
    }
    return defaults;
}

bool pod_security_follows_sccs(const struct plan *plan)
{
    return plan->guards->is_on[GUARD_SCC] &&
           pod_security_defaults(plan).levels[MODE_ENFORCE] != SECURITY_PRIVILEGED;
}

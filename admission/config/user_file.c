#include "admission/config/user_file.h"

#include "admission/config/known.h"
#include "lib/base/text.h"

static void check_entries(struct plan *plan, const struct setting *plugins)
{
    static const struct record_field layout[] = {
        {"name", TYPE_ANY}, {"path", TYPE_ANY}, {"configuration", TYPE_ANY}};
    struct settings firsts = {0};
    FOR_EACH(member, plugins->node) {
        struct setting entry = setting_member(plan->arena, plugins, member);
        struct setting parts[COUNT_OF(layout)];
        const char *name = node_text(node_get(entry.node, "name"));
        if (!setting_read_record(&plan->findings, &entry, layout, COUNT_OF(layout), parts) || !name)
            continue;
        entry.name = known_plugin_short_name(name);
        const struct setting *first = settings_find(&firsts, entry.name);
        if (first)
            setting_report_outranked(&plan->findings, &entry, first);
        else
            LIST_APPEND(plan->arena, &firsts, entry);
    }
}

void user_file_check(struct plan *plan)
{
    static const struct record_field layout[] = {
        {"plugins", TYPE_ANY}, {"kind", TYPE_ANY}, {"apiVersion", TYPE_ANY}};
    const struct inlined_file *file = config_inlined(plan->config, plan_text(plan, USER_FILE_FLAG));
    const struct node *root = file ? file->root : NULL;
    if (!root || !text_equal(node_text(node_get(root, "kind")), "AdmissionConfiguration"))
        return;
    struct setting whole = {.origin = {root->source->name, root->line, ""}, .node = root};
    struct setting parts[COUNT_OF(layout)];
    setting_read_record(&plan->findings, &whole, layout, COUNT_OF(layout), parts);
    if (!node_is_empty(parts[0].node) && setting_expect(&plan->findings, &parts[0], NODE_LIST))
        check_entries(plan, &parts[0]);
}

#include "flags/layer.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <string.h>

struct layer {
    struct config *config;
    struct findings *findings;
    struct arena *arena;
    enum config_kind kind;
};

const char *layer_flag_name(struct arena *arena, const char *typed)
{
    char *name = text_trim(arena, typed);
    name += strspn(name, "-");
    for (char *c = name; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    return name;
}

/* Each reading of a file has its own copy of the name. */
static bool are_of_one_file(const struct setting *one, const struct setting *other)
{
    return one->origin.file == other->origin.file;
}

/* The parser sees keys that are equal; this sees those that only mean the same. */
static void lay_over(struct layer *layer, struct setting *below, struct setting above)
{
    if (!are_of_one_file(below, &above))
        above.node = node_merge(layer->arena, below->node, above.node);
    else
        setting_report_repeat(layer->findings, below, &above);
    *below = above;
}

static void lay_entry(struct layer *layer, struct settings *entries, struct setting entry)
{
    struct setting *below = settings_find(entries, entry.name);
    if (below)
        lay_over(layer, below, entry);
    else if (entries->count == SETTING_MAX_ITEMS)
        findings_add(layer->findings, FATE_INVALID, entry.origin,
                     "is one entry too many; over all layers, the limit is %d", SETTING_MAX_ITEMS);
    else
        LIST_APPEND(layer->arena, entries, entry);
}

static void lay_argument(struct layer *layer, struct setting argument)
{
    argument.name = layer_flag_name(layer->arena, argument.name);
    bool is_path = layer->kind == KIND_MASTER &&
                   (text_ends(argument.name, "-file") || text_ends(argument.name, "-dir"));
    setting_read(layer->findings, is_path ? TYPE_PATHS : TYPE_TEXTS, &argument);
    struct settings *arguments = &layer->config->arguments;
    struct setting *below = settings_find(arguments, argument.name);
    lay_entry(layer, arguments, argument);
    /* This is how an overlay takes a bad name away. */
    if (below && argument.values.count == 0)
        memmove(below, below + 1,
                (size_t)(&arguments->items[--arguments->count] - below) * sizeof *below);
}

/* Plugins come from two fields, and emptying one must leave those of the other. */
static void remove_entries(struct layer *layer, struct settings *entries, const struct field *field,
                           const struct setting *empty)
{
    size_t kept = 0;
    FOR_EACH(entry, entries)
        if (!text_after(entry->origin.path, field->paths[KIND_MASTER]) &&
            !text_after(entry->origin.path, field->paths[KIND_KUBE]))
            entries->items[kept++] = *entry;
        else if (are_of_one_file(entry, empty))
            findings_add(layer->findings, FATE_INVALID, empty->origin,
                         "repeats line %d, and would empty it; remove one", entry->origin.line);
    entries->count = kept;
}

static void lay_field(struct layer *layer, size_t row, struct setting setting)
{
    struct config *config = layer->config;
    enum field_type type = fields[row].type;
    if (type != TYPE_ARGUMENTS && type != TYPE_PLUGINS) {
        lay_over(layer, &config->fields[row], setting);
        return;
    }
    if (node_is_empty(setting.node) && !node_is(setting.node, NODE_MAPPING))
        remove_entries(layer, type == TYPE_PLUGINS ? &config->plugins : &config->arguments,
                       &fields[row], &setting);
    setting_read(layer->findings, type, &setting);
    for (size_t i = 0;
         setting.node && i < setting.node->count && !findings_are_full(layer->findings); i++) {
        struct setting entry = setting_member(layer->arena, &setting, &setting.node->items[i]);
        if (type == TYPE_PLUGINS)
            lay_entry(layer, &config->plugins, entry);
        else
            lay_argument(layer, entry);
    }
}

/* What follows `section` and its dot in a row's path, or NULL if the row is not under it. */
static const char *path_below(const struct layer *layer, size_t row, const char *section)
{
    const char *path = fields[row].paths[layer->kind];
    return *section ? text_after(text_after(path, section), ".") : path;
}

static struct texts names_in_section(const struct layer *layer, const char *section)
{
    struct texts names = {0};
    for (size_t row = 0; row < field_count; row++) {
        const char *rest = path_below(layer, row, section);
        if (rest)
            texts_add_once(layer->arena, &names,
                           arena_slice(layer->arena, rest, strcspn(rest, ".")));
    }
    return names;
}

static void report_unknown(struct layer *layer, const struct setting *setting,
                           const struct texts *names)
{
    enum config_kind other = layer->kind == KIND_MASTER ? KIND_KUBE : KIND_MASTER;
    for (size_t row = 0; row < field_count; row++) {
        const char *own = fields[row].paths[layer->kind];
        const char *rest = text_after(fields[row].paths[other], setting->origin.path);
        if (own && rest && (*rest == '\0' || *rest == '.')) {
            setting_report_misplaced(
                layer->findings, setting,
                arena_format(layer->arena, " in a %s; see %s", config_kind_name(layer->kind), own));
            return;
        }
    }
    setting_report_unknown(layer->findings, setting, names);
}

static void lay_section(struct layer *layer, const struct setting *section);

static void lay_member(struct layer *layer, const struct setting *section, struct member member,
                       const struct texts *names)
{
    bool known = false;
    FOR_EACH(name, names) {
        if (text_equal_any_case(*name, member.key)) {
            member.key = *name;
            known = true;
        }
    }
    struct setting setting = setting_member(layer->arena, section, &member);
    if (!known) {
        report_unknown(layer, &setting, names);
        return;
    }
    for (size_t row = 0; row < field_count; row++) {
        if (text_equal(fields[row].paths[layer->kind], setting.origin.path)) {
            lay_field(layer, row, setting);
            return;
        }
    }
    lay_section(layer, &setting);
}

static void lay_section(struct layer *layer, const struct setting *section)
{
    const char *path = section->origin.path;
    if (node_is_empty(section->node) && !node_is(section->node, NODE_MAPPING)) {
        for (size_t row = 0; row < field_count; row++)
            if (path_below(layer, row, path))
                lay_field(layer, row, *section);
        return;
    }
    if (findings_are_full(layer->findings) ||
        !setting_expect(layer->findings, section, NODE_MAPPING))
        return;
    struct texts names = names_in_section(layer, path);
    FOR_EACH(member, section->node) {
        bool is_header = *path == '\0' && (text_equal_any_case(member->key, "kind") ||
                                           text_equal_any_case(member->key, "apiVersion"));
        if (!is_header)
            lay_member(layer, section, *member, &names);
    }
}

void layer_apply(struct config *config, enum config_kind kind, const struct node *root)
{
    struct layer layer = {config, &config->findings, config->findings.arena, kind};
    lay_section(&layer,
                &(struct setting){.origin = {root->source->name, root->line, ""}, .node = root});
}

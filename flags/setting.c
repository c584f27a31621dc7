#include "flags/setting.h"

#include "lib/base/path.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <string.h>

static bool is_blank(const struct node *node)
{
    if (node_is_empty(node))
        return true;
    FOR_EACH(member, node)
        if (!is_blank(member->value))
            return false;
    return node->kind != NODE_SCALAR;
}

static bool refuse_shape(struct findings *findings, const struct setting *setting,
                         const char *wanted)
{
    findings_add(findings, FATE_INVALID, setting->origin, "is %s; it must be %s",
                 node_describe(setting->node), wanted);
    return false;
}

bool setting_check_count(struct findings *findings, struct origin origin, size_t count)
{
    if (count > SETTING_MAX_ITEMS)
        findings_add(findings, FATE_INVALID, origin, "has %zu items; the limit is %d", count,
                     SETTING_MAX_ITEMS);
    return count <= SETTING_MAX_ITEMS;
}

bool setting_expect(struct findings *findings, const struct setting *setting, enum node_kind kind)
{
    if (!node_is(setting->node, kind))
        return refuse_shape(findings, setting,
                            kind == NODE_LIST ? "a list, with a dash before each item"
                                              : "a mapping, with `name: value` lines below it");
    return setting_check_count(findings, setting->origin, setting->node->count);
}

struct setting setting_member(struct arena *arena, const struct setting *parent,
                              const struct member *member)
{
    const char *above = parent->origin.path;
    const char *path =
        member->key ? arena_format(arena, "%s%s%.200s", above, *above ? "." : "", member->key)
                    : arena_format(arena, "%s[%td]", above, member - parent->node->items);
    return (struct setting){
        .name = member->key,
        .origin = {member->value->source->name, member->line, path},
        .node = member->value,
    };
}

static bool refuse_value(struct findings *findings, const struct setting *setting,
                         const char *wanted)
{
    findings_add(findings, FATE_INVALID, setting->origin, "must be %s", wanted);
    return false;
}

/* Tools that keep every number as a float write 500 as 500.0. */
static bool parse_whole_number(const char *text, int64_t *number)
{
    const char *point = text ? strchr(text, '.') : NULL;
    if (!point || point[1 + strspn(point + 1, "0")] != '\0')
        return text_parse_integer(text, number);
    AUTO_FREE char *whole = memory_check(strndup(text, (size_t)(point - text)));
    return text_parse_integer(whole, number);
}

/* Sets `*text` to the scalar in its standard spelling, or to NULL if that means "unset". */
static bool read_scalar(struct findings *findings, enum field_type type,
                        const struct setting *setting, const char **text)
{
    const struct node *node = setting->node;
    int64_t number = 0;
    bool truth = false;
    if (type == TYPE_NUMBER || type == TYPE_LIMIT) {
        if (!parse_whole_number(node_text(node), &number))
            return refuse_value(findings, setting, "a whole number, with no unit");
        *text =
            number || type == TYPE_LIMIT ? arena_format(findings->arena, "%" PRId64, number) : NULL;
    } else if (type == TYPE_BOOL) {
        if (!text_parse_bool(node_text(node), &truth))
            return refuse_value(findings, setting, "true or false");
        *text = truth ? "true" : NULL;
    } else if (node->kind != NODE_SCALAR) {
        return refuse_shape(findings, setting, "a single value; quote text that holds \": \"");
    } else if ((type == TYPE_PATH || type == TYPE_PATHS) && !text_equal(node->text, "-")) {
        *text = path_resolve(findings->arena, node->source->folder, node->text);
    } else {
        *text = node->text;
    }
    return true;
}

static bool add_value(struct findings *findings, enum field_type type, const struct setting *item,
                      struct values *values)
{
    const char *text = NULL;
    if (!node_is_empty(item->node) && !read_scalar(findings, type, item, &text))
        return false;
    if (text)
        LIST_APPEND(findings->arena, values, {.text = text, .origin = item->origin});
    return true;
}

static bool read_values(struct findings *findings, enum field_type type, struct setting *setting)
{
    bool is_list = type == TYPE_TEXTS || type == TYPE_PATHS;
    if (!is_list || setting->node->kind == NODE_SCALAR)
        return add_value(findings, type, setting, &setting->values);
    if (!setting_expect(findings, setting, NODE_LIST))
        return false;
    FOR_EACH(member, setting->node) {
        struct setting item = {.origin = setting->origin, .node = member->value};
        item.origin.line = member->line;
        if (!node_is_empty(item.node) && item.node->kind != NODE_SCALAR)
            item = setting_member(findings->arena, setting, member); /* to say which item */
        if (!add_value(findings, type, &item, &setting->values))
            return false;
    }
    return true;
}

static bool read_node(struct findings *findings, enum field_type type, struct setting *setting)
{
    if (node_is_empty(setting->node))
        return false;
    if (type == TYPE_ANY)
        return !is_blank(setting->node);
    if (type == TYPE_LIST)
        return setting_expect(findings, setting, NODE_LIST);
    if (type == TYPE_MAPPING || type == TYPE_ARGUMENTS || type == TYPE_PLUGINS)
        return setting_expect(findings, setting, NODE_MAPPING);
    return read_values(findings, type, setting) && setting->values.count > 0;
}

void setting_read(struct findings *findings, enum field_type type, struct setting *setting)
{
    if (!read_node(findings, type, setting)) {
        setting->node = NULL;
        setting->values = (struct values){0};
    }
}

void setting_report_misplaced(struct findings *findings, const struct setting *setting,
                              const char *hint)
{
    const char *path = setting->origin.path;
    struct finding *finding =
        findings_are_waived(findings->without, path)
            ? findings_add(findings, FATE_UNENFORCED, setting->origin, "no such field")
            : findings_add(findings, FATE_INVALID, setting->origin,
                           "no such field%s (or, if a newer OpenShift has it, add --without %s)",
                           hint, text_shell_quote(findings->arena, path));
    finding->name = path;
}

void setting_report_unknown(struct findings *findings, const struct setting *setting,
                            const struct texts *known)
{
    setting_report_misplaced(
        findings, setting, spelling_suggest(findings->arena, known, setting->name, "; remove it"));
}

void setting_report_repeat(struct findings *findings, const struct setting *earlier,
                           const struct setting *later)
{
    if (node_is_lost(earlier->node, later->node))
        findings_add(findings, FATE_INVALID, later->origin,
                     "repeats line %d, whose value would be lost; merge the two, or remove one",
                     earlier->origin.line);
    else
        findings_add(findings, FATE_IGNORED, later->origin, "repeats line %d, which says no more",
                     earlier->origin.line);
}

void setting_report_outranked(struct findings *findings, const struct setting *loser,
                              const struct setting *winner)
{
    bool is_lost = node_is_lost(loser->node, winner->node);
    findings_add(findings, is_lost ? FATE_INVALID : FATE_IGNORED, loser->origin,
                 is_lost ? "would be lost, as %s outranks it; merge the two, or remove one"
                         : "%s outranks it, and says the same",
                 origin_format(findings->arena, winner->origin));
}

bool setting_read_record(struct findings *findings, const struct setting *record,
                         const struct record_field *layout, size_t count, struct setting *members)
{
    struct texts names = {0};
    for (size_t i = 0; i < count; i++) {
        members[i] = (struct setting){.origin = record->origin};
        texts_add(findings->arena, &names, layout[i].name);
    }
    size_t before = findings->count;
    if (node_is_empty(record->node))
        return true;
    if (!setting_expect(findings, record, NODE_MAPPING))
        return false;
    FOR_EACH(member, record->node) {
        struct setting setting = setting_member(findings->arena, record, member);
        size_t i = 0;
        while (i < count && !text_equal_any_case(layout[i].name, member->key))
            i++;
        if (i == count) {
            setting_report_unknown(findings, &setting, &names);
            continue;
        }
        if (members[i].node)
            setting_report_repeat(findings, &members[i], &setting);
        setting_read(findings, layout[i].type, &setting);
        members[i] = setting;
    }
    return findings_are_valid_since(findings, before);
}

const char *setting_text(const struct setting *setting)
{
    return setting && setting->values.count > 0 ? setting->values.items[0].text : NULL;
}

struct setting *settings_find(const struct settings *settings, const char *name)
{
    FOR_EACH(setting, settings)
        if (text_equal(setting->name, name))
            return setting;
    return NULL;
}

const struct value *values_find(const struct values *values, const char *text)
{
    FOR_EACH(value, values)
        if (text_equal(value->text, text))
            return value;
    return NULL;
}

struct texts values_to_texts(struct arena *arena, const struct values *values)
{
    struct texts texts = {0};
    FOR_EACH(value, values)
        texts_add(arena, &texts, value->text);
    return texts;
}

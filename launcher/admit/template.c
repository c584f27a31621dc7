#include "launcher/admit/template.h"

#include "lib/base/buffer.h"
#include "lib/base/document.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct processor {
    struct arena *arena;
    json_t *values;
    struct weight *spent;
};

/* If the text starts with such a reference to a parameter: its value, and `*rest` follows it. */
static const char *read_reference(const struct processor *processor, const char *text,
                                  const char *opening, const char *closing, const char **rest)
{
    const char *name = text_after(text, opening);
    size_t length = name ? strspn(name, NAME_CHARACTERS) : 0;
    *rest = name ? text_after(name + length, closing) : NULL;
    const json_t *value = *rest ? json_object_getn(processor->values, name, length) : NULL;
    processor->spent->bytes += json_string_length(value);
    return document_is_too_heavy(*processor->spent) ? NULL : json_string_value(value);
}

static const char *fill_text(const struct processor *processor, const char *text)
{
    struct buffer filled = {0};
    if (!text || !strstr(text, "${"))
        return text;
    while (*text) {
        const char *rest = NULL;
        const char *value = read_reference(processor, text, "${", "}", &rest);
        buffer_add(&filled, value ? value : text, value ? strlen(value) : 1);
        text = value && rest ? rest : text + 1;
    }
    return buffer_finish(processor->arena, &filled);
}

/* "${{NAME}}", as a whole value, is read as JSON if it can be. */
static const struct node *fill(const struct processor *processor, const struct node *node)
{
    const char *rest = NULL;
    const char *whole = read_reference(processor, node->text, "${{", "}}", &rest);
    if (whole && text_equal(rest, "")) {
        json_auto_t *parsed = json_loads(whole, JSON_DECODE_ANY, NULL);
        json_auto_t *value = parsed ? json_incref(parsed) : json_string(whole);
        processor->spent->nodes += parsed ? strlen(whole) / 2 : 0;
        return node_from_json(processor->arena, value, node);
    }
    struct node *copy = arena_alloc(processor->arena, sizeof *copy);
    *copy = (struct node){node->kind,
                          node->style,
                          node->source,
                          node->line,
                          fill_text(processor, node->text),
                          .repeats = node->repeats};
    copy->style = copy->text == node->text ? node->style : STYLE_QUOTED;
    FOR_EACH(member, node)
        LIST_APPEND(processor->arena, copy,
                    {fill_text(processor, member->key), member->line,
                     fill(processor, member->value), member->has_plain_key});
    return copy;
}

/* It must do as a name or a host. */
static const char *make_stand_in(struct arena *arena, const char *parameter)
{
    struct texts words = texts_split(arena, text_lower(arena, parameter), "_");
    return texts_join(arena, &words, "-");
}

/* An object keeps its namespace only if a parameter gives that. */
static const struct node *without_namespace(struct arena *arena, const struct node *object)
{
    const struct node *metadata = node_get(object, "metadata");
    const char *namespace = node_text(node_get(metadata, "namespace"));
    if (!namespace || strstr(namespace, "${"))
        return object;
    return node_with(
        arena, object, "metadata",
        node_with(arena, metadata, "namespace", node_from_json(arena, NULL, metadata)));
}

static json_t *read_values(struct arena *arena, const struct node *parameters,
                           const struct texts *given)
{
    json_t *values = json_object();
    for (size_t i = 0; parameters && i < parameters->count; i++) {
        const struct node *parameter = parameters->items[i].value;
        const char *name = node_text(node_get(parameter, "name"));
        const char *value = node_text(node_get(parameter, "value"));
        bool is_required = false;
        FOR_EACH(each, given)
            if (name && text_after(text_after(*each, name), "="))
                value = *each + strlen(name) + 1;
        text_parse_bool(node_text(node_get(parameter, "required")), &is_required);
        if (name && !text_is_set(value) && (is_required || node_get(parameter, "generate")))
            value = make_stand_in(arena, name);
        if (name)
            json_object_set_new(values, name, json_string(value ? value : ""));
    }
    return values;
}

bool template_process(struct arena *arena, const struct node *template, const struct texts *given,
                      struct weight *spent, const struct node **objects, struct error *err)
{
    const struct node *raw = node_get(template, "objects");
    json_auto_t *values = read_values(arena, node_get(template, "parameters"), given);
    struct processor processor = {arena, values, spent};
    if (!node_is(raw, NODE_LIST))
        return error_set(err, "objects is not a list; check its indentation");
    struct node *list = arena_alloc(arena, sizeof *list);
    *list = (struct node){NODE_LIST, .source = raw->source, .line = raw->line};
    FOR_EACH(item, raw)
        LIST_APPEND(
            arena, list,
            {NULL, item->line, .value = fill(&processor, without_namespace(arena, item->value))});
    *objects = list;
    return !document_is_too_heavy(*spent) ||
           error_set(
               err,
               "with its parameters filled in, it is over the limit of 16 MiB or a million values");
}

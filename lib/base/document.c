#include "lib/base/document.h"

#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/lookalike.h"
#include "lib/base/path.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/base/yaml_text.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <yaml.h>

#define STANDARD_TAG "tag:yaml.org,2002:"

enum {
    MAX_LEVELS = 64,
    MAX_NODES = 1000000,
    MAX_TEXT_BYTES = 2 * FILE_MAX_BYTES,
    MAX_TAG_DIRECTIVES = 1000,
};

struct anchor {
    const struct node *node;
    struct weight weight;
    int height;
};

struct reader {
    struct arena *arena;
    const struct document_text *text;
    struct documents *documents;
    struct error *err;
    yaml_parser_t parser;
    yaml_event_t event;
    struct table anchors;
    struct weight weight;
    int deepest;
};

static int file_line(const struct reader *reader, size_t zero_based)
{
    return document_text_line(reader->text, zero_based);
}

static bool refuse(struct reader *reader, int line, const char *reason)
{
    return error_set(reader->err, "%s:%d: %s", reader->text->source->name, line, reason);
}

static bool advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    document_text_explain(&reader->parser, reader->text, reader->err);
    return false;
}

static bool charge(struct reader *reader, struct weight weight, int depth, int line)
{
    reader->weight.nodes += weight.nodes;
    reader->weight.bytes += weight.bytes;
    reader->deepest = MAX(reader->deepest, depth);
    if (depth > MAX_LEVELS)
        return refuse(reader, line, "nested deeper than the limit of 64 levels");
    if (reader->weight.nodes > MAX_NODES)
        return refuse(reader, line, "over the limit of a million values, with aliases expanded");
    if (reader->weight.bytes > MAX_TEXT_BYTES)
        return refuse(reader, line, "over the limit of 16 MiB of text, with aliases expanded");
    return true;
}

static bool is_one_of(const char *text, const char *const *choices)
{
    while (*choices && !text_equal(text, *choices))
        choices++;
    return *choices != NULL;
}

/* As Kubernetes reads it: the bytes become a string, with U+FFFD for each that is not UTF-8. */
static bool read_binary(struct reader *reader, struct node *node)
{
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (!base64_decode(node->text, &bytes))
        return refuse(reader, node->line, "a !!binary value is not base64");
    for (size_t i = 0; i < bytes.length;) {
        uint32_t code = 0;
        size_t length = bytes.data[i] ? text_read_character(bytes.data + i, &code) : 1;
        buffer_add(&text, length > 0 ? bytes.data + i : "\ufffd",
                   length > 0 ? length : strlen("\ufffd"));
        i += MAX(length, 1);
    }
    node->kind = NODE_SCALAR;
    node->style = STYLE_QUOTED;
    node->length = text.length;
    node->text = arena_slice(reader->arena, buffer_text(&text), text.length);
    return charge(reader, (struct weight){.bytes = node->length}, 0, node->line);
}

/* Inside a value it may be meant. Where YAML wants a space, a dash or a quote, it is a slip. */
static void note_lookalike(struct reader *reader, const struct node *node, bool is_key)
{
    if (node->style != STYLE_PLAIN || !node->text)
        return;
    size_t length = strlen(node->text);
    struct lookalike found = lookalike_find(node->text, length);
    if (!found.name)
        return;
    bool is_at_edge =
        found.offset == 0 || (found.is_blank && found.offset + found.length == length);
    if (is_key || is_at_edge || (found.is_blank && strchr(":-,", node->text[found.offset - 1])))
        LIST_APPEND(reader->arena, &reader->documents->lookalikes, {node, found.name});
}

static bool read_scalar(struct reader *reader, struct node *node)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    static const char *const typed_tags[] = {"bool", "int", "float", "null", "merge", NULL};
    /* Ansible on Python 2 wrote master configs with the last two. */
    static const char *const string_tags[] = {"str", "timestamp", "python/unicode", "python/str",
                                              NULL};
    const char *tag = (const char *)reader->event.data.scalar.tag;
    const char *type = text_after(tag, STANDARD_TAG);
    size_t length = reader->event.data.scalar.length;
    yaml_scalar_style_t style = reader->event.data.scalar.style;

    node->text = arena_slice(reader->arena, (const char *)reader->event.data.scalar.value, length);
    if (strlen(node->text) != length)
        return refuse(reader, node->line, "a value holds a NUL character; remove it");
    if (text_equal(type, "binary"))
        return read_binary(reader, node);
    if (is_one_of(type, typed_tags) || (!tag && style == YAML_PLAIN_SCALAR_STYLE))
        node->style = STYLE_PLAIN;
    else if (!tag || text_equal(tag, "!") || is_one_of(type, string_tags))
        node->style = style == YAML_LITERAL_SCALAR_STYLE ? STYLE_LITERAL : STYLE_QUOTED;
    else
        return refuse(reader, node->line, "a value has a custom !tag; write the value itself");
    bool is_null = node->style == STYLE_PLAIN && is_one_of(node->text, nulls);
    node->kind = is_null ? NODE_NULL : NODE_SCALAR;
    return charge(reader, (struct weight){.bytes = length}, 0, node->line);
}

static bool read_value(struct reader *reader, int depth, const struct node **value);

static bool read_list(struct reader *reader, int depth, struct node *list)
{
    list->kind = NODE_LIST;
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        struct member item = {.line = file_line(reader, reader->event.start_mark.line)};
        if (!read_value(reader, depth, &item.value))
            return false;
        note_lookalike(reader, item.value, false);
        LIST_APPEND(reader->arena, list, item);
    }
    return false;
}

/* A mapping under construction, with the position of each key. */
struct builder {
    struct node *mapping;
    struct arena scratch;
    struct table positions;
    struct node merges;  /* the mappings named by "<<", if those are to come last */
    struct table merged; /* otherwise, the keys that they have set */
};

static void builder_clear(struct builder *builder)
{
    arena_clear(&builder->scratch);
}

/* Adds the member and returns NULL, or returns the member that already has its key. */
static struct member *add_if_new(struct reader *reader, struct builder *builder,
                                 struct member member)
{
    size_t *position = table_get(&builder->positions, member.key);
    if (position)
        return &builder->mapping->items[*position];
    position = arena_alloc(&builder->scratch, sizeof *position);
    *position = builder->mapping->count;
    table_put(&builder->scratch, &builder->positions, member.key, position);
    LIST_APPEND(reader->arena, builder->mapping, member);
    return NULL;
}

static bool note_merge(struct reader *reader, struct builder *builder, struct member member)
{
    struct node single = {.items = &member, .count = 1};
    const struct node *sources = node_is(member.value, NODE_LIST) ? member.value : &single;
    FOR_EACH(source, sources) {
        if (!node_is(source->value, NODE_MAPPING))
            return refuse(reader, member.line, "<< takes a mapping, or a list of mappings");
        if (!reader->text->merges_in_order)
            LIST_APPEND(&builder->scratch, &builder->merges, *source);
    }
    /* Within one list, the first counts. */
    for (size_t i = sources->count; reader->text->merges_in_order && i-- > 0;) {
        const struct node *source = sources->items[i].value;
        for (size_t j = 0; source && j < source->count; j++) {
            const struct member *each = &source->items[j];
            struct member *earlier = add_if_new(reader, builder, *each);
            if (earlier)
                *earlier = *each;
            table_put(&builder->scratch, &builder->merged, each->key, builder);
        }
    }
    return true;
}

static bool read_member(struct reader *reader, int depth, struct builder *builder)
{
    const struct node *key = NULL;
    struct member member = {.line = file_line(reader, reader->event.start_mark.line)};
    if (!read_value(reader, depth, &key))
        return false;
    if (!key->text)
        return refuse(reader, member.line,
                      "a key must be a plain name; is this a {{ template }} that was not filled?");
    member.key = key->text;
    member.has_plain_key = key->style == STYLE_PLAIN && *key->text;
    if (!advance(reader) || !read_value(reader, depth, &member.value))
        return false;
    note_lookalike(reader, key, true);
    note_lookalike(reader, member.value, false);
    if (key->style == STYLE_PLAIN && text_equal(key->text, "<<"))
        return note_merge(reader, builder, member);

    struct member *earlier = add_if_new(reader, builder, member);
    if (earlier && table_get(&builder->merged, member.key)) {
        *earlier = member;
    } else if (earlier) {
        struct repeat *repeat = arena_alloc(reader->arena, sizeof *repeat);
        *repeat = (struct repeat){*earlier, member, builder->mapping->repeats};
        builder->mapping->repeats = repeat;
        *earlier = member;
        LIST_APPEND(reader->arena, &reader->documents->repeats, repeat);
    }
    return true;
}

static bool read_mapping(struct reader *reader, int depth, struct node *mapping)
{
    CLEANUP(builder_clear) struct builder builder = {.mapping = mapping};
    mapping->kind = NODE_MAPPING;
    for (;;) {
        if (!advance(reader))
            return false;
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            break;
        if (!read_member(reader, depth, &builder))
            return false;
    }
    /* Merged keys come last, because the mapping's own keys win wherever "<<" stands. */
    FOR_EACH(merge, &builder.merges)
        FOR_EACH(member, merge->value)
            add_if_new(reader, &builder, *member);
    return true;
}

static bool read_alias(struct reader *reader, int depth, const struct node **value)
{
    int line = file_line(reader, reader->event.start_mark.line);
    const struct anchor *anchor =
        table_get(&reader->anchors, (const char *)reader->event.data.alias.anchor);
    if (!anchor)
        return refuse(reader, line,
                      "this alias has no finished &anchor above it; quote text that starts with *");
    *value = anchor->node;
    return charge(reader, anchor->weight, depth + anchor->height, line);
}

static const char *anchor_name(const struct reader *reader)
{
    const yaml_event_t *event = &reader->event;
    const yaml_char_t *name = event->data.scalar.anchor;
    if (event->type == YAML_SEQUENCE_START_EVENT)
        name = event->data.sequence_start.anchor;
    else if (event->type == YAML_MAPPING_START_EVENT)
        name = event->data.mapping_start.anchor;
    return name ? arena_copy(reader->arena, (const char *)name) : NULL;
}

static bool read_content(struct reader *reader, int depth, struct node *node)
{
    bool is_scalar = reader->event.type == YAML_SCALAR_EVENT;
    if (!charge(reader, (struct weight){.nodes = 1}, depth + !is_scalar, node->line))
        return false;
    if (is_scalar)
        return read_scalar(reader, node);
    if (reader->event.type == YAML_SEQUENCE_START_EVENT)
        return read_list(reader, depth + 1, node);
    return read_mapping(reader, depth + 1, node);
}

/* Reads the value that starts at the current event, inside `depth` lists and mappings. */
static bool read_value(struct reader *reader, int depth, const struct node **value)
{
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth, value);

    const char *name = anchor_name(reader);
    struct weight before = reader->weight;
    int deepest_outside = reader->deepest;
    reader->deepest = depth;
    struct node *node = arena_alloc(reader->arena, sizeof *node);
    node->source = reader->text->source;
    node->line = file_line(reader, reader->event.start_mark.line);
    if (!read_content(reader, depth, node))
        return false;
    if (name) {
        struct anchor *anchor = arena_alloc(reader->arena, sizeof *anchor);
        anchor->node = node;
        anchor->weight.nodes = reader->weight.nodes - before.nodes;
        anchor->weight.bytes = reader->weight.bytes - before.bytes;
        anchor->height = reader->deepest - depth;
        table_put(reader->arena, &reader->anchors, name, anchor);
    }
    reader->deepest = MAX(reader->deepest, deepest_outside);
    *value = node;
    return true;
}

static bool read_stream(struct reader *reader)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const struct node *root = NULL;
        if (!advance(reader) || !read_value(reader, 0, &root))
            return false;
        if (root->kind != NODE_NULL)
            LIST_APPEND(reader->arena, &reader->documents->roots, root);
    }
    return false;
}

bool document_parse(struct arena *arena, const struct document_text *text,
                    struct documents *documents, struct error *err)
{
    AUTO_BUFFER struct buffer input = {0};
    if (yaml_text_count_tag_directives(text->bytes, text->length) > MAX_TAG_DIRECTIVES)
        return error_set(err, "%s: over the limit of 1,000 %%TAG lines; remove them",
                         text->source->name);
    yaml_text_adapt(text->bytes, text->length, &input);
    struct document_text adjusted = *text;
    adjusted.bytes = buffer_text(&input);
    adjusted.length = input.length;

    struct documents found = {0};
    struct reader reader = {.arena = arena, .text = &adjusted, .documents = &found, .err = err};
    if (text->spent)
        reader.weight = *text->spent;
    memory_check(yaml_parser_initialize(&reader.parser) ? &reader : NULL);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)adjusted.bytes,
                                 adjusted.length);
    bool parsed = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    if (text->spent)
        *text->spent = reader.weight;
    if (parsed)
        *documents = found;
    return parsed;
}

bool document_is_too_heavy(struct weight weight)
{
    return weight.nodes > MAX_NODES || weight.bytes > MAX_TEXT_BYTES;
}

/* `text` has the settings, and gets the rest. */
static bool read_file(struct arena *arena, const char *path, struct document_text text,
                      struct documents *documents, struct error *err)
{
    AUTO_BUFFER struct buffer content = {0};
    bool is_input = text_equal(path, "-");
    struct source *source = arena_alloc(arena, sizeof *source);
    source->name = is_input ? "standard input" : arena_copy(arena, path);
    if (is_input ? !file_read_from(STDIN_FILENO, source->name, &content, err)
                 : !file_read(path, &content, err))
        return false;
    /* A pipe, such as the shell's <(...), has no folder of its own. */
    bool has_folder = !is_input && file_is_regular(path) && !text_equal(path, "/dev/stdin");
    source->folder =
        has_folder ? path_folder(arena, path_absolute(arena, path)) : path_absolute(arena, ".");
    text.source = source;
    text.bytes = buffer_text(&content);
    text.length = content.length;
    return document_parse(arena, &text, documents, err);
}

bool document_read(struct arena *arena, const char *path, struct documents *documents,
                   struct error *err)
{
    return document_read_within(arena, path, NULL, documents, err);
}

bool document_read_within(struct arena *arena, const char *path, struct weight *spent,
                          struct documents *documents, struct error *err)
{
    return read_file(arena, path, (struct document_text){.spent = spent}, documents, err);
}

bool document_read_manifests(struct arena *arena, const char *path, struct weight *spent,
                             struct documents *documents, struct error *err)
{
    struct document_text text = {.spent = spent, .merges_in_order = true};
    return read_file(arena, path, text, documents, err);
}

bool document_single(const struct documents *documents, const struct node **root, struct error *err)
{
    if (documents->roots.count > 1) {
        const struct node *second = documents->roots.items[1];
        return error_set(err, "%s:%d: a second document starts here; keep one in each file",
                         second->source->name, second->line);
    }
    *root = documents->roots.count > 0 ? documents->roots.items[0] : NULL;
    return true;
}

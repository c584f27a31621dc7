#include "launcher/get/render.h"

#include "lib/base/buffer.h"
#include "lib/base/columns.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <string.h>

/* A new array of a page's objects, whether it is a list or a single one. */
static json_t *objects_of(json_t *page)
{
    bool is_list = !json_at(page, "metadata.name");
    json_t *items = json_at(page, "items");
    if (is_list)
        return json_is_array(items) ? json_incref(items) : json_array();
    return json_pack("[O]", page);
}

/* A new reference. An aggregated server may not make tables. */
static json_t *as_table(json_t *page)
{
    if (text_equal(json_text_at(page, "kind"), "Table"))
        return json_incref(page);
    json_auto_t *objects = objects_of(page);
    json_t *rows = json_array();
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(objects, index, object)
        json_array_append_new(
            rows, json_pack("{s:[O?, O?], s:O}", "cells", json_at(object, "metadata.name"),
                            json_at(object, "metadata.creationTimestamp"), "object", object));
    return json_pack("{s:[{s:s}, {s:s}], s:o}", "columnDefinitions", "name", "Name", "name",
                     "Created At", "rows", rows);
}

static const char *change_case(struct arena *arena, const char *text, int (*change)(int))
{
    char *copy = arena_copy(arena, text);
    for (char *c = copy; *c; c++)
        *c = (char)change((unsigned char)*c);
    return copy;
}

/* A table's own columns, by key; NULL for one that is not shown. A key is the header, after a count
 * that tells apart those of the same name. */
static struct texts keys_of(struct arena *arena, const json_t *table, bool is_wide)
{
    struct texts keys = {0};
    json_auto_t *seen = json_object();
    size_t index = 0;
    json_t *column = NULL;
    json_array_foreach(json_at(table, "columnDefinitions"), index, column) {
        const char *header = change_case(arena, json_text_at(column, "name"), toupper);
        json_int_t repeats = json_integer_value(json_object_get(seen, header));
        bool is_shown = is_wide || json_integer_value(json_at(column, "priority")) == 0;
        json_object_set_new(seen, header, json_integer(repeats + 1));
        texts_add(arena, &keys,
                  is_shown ? arena_format(arena, "%d %s", (int)repeats, header) : NULL);
    }
    return keys;
}

static size_t position_of(const struct texts *keys, const char *key)
{
    size_t position = 0;
    while (position < keys->count && !text_equal(keys->items[position], key))
        position++;
    return position;
}

static void insert(struct arena *arena, struct texts *keys, size_t position, const char *key)
{
    texts_add(arena, keys, key);
    memmove(&keys->items[position + 1], &keys->items[position],
            (keys->count - 1 - position) * sizeof key);
    keys->items[position] = key;
}

/* A column that only some servers send goes after the one that it follows there. */
static void join_keys(struct arena *arena, struct texts *all, const struct texts *keys)
{
    size_t next = 0;
    FOR_EACH(key, keys) {
        if (*key && !texts_has(all, *key))
            insert(arena, all, next, *key);
        if (*key)
            next = position_of(all, *key) + 1;
    }
}

/* As kubectl prints it: nothing for null, and only the first line. */
static const char *format_cell(struct arena *arena, const json_t *cell)
{
    if (!cell || json_is_null(cell))
        return "";
    if (!json_is_string(cell))
        return arena_take(arena,
                          json_dumps(cell, JSON_COMPACT | JSON_ENCODE_ANY | json_precision(cell)));
    const char *text = json_string_value(cell);
    size_t length = strcspn(text, "\f\n\r");
    return arena_format(arena, "%.*s%s", (int)length, text,
                        length < json_string_length(cell) ? "..." : "");
}

struct part {
    const char *cluster;
    json_t *rows;
    struct texts keys;
};

#define CLUSTER_KEY "- CLUSTER"
#define NAMESPACE_KEY "- NAMESPACE"

static void add_rows(struct columns *table, const struct texts *all, const struct part *part)
{
    const char **cells = arena_alloc(table->arena, all->count * sizeof *cells);
    size_t index = 0;
    json_t *row = NULL;
    json_array_foreach(part->rows, index, row) {
        AUTO_ARENA struct arena scratch = {0};
        for (size_t i = 0; i < all->count; i++) {
            size_t own = position_of(&part->keys, all->items[i]);
            if (text_equal(all->items[i], CLUSTER_KEY))
                cells[i] = part->cluster;
            else if (text_equal(all->items[i], NAMESPACE_KEY))
                cells[i] = json_text_at(row, "object.metadata.namespace");
            else
                cells[i] = own < part->keys.count
                               ? format_cell(&scratch, json_array_get(json_at(row, "cells"), own))
                               : "<unknown>";
        }
        columns_add(table, cells);
    }
}

const char *render_table(struct arena *arena, const struct sources *sources,
                         struct table_style style)
{
    json_auto_t *tables = json_array();
    struct {
        struct part *items;
        size_t count;
    } parts = {0};
    struct texts all = {0};
    bool has_namespaces = false;
    FOR_EACH(source, sources) {
        struct texts keys = {0};
        size_t index = 0;
        json_t *page = NULL;
        json_array_foreach((*source)->pages, index, page) {
            json_t *table = as_table(page);
            json_array_append_new(tables, table);
            keys = keys.count > 0 ? keys : keys_of(arena, table, style.is_wide);
            if (json_array_size(json_at(table, "rows")) == 0)
                continue;
            LIST_APPEND(arena, &parts, {(*source)->name, json_at(table, "rows"), keys});
            join_keys(arena, &all, &keys);
            has_namespaces = has_namespaces || (*source)->resource->is_namespaced;
        }
    }
    insert(arena, &all, texts_has(&all, "0 NAME") ? position_of(&all, "0 NAME") + 1 : 0,
           CLUSTER_KEY);
    if (style.has_namespace && has_namespaces)
        insert(arena, &all, 0, NAMESPACE_KEY);

    struct columns table = {.arena = arena, .width = all.count, .aligns_all = true};
    struct texts headers = {0};
    FOR_EACH(key, &all)
        texts_add(arena, &headers, strchr(*key, ' ') + 1);
    if (style.has_header && parts.count > 0)
        columns_add(&table, headers.items);
    FOR_EACH(part, &parts)
        add_rows(&table, &all, part);
    return columns_format(&table);
}

/* Calls `visit` with each object, in order. */
static void walk(const struct sources *sources,
                 void (*visit)(const struct get_source *source, json_t *object, void *context),
                 void *context)
{
    FOR_EACH(source, sources) {
        size_t index = 0;
        json_t *page = NULL;
        json_array_foreach((*source)->pages, index, page) {
            json_auto_t *objects = objects_of(page);
            for (size_t i = 0; i < json_array_size(objects); i++)
                visit(*source, json_array_get(objects, i), context);
        }
    }
}

static void add_name(const struct get_source *source, json_t *object, void *table)
{
    AUTO_ARENA struct arena arena = {0};
    const struct resource *resource = source->resource;
    const char *name = arena_format(
        &arena, "%s%s%s/%s", change_case(&arena, resource->kind, tolower),
        *resource->group ? "." : "", resource->group, json_text_at(object, "metadata.name"));
    columns_add(table, &name);
}

const char *render_names(struct arena *arena, const struct sources *sources)
{
    struct columns table = {.arena = arena, .width = 1};
    walk(sources, add_name, &table);
    return columns_format(&table);
}

/* The items of a list come without their type. */
static void add_item(const struct get_source *source, json_t *object, void *items)
{
    json_t *item = json_pack("{s:s, s:s}", "apiVersion", source->resource->api_version, "kind",
                             source->resource->kind);
    json_auto_t *mark =
        json_pack("{s:{s:o}}", "annotations", CLUSTER_ANNOTATION, json_printable(source->name));
    json_object_update(item, object);
    json_object_del(json_at(item, "metadata"), "managedFields");
    json_overlay_member(json_at(item, "metadata"), mark, "annotations");
    json_array_append_new(items, item);
}

json_t *render_list(const struct sources *sources)
{
    json_t *items = json_array();
    walk(sources, add_item, items);
    return json_pack("{s:s, s:s, s:o}", "apiVersion", "v1", "kind", "List", "items", items);
}

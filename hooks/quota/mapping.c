#include "hooks/quota/mapping.h"

#include "admission/quota/spec.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* A namespace is indexed under every term that is true of it. A quota is indexed under the terms of
 * just one of its requirements, since a namespace that it selects must have one of those. */

enum term_kind {
    TERM_ANY = '*', /* every namespace has it, for a selector that only excludes */
    TERM_LABEL = 'l',
    TERM_ANNOTATION = 'a',
};

/* A key with its value, or a key alone. It only nominates candidates, so a long one may be cut. */
struct term {
    char text[128];
};

struct terms {
    struct term *items;
    size_t count;
};

/* A namespace or a quota. */
struct entry {
    json_t *facts;            /* a namespace's metadata, or a quota's selector */
    struct index_link *links; /* one for each term under which it is in the index */
    size_t link_count;
    struct map matches; /* the names of those of the other side that it is mapped to */
    char name[];
};

struct mapping_side {
    struct map entries;
    struct map index; /* from a term to its bucket */
};

struct mapping {
    struct mapping_side namespaces;
    struct mapping_side quotas;
    size_t pair_count;
    bool is_indexed; /* from the first quota on; most clusters have none, and the index is large */
    void (*on_pair_changed)(const char *quota, const char *namespace, void *context);
    void *context;
};

struct bucket {
    struct index_link *links;
    size_t count;
    char term[];
};

struct index_link {
    struct entry *entry;
    struct bucket *bucket;
    struct index_link *prev;
    struct index_link *next;
};

static struct terms make_terms(struct arena *arena, size_t room)
{
    return (struct terms){arena_alloc(arena, room * sizeof(struct term)), 0};
}

static void add_term(struct terms *terms, enum term_kind kind, const char *key, const char *value)
{
    char *text = terms->items[terms->count++].text;
    text[0] = (char)kind;
    char *end = mempcpy(text + 1, key, strnlen(key, 60));
    if (value) {
        *end++ = '=';
        mempcpy(end, value, strnlen(value, 64));
    }
}

static struct terms namespace_terms(struct arena *arena, const json_t *metadata)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_t *labels = json_object_get(metadata, "labels");
    json_t *annotations = json_object_get(metadata, "annotations");
    struct terms terms =
        make_terms(arena, 1 + 2 * json_object_size(labels) + json_object_size(annotations));
    add_term(&terms, TERM_ANY, "", NULL);
    json_object_foreach(labels, key, value) {
        add_term(&terms, TERM_LABEL, key, NULL);
        add_term(&terms, TERM_LABEL, key, json_string_value(value));
    }
    json_object_foreach(annotations, key, value)
        add_term(&terms, TERM_ANNOTATION, key, json_string_value(value));
    return terms;
}

static size_t count_under(const struct mapping *mapping, const struct terms *terms)
{
    size_t count = 0;
    FOR_EACH(term, terms) {
        const struct bucket *namespaces = map_get(&mapping->namespaces.index, term->text);
        const struct bucket *quotas = map_get(&mapping->quotas.index, term->text);
        count += (namespaces ? namespaces->count : 0) + (quotas ? quotas->count : 0);
    }
    return count;
}

static void prefer_rarer(const struct mapping *mapping, struct terms *best, struct terms other)
{
    if (other.count > 0 &&
        (best->count == 0 || count_under(mapping, &other) < count_under(mapping, best)))
        *best = other;
}

static void consider_pairs(struct arena *arena, const struct mapping *mapping, struct terms *best,
                           enum term_kind kind, json_t *pairs)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(pairs, key, value) {
        struct terms terms = make_terms(arena, 1);
        add_term(&terms, kind, key, json_string_value(value));
        prefer_rarer(mapping, best, terms);
    }
}

/* The terms of the requirement that the fewest others share. */
static struct terms quota_terms(struct arena *arena, const struct mapping *mapping,
                                const json_t *selector)
{
    struct terms best = make_terms(arena, 1);
    consider_pairs(arena, mapping, &best, TERM_LABEL, json_at(selector, "labels.matchLabels"));
    consider_pairs(arena, mapping, &best, TERM_ANNOTATION, json_at(selector, "annotations"));
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(json_at(selector, "labels.matchExpressions"), index, item) {
        const char *relation = json_text_at(item, "operator");
        const char *key = json_text_at(item, "key");
        const json_t *values = json_at(item, "values");
        struct terms terms = make_terms(arena, 1 + json_array_size(values));
        if (text_equal(relation, "Exists"))
            add_term(&terms, TERM_LABEL, key, NULL);
        for (size_t i = 0; text_equal(relation, "In") && i < json_array_size(values); i++)
            add_term(&terms, TERM_LABEL, key, json_string_value(json_array_get(values, i)));
        prefer_rarer(mapping, &best, terms);
    }
    if (best.count == 0)
        add_term(&best, TERM_ANY, "", NULL);
    return best;
}

static void leave_index(struct mapping_side *side, struct entry *entry)
{
    for (size_t i = 0; i < entry->link_count; i++) {
        struct bucket *bucket = entry->links[i].bucket;
        DL_DELETE(bucket->links, &entry->links[i]);
        if (--bucket->count == 0)
            free(map_remove(&side->index, bucket->term));
    }
    free(STEAL(entry->links));
    entry->link_count = 0;
}

static void enter_index(struct mapping_side *side, struct entry *entry, const struct terms *terms)
{
    entry->links = memory_alloc(terms->count * sizeof *entry->links);
    FOR_EACH(term, terms) {
        struct bucket *bucket = map_get(&side->index, term->text);
        if (!bucket) {
            bucket = memory_alloc(sizeof *bucket + strlen(term->text) + 1);
            memcpy(bucket->term, term->text, strlen(term->text) + 1);
            map_add(&side->index, term->text, bucket);
        }
        struct index_link *link = &entry->links[entry->link_count++];
        *link = (struct index_link){.entry = entry, .bucket = bucket};
        DL_APPEND(bucket->links, link);
        bucket->count++;
    }
}

static void reconsider(struct mapping *mapping, struct entry *quota, struct entry *namespace)
{
    bool is_match =
        quota->facts && namespace->facts && quota_selects(quota->facts, namespace->facts);
    if (is_match == (map_get(&quota->matches, namespace->name) != NULL))
        return;
    if (is_match) {
        map_add(&quota->matches, namespace->name, namespace->name);
        map_add(&namespace->matches, quota->name, quota->name);
        mapping->pair_count++;
    } else {
        map_remove(&quota->matches, namespace->name);
        map_remove(&namespace->matches, quota->name);
        mapping->pair_count--;
    }
    if (mapping->on_pair_changed)
        mapping->on_pair_changed(quota->name, namespace->name, mapping->context);
}

static void free_entry(void *value)
{
    struct entry *entry = value;
    json_decref(entry->facts);
    free(entry->links);
    map_clear(&entry->matches, NULL);
    free(entry);
}

static void set_entry(struct mapping *mapping, bool is_quota, const char *name, json_t *facts)
{
    struct mapping_side *own = is_quota ? &mapping->quotas : &mapping->namespaces;
    const struct mapping_side *other = is_quota ? &mapping->namespaces : &mapping->quotas;
    struct entry *entry = map_get(&own->entries, name);
    if (entry ? json_equal(entry->facts, facts) : !facts)
        return;
    if (!entry) {
        entry = memory_alloc(sizeof *entry + strlen(name) + 1);
        memcpy(entry->name, name, strlen(name) + 1);
        map_add(&own->entries, name, entry);
    }
    json_decref(entry->facts);
    entry->facts = json_incref(facts);
    const char *matched = NULL;
    MAP_EACH(matched, &entry->matches) {
        struct entry *match = map_get(&other->entries, matched);
        reconsider(mapping, is_quota ? entry : match, is_quota ? match : entry);
    }
    leave_index(own, entry);
    if (!facts) {
        free_entry(map_remove(&own->entries, name));
        return;
    }
    if (!mapping->is_indexed)
        return;
    AUTO_ARENA struct arena arena = {0};
    struct terms terms =
        is_quota ? quota_terms(&arena, mapping, facts) : namespace_terms(&arena, facts);
    enter_index(own, entry, &terms);
    FOR_EACH(term, &terms) {
        const struct bucket *candidates = map_get(&other->index, term->text);
        for (struct index_link *link = candidates ? candidates->links : NULL; link;
             link = link->next)
            reconsider(mapping, is_quota ? entry : link->entry, is_quota ? link->entry : entry);
    }
}

void mapping_set_namespace(struct mapping *mapping, const char *name, json_t *metadata)
{
    set_entry(mapping, false, name, metadata);
}

void mapping_set_quota(struct mapping *mapping, const char *name, json_t *selector)
{
    struct entry *namespace = NULL;
    if (!mapping->is_indexed) {
        MAP_EACH(namespace, &mapping->namespaces.entries) {
            AUTO_ARENA struct arena arena = {0};
            struct terms terms = namespace_terms(&arena, namespace->facts);
            enter_index(&mapping->namespaces, namespace, &terms);
        }
    }
    mapping->is_indexed = true;
    set_entry(mapping, true, name, selector);
}

bool mapping_has_namespace(const struct mapping *mapping, const char *name)
{
    return map_get(&mapping->namespaces.entries, name) != NULL;
}

struct texts mapping_list_namespaces(struct arena *arena, const struct mapping *mapping)
{
    struct texts names = {0};
    const struct entry *entry = NULL;
    MAP_EACH(entry, &mapping->namespaces.entries)
        texts_add(arena, &names, entry->name);
    return names;
}

static const struct map *matches_of(const struct mapping_side *side, const char *name)
{
    static const struct map none;
    const struct entry *entry = map_get(&side->entries, name);
    return entry ? &entry->matches : &none;
}

const struct map *mapping_quotas_of(const struct mapping *mapping, const char *namespace)
{
    return matches_of(&mapping->namespaces, namespace);
}

const struct map *mapping_namespaces_of(const struct mapping *mapping, const char *quota)
{
    return matches_of(&mapping->quotas, quota);
}

struct mapping_size mapping_size(const struct mapping *mapping)
{
    return (struct mapping_size){map_count(&mapping->namespaces.entries),
                                 map_count(&mapping->quotas.entries), mapping->pair_count};
}

struct mapping *mapping_new(void (*on_pair_changed)(const char *quota, const char *namespace,
                                                    void *context),
                            void *context)
{
    struct mapping *mapping = memory_alloc(sizeof *mapping);
    mapping->on_pair_changed = on_pair_changed;
    mapping->context = context;
    return mapping;
}

void mapping_free(struct mapping *mapping)
{
    map_clear(&mapping->namespaces.index, free);
    map_clear(&mapping->quotas.index, free);
    map_clear(&mapping->namespaces.entries, free_entry);
    map_clear(&mapping->quotas.entries, free_entry);
    free(mapping);
}

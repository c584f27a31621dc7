/* A YAML or JSON value that remembers where it was written, and how. Nodes never change once
 * made, and live in an arena. Every function here takes NULL for a value that is absent. */
#pragma once

#include "lib/base/arena.h"

#include <jansson.h>
#include <stdbool.h>

struct source {
    const char *name;   /* as messages show it */
    const char *folder; /* what its relative paths are relative to */
};

enum node_kind {
    NODE_NULL,
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAPPING,
};

enum node_style {
    STYLE_PLAIN,   /* its type is up to YAML's rules */
    STYLE_QUOTED,  /* a string, whatever it looks like */
    STYLE_LITERAL, /* a string whose lines are the file's own */
};

struct member {
    const char *key; /* NULL in a list */
    int line;
    const struct node *value;
    bool has_plain_key; /* unquoted, so that YAML may take it for a number or the like */
};

/* A key that took the place of an equal one in its mapping. */
struct repeat {
    struct member earlier;
    struct member later;
    const struct repeat *next; /* in the same mapping */
};

struct node {
    enum node_kind kind;
    enum node_style style;
    const struct source *source;
    int line;
    const char *text;     /* a scalar as typed */
    size_t length;        /* of a !!binary one, which may hold NULs; else 0 */
    struct member *items; /* of a list or mapping, so that FOR_EACH takes a node */
    size_t count;
    const struct repeat *repeats; /* of a mapping, the last first */
};

/* The value of a mapping's last key that equals `key` in any letter case. */
const struct node *node_get(const struct node *mapping, const char *key);

/* A scalar's text, else NULL. */
const char *node_text(const struct node *node);

bool node_is(const struct node *node, enum node_kind kind);

/* Absent, null, "", [] or {}. */
bool node_is_empty(const struct node *node);

/* Whether `earlier` says anything that `later`, in its place, does not. */
bool node_is_lost(const struct node *earlier, const struct node *later);

/* "a list", "a mapping", and so on, for messages. */
const char *node_describe(const struct node *node);

/* `over` laid on `base`: mappings merge, anything else replaces. */
const struct node *node_merge(struct arena *arena, const struct node *base,
                              const struct node *over);

/* A copy of the mapping in which `key` has this value. */
const struct node *node_with(struct arena *arena, const struct node *mapping, const char *key,
                             const struct node *value);

/* The value as if it stood in the file and on the line of `place`. */
const struct node *node_from_json(struct arena *arena, json_t *value, const struct node *place);

/* A new reference, with plain scalars typed as Kubernetes types them (YAML 1.1). */
json_t *node_to_json(const struct node *node);

/* The same, with plain keys typed too, as kubectl does: `on` is "true", and 0x10 is "16". */
json_t *node_to_kubectl_json(const struct node *node);

/* Reads YAML or JSON text into nodes, within fixed limits. An error starts with "file:line: " and
 * never quotes the text, which may hold secrets. */
#pragma once

#include "lib/base/document_text.h"
#include "lib/base/error.h"

/* An unquoted key or value with a character that only looks like one of YAML's own. */
struct stray_character {
    const struct node *node;
    const char *name;
};

#define STRAY_CHARACTER_FORMAT "this line has %s, which YAML takes as part of the text; retype it"

struct documents {
    struct {
        const struct node **items;
        size_t count;
    } roots; /* one for each document that has content */
    struct {
        const struct repeat **items;
        size_t count;
    } repeats;
    struct {
        struct stray_character *items;
        size_t count;
    } lookalikes;
};

bool document_parse(struct arena *arena, const struct document_text *text,
                    struct documents *documents, struct error *err);

/* Parses a file; "-" is standard input. */
bool document_read(struct arena *arena, const char *path, struct documents *documents,
                   struct error *err);

/* The same, for a file that shares the limits with others. */
bool document_read_within(struct arena *arena, const char *path, struct weight *spent,
                          struct documents *documents, struct error *err);

/* The same, with "<<" as kubectl reads it. */
bool document_read_manifests(struct arena *arena, const char *path, struct weight *spent,
                             struct documents *documents, struct error *err);

bool document_is_too_heavy(struct weight weight);

/* The only document, or NULL for none. A second one is an error. */
bool document_single(const struct documents *documents, const struct node **root,
                     struct error *err);

/* One setting: a node, read as its type into values that each know their line. A node of the wrong
 * shape becomes an `invalid` finding, which never quotes it. */
#pragma once

#include "flags/field.h"
#include "flags/finding.h"
#include "lib/base/node.h"
#include "lib/base/texts.h"

enum {
    SETTING_MAX_ITEMS = 4096 /* in any one list or mapping that davit looks into */
};

struct value {
    const char *text;
    struct origin origin;
    bool generated; /* davit wrote it, so a runtime placeholder in it is one */
};

struct values {
    struct value *items;
    size_t count;
};

struct setting {
    const char *name; /* of an argument or a plugin */
    struct origin origin;
    const struct node *node; /* NULL when unset */
    struct values values;    /* of a scalar or a list of them; paths are absolute */
};

struct settings {
    struct setting *items;
    size_t count;
};

/* One member of a small mapping that the field table does not describe. */
struct record_field {
    const char *name;
    enum field_type type;
};

/* Fills `values` from `node`, or clears `node` if it is unset or wrong. */
void setting_read(struct findings *findings, enum field_type type, struct setting *setting);

bool setting_check_count(struct findings *findings, struct origin origin, size_t count);

/* Checks that the node is a list or a mapping, as `kind` says, and within the limit. */
bool setting_expect(struct findings *findings, const struct setting *setting, enum node_kind kind);

/* The unread setting for one member of a list or mapping. */
struct setting setting_member(struct arena *arena, const struct setting *parent,
                              const struct member *member);

/* Reads a mapping into one setting for each of `count` fields. False if anything in it is invalid,
 * as another key is. */
bool setting_read_record(struct findings *findings, const struct setting *record,
                         const struct record_field *layout, size_t count, struct setting *members);

/* Reports a key that is none of `known`. It is invalid, unless its path is waived. */
void setting_report_unknown(struct findings *findings, const struct setting *setting,
                            const struct texts *known);

/* The same, with `hint` in the place of a guess at its spelling. */
void setting_report_misplaced(struct findings *findings, const struct setting *setting,
                              const char *hint);

/* Reports a setting that one file gives twice. It is invalid if the first says anything more. */
void setting_report_repeat(struct findings *findings, const struct setting *earlier,
                           const struct setting *later);

/* Reports a setting that another takes the place of. It is invalid if it says anything more. */
void setting_report_outranked(struct findings *findings, const struct setting *loser,
                              const struct setting *winner);

/* The first value, or NULL. */
const char *setting_text(const struct setting *setting);

struct setting *settings_find(const struct settings *settings, const char *name);
const struct value *values_find(const struct values *values, const char *text);
struct texts values_to_texts(struct arena *arena, const struct values *values);

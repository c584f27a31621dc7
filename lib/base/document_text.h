/* YAML or JSON text that is to be parsed, and where it stands in its file. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/node.h"

struct yaml_parser_s;

/* How much a value holds once its aliases are expanded. */
struct weight {
    size_t nodes;
    size_t bytes;
};

struct document_text {
    const struct source *source;
    const char *bytes; /* UTF-8, or UTF-16 with a byte-order mark */
    size_t length;
    const struct node *container; /* the scalar that holds this text, if any, for line numbers */
    struct weight *spent;         /* by the texts that share the limits with this one, if any do */
    bool merges_in_order; /* as for kubectl: "<<" overrides the keys and the merges before it */
};

/* The file's line, from 1, for a line of the text, from 0. */
int document_text_line(const struct document_text *text, size_t zero_based);

/* Turns libyaml's complaint about the text into one that starts with "file:line: " and says what to
 * do. It never quotes the text. */
void document_text_explain(const struct yaml_parser_s *parser, const struct document_text *text,
                           struct error *err);

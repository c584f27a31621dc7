/* Turns libyaml's complaint into one that says where the mistake is, and what to do. */
#pragma once

#include "lib/base/document_text.h"
#include "lib/base/error.h"

#include <yaml.h>

/* `parser` has failed on `text`. The error starts with "file:line: ", and never quotes the text. */
void yaml_problem_explain(const yaml_parser_t *parser, const struct document_text *text,
                          struct error *err);

/* Deals with the text that libyaml would get wrong, or take too long over. */
#pragma once

#include "lib/base/buffer.h"

/* Appends JSON, with escapes for the characters that a terminal may obey, and that a reader of YAML
 * refuses or takes for line breaks. */
void yaml_text_escape(const char *json, struct buffer *result);

/* Copies the text. As far as it is JSON, its strings are spelt so that libyaml reads them as JSON
 * means them, and each object of a stream is a document. */
void yaml_text_adapt(const char *bytes, size_t size, struct buffer *result);

/* No fewer than it has, in UTF-8 or UTF-16. libyaml compares each with all those before it. */
size_t yaml_text_count_tag_directives(const char *bytes, size_t size);

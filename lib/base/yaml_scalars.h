/* Finds the values in a YAML or JSON text, and replaces some of them, leaving all else as it is. */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>

/* `key` is the last one before the value. It returns the text to put in the value's place, or
 * NULL to leave it. */
typedef const char *yaml_scalar_visitor(const char *key, const char *value, void *context);

/* False if the text is not YAML, or has no mapping in it. `result`, which may be NULL, gets the
 * changed text, in UTF-8. */
bool yaml_scalars_visit(const char *bytes, size_t length, yaml_scalar_visitor *visit, void *context,
                        struct buffer *result);

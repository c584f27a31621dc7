/* Errors about one field, in the words of Kubernetes. */
#pragma once

#include "lib/base/texts.h"

#include <jansson.h>

/* "Invalid value: VALUE: DETAIL". A NULL value reads as null. */
const char *field_invalid(struct arena *arena, const json_t *value, const char *detail);

/* The only one, or else "[FIRST, SECOND]". */
const char *field_errors_join(struct arena *arena, const struct texts *errors);

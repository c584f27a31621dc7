/* The service CA's annotations, each of which has a beta and an alpha name. These functions take
 * the part after the slash. */
#pragma once

#include <jansson.h>

/* Bits. */
enum annotation_level {
    ANNOTATION_BETA = 1,
    ANNOTATION_ALPHA = 2,
    ANNOTATION_BOTH = ANNOTATION_BETA | ANNOTATION_ALPHA,
};

/* The first that is not empty, beta before alpha, or else NULL. */
const char *annotation_get(const json_t *object, enum annotation_level levels, const char *name);

/* A NULL value removes it. */
void annotation_set(json_t *object, enum annotation_level levels, const char *name,
                    const char *value);

/* Tells what davit has made from what users have, so that a newer davit can update its own objects.
 * Two annotations say which davit wrote an object last, and which generation that gave it. An
 * object without them is from a release before 0.3.0 if it is davit's at all. */
#pragma once

#include <jansson.h>

#define VERSION_ANNOTATION "davit-version"
#define GENERATION_ANNOTATION "davit-generation"

/* Marks an object that is about to be written, if it is new or takes a marked one's place. */
void ownership_mark(json_t *object, const json_t *stored);

/* A `want` for an object whose content is built into davit, which `fixed` must have as the server
 * would return it. It replaces the stored content only if davit made the object, nobody has changed
 * it since, and no newer davit wrote it. */
json_t *ownership_update(const json_t *stored, void *fixed);

/* A `want` that only creates. */
json_t *ownership_create(const json_t *stored, void *fixed);

/* JSON patches (RFC 6902). */
#pragma once

#include <jansson.h>

/* A new array of the operations that turn one value into the other. They touch only what differs,
 * though an array whose length has changed is replaced whole. */
json_t *json_patch_make(json_t *before, json_t *after);

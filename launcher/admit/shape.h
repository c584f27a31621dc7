/* Checks the types of all that guards read. A guard takes a value of another type for one that is
 * absent, as kube-apiserver would have refused it before. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <jansson.h>

/* The path of the first value of a wrong type, with what it must be in `err`; or NULL. */
const char *shape_find_misfit(struct arena *arena, json_t *object, struct error *err);

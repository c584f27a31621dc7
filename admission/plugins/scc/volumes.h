/* The types of volume, as an SCC names them. */
#pragma once

#include "lib/base/texts.h"

#include <jansson.h>

struct texts scc_volume_types(struct arena *arena);

/* The type of one of a pod's volumes, or NULL if it is one that OpenShift does not know. */
const char *scc_volume_type(json_t *volume);

/* Whether a projected volume holds no more than the one that the ServiceAccount plugin adds. */
bool scc_volume_is_token(const json_t *volume);

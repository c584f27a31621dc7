/* The defaulting and the validation of SCC objects. Each takes one whose shape is right. */
#pragma once

#include "lib/base/texts.h"

#include <jansson.h>

void scc_set_defaults(json_t *scc);

/* What is wrong with one that has been defaulted, each as "FIELD: ERROR". */
struct texts scc_validate(struct arena *arena, const json_t *scc);

/* Whether a sysctl's name is the pattern, or starts with what comes before the pattern's star. */
bool scc_sysctl_matches(const char *pattern, const char *name);

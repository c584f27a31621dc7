/* Ties a child's complaint to the line of the config that most likely caused it. */
#pragma once

#include "flags/plan.h"
#include "launcher/supervisor/lifecycle.h"

/* "file:line: field: " + `what` + ": " + `complaint` + a remedy, without the parts not known. */
const char *blame_explain(struct arena *arena, const struct plan *plan, enum role role,
                          const char *what, const char *complaint);

/* The same for a child that runs, but that does not trust davit or is not trusted by it. */
const char *blame_refusal(struct arena *arena, const struct plan *plan, enum role role,
                          const char *obstacle);

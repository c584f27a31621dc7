/* Decides which plugins are on and which are off, from every place that can say. */
#pragma once

#include "admission/config/entry.h"

void plugin_lists_plan(struct plan *plan, const struct plugin_entries *entries);

/* Only the guards' part of that, which needs no binary. */
void plugin_lists_plan_guards(struct plan *plan, const struct plugin_entries *entries);

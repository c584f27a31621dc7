/* The temporary AdmissionConfiguration that carries each plugin's own config to the server. */
#pragma once

#include "admission/config/entry.h"

/* Adds the file to the plan, merged with the user's own, if any plugin has a config
 * or davit's webhook needs one. */
void admission_file_plan(struct plan *plan, const struct plugin_entries *entries);

/* The last step of planning: nothing that the binary would refuse is passed to it. */
#pragma once

#include "flags/plan.h"

/* Takes out, with a finding, each flag that the binary lacks and each value that it refuses. */
void vet_flags(struct plan *plan);

/* An argument with no value is not passed, but a mistake in its name may be why it has none. */
void vet_unset_names(struct plan *plan, const struct settings *arguments);

/* "true" or "false" for any spelling that YAML or Go has, else NULL. */
const char *vet_spell_bool(const char *text);

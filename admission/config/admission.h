/* Adds admission to a plan: the lists of plugins that are on and off, and their config file. */
#pragma once

#include "flags/plan.h"

#define ADMISSION_FILE "admission.json"

void admission_plan(struct plan *plan);

/* Sets no more than `plan->guards`, unless a finding is invalid. The plan needs no binary. */
void admission_plan_guards(struct plan *plan);

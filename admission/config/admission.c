#include "admission/config/admission.h"

#include "admission/config/config_file.h"
#include "admission/config/entry.h"
#include "admission/config/lists.h"
#include "admission/config/user_file.h"
#include "flags/translate.h"

void admission_plan(struct plan *plan)
{
    user_file_check(plan);
    struct plugin_entries entries = plugin_entries_read(plan);
    plugin_lists_plan(plan, &entries);
    admission_file_plan(plan, &entries);
}

void admission_plan_guards(struct plan *plan)
{
    /* With no binary to ask, what is said of the arguments would be guesses. */
    struct findings findings = plan->findings;
    plan->findings = (struct findings){.arena = plan->arena};
    arguments_translate(plan);
    plan->findings = findings;
    user_file_check(plan);
    struct plugin_entries entries = plugin_entries_read(plan);
    plugin_lists_plan_guards(plan, &entries);
}

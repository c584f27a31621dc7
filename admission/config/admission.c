#include "admission/config/admission.h"

#include "admission/config/config_file.h"
#include "admission/config/entry.h"
#include "admission/config/lists.h"

void admission_plan(struct plan *plan)
{
    struct plugin_entries entries = plugin_entries_read(plan);
    plugin_lists_plan(plan, &entries);
    admission_file_plan(plan, &entries);
}

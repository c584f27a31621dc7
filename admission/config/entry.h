/* What each entry of pluginConfig asks for. */
#pragma once

#include "flags/plan.h"

struct plugin_entry {
    const char *name;
    struct origin origin;
    bool forced_off;
    struct setting configuration; /* the plugin's own; unset if the entry is only a switch */
};

struct plugin_entries {
    struct plugin_entry *items;
    size_t count;
};

/* Entries that are invalid or unset become findings, and are left out. */
struct plugin_entries plugin_entries_read(struct plan *plan);

/* A finding about a request for the plugin that `request` names. */
struct finding *plugin_report(struct plan *plan, enum fate fate, const struct value *request,
                              const char *reason);

/* The same, for a name that neither the binary nor OpenShift has. */
void plugin_report_unknown(struct plan *plan, const struct value *request);

/* Whether a name that is no plugin's is close to one. */
bool plugin_is_misspelt(struct plan *plan, const char *name);

/* What no binary can say: what a plugin did that it does not have, and so which fate it gets. */
#pragma once

#include "flags/finding.h"
#include "lib/base/texts.h"

struct known_plugin {
    const char *name; /* without an OpenShift prefix */
    enum fate fate;   /* when it is asked to be on */
    const char *consequence;
};

/* The name without "openshift.io/" or "GROUP.openshift.io/". */
const char *known_plugin_short_name(const char *name);

/* NULL for a name that nobody knows, or that looks like a slip for one that is known. */
const struct known_plugin *known_plugin_find(const char *name);

struct texts known_plugin_names(struct arena *arena);

/* Whether it is one of the names of the plugin that davit itself provides. */
bool known_plugin_is_quota(const char *name);

/* Whether the values of --without cover the restriction of this name. */
bool known_plugin_is_waived(const struct texts *without, const char *name);

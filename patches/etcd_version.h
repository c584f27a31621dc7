/* What etcd's versions, such as "3.5.16", can and cannot do. Each function takes NULL or "" for one
 * that is not known, and then finds no fault. */
#pragma once

#include "flags/plan.h"

#define WATCH_LIST_OFF "WatchList=false"

/* Such as 5; 0 if it is not known. */
int etcd_version_minor(const char *version);

/* Whether a single member can lose an acknowledged write in a crash (etcd's issue 14370). */
bool etcd_version_loses_writes(const char *version);

/* Whether it starts on the data that this version of etcdutl or etcdctl restores. */
bool etcd_version_suits_tool(const char *version, const char *tool_version);

/* Whether this plan's server needs WATCH_LIST_OFF on it, or else fails each watch that names no
 * resourceVersion. It does not if the plan already sets that gate. */
bool etcd_version_breaks_watches(const struct plan *plan, const char *version);

/* Notes the version of the embedded etcd in a finished plan, and makes up for what it lacks. */
void etcd_version_plan(struct plan *plan, const char *version);

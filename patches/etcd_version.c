#include "patches/etcd_version.h"

#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

int etcd_version_minor(const char *version)
{
    const char *minor = text_after(version, "3.");
    return minor ? (int)strtol(minor, NULL, 10) : 0;
}

/* A fix goes into a patch release of each series. */
static bool lacks_fix(const char *version, const char *fixed_3_4, const char *fixed_3_5)
{
    int minor = etcd_version_minor(version);
    return minor > 0 && strverscmp(version, minor <= 4 ? fixed_3_4 : fixed_3_5) < 0;
}

bool etcd_version_loses_writes(const char *version)
{
    return lacks_fix(version, "3.4.21", "3.5.5");
}

/* etcd reads the data of the minor version before its own. 3.4 and 3.5 restore alike. */
bool etcd_version_suits_tool(const char *version, const char *tool_version)
{
    int minor = etcd_version_minor(version);
    int tool = etcd_version_minor(tool_version);
    return minor == 0 || tool == minor || tool == minor - 1 || (minor == 4 && tool == 5);
}

/* The versions are kube-apiserver's own test: an older etcd cannot say how far a watch has got. */
bool etcd_version_breaks_watches(const struct plan *plan, const char *version)
{
    AUTO_ARENA struct arena arena = {0};
    struct values gates = plan_items(&arena, plan, "feature-gates");
    FOR_EACH(gate, &gates)
        if (text_after(gate->text, "WatchList="))
            return false;
    const char *stage = capabilities_gate_stage(plan->binary, "WatchList");
    return stage && text_ends(stage, "default=true") && lacks_fix(version, "3.4.31", "3.5.13");
}

void etcd_version_plan(struct plan *plan, const char *version)
{
    plan->etcd.version = version;
    if (!etcd_version_breaks_watches(plan, version))
        return;
    struct origin origin = {
        .path = arena_format(plan->arena, "pinned: watches would fail on etcd %s", version)};
    struct values *gates = &plan_open_flag(plan, "feature-gates", origin)->values;
    LIST_APPEND(plan->arena, gates, {.text = WATCH_LIST_OFF, .origin = origin});
    plan_finish(plan);
}

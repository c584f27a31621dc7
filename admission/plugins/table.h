/* The guards that davit enforces, in the order in which they run. To add one, write its file in
 * this folder and give it a row. */
#pragma once

#include "admission/plugins/guard.h"

/* The hook that enforces them. */
#define GUARDS_HOOK "openshift.io-guards"

#define GUARDS(ROW)                                                                                \
    ROW(GUARD_SCC, scc_guard)                                                                      \
    ROW(GUARD_SCC_EXEC, scc_exec_guard)                                                            \
    ROW(GUARD_SCC_DEFAULTS, scc_defaults_guard)                                                    \
    ROW(GUARD_SCC_VALIDATION, scc_validation_guard)

#define GUARD_ID(id, guard) id,
enum guard_id {
    GUARDS(GUARD_ID) GUARD_COUNT
};

const struct guard *guard_of(enum guard_id id);

/* GUARD_COUNT if there is none. The name has no OpenShift prefix. */
enum guard_id guard_find(const char *name);

/* Which guards a config has on. */
struct guard_set {
    bool is_on[GUARD_COUNT];
    const struct scc_settings *sccs; /* NULL unless one that is on needs SCCs */
};

bool guard_set_is_empty(const struct guard_set *guards);

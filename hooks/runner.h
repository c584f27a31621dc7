/* The table of hooks, and the set of them that one davit runs. */
#pragma once

#include "hooks/common/hook.h"

struct runner {
    struct hook *items; /* started or not */
    size_t count;
};

struct texts runner_hook_names(struct arena *arena);

/* Whether a hook that guards writes is among those skipped. */
bool runner_skips_guard(const struct texts *skipped);

/* `changed` is fired whenever a hook's health changes. The runner borrows it and the context. */
struct runner runner_make(struct hook_context *context, const struct texts *skipped,
                          struct event *changed);

/* Starts the hooks of this stage and the earlier ones, unless they are running. */
void runner_start(const struct runner *runner, enum hook_stage stage);

/* The worst health of the hooks that have started. */
enum hook_health runner_health(const struct runner *runner);

/* They can be started again. */
void runner_stop(const struct runner *runner);
void runner_stop_unguarding(const struct runner *runner); /* all but the one that guards writes */

void runner_clear(struct runner *runner);

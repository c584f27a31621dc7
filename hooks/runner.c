#include "hooks/runner.h"

#include <stdlib.h>

/* To add a hook, write its file and give it a row here. */
#define HOOKS(ROW)                                                                                 \
    ROW(etcd_prefix_hook)                                                                          \
    ROW(bootstrap_hook)                                                                            \
    ROW(apiservices_hook)                                                                          \
    ROW(console_hook)                                                                              \
    ROW(quota_hook)

#define DECLARE(type) extern const struct hook_type type;
#define POINT_AT(type) &(type),
HOOKS(DECLARE)
static const struct hook_type *const types[] = {HOOKS(POINT_AT)};

struct texts runner_hook_names(struct arena *arena)
{
    struct texts names = {0};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        texts_add(arena, &names, types[i]->name);
    return names;
}

bool runner_skips_guard(const struct texts *skipped)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i]->guards_writes && texts_has(skipped, types[i]->name))
            return true;
    return false;
}

struct runner runner_make(struct hook_context *context, const struct texts *skipped,
                          struct event *changed)
{
    struct runner runner = {memory_alloc(COUNT_OF(types) * sizeof(struct hook)), 0};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct hook hook = {.type = types[i],
                            .context = context,
                            .is_skipped = texts_has(skipped, types[i]->name),
                            .changed = changed};
        if (types[i]->guards_writes)
            context->guard = &runner.items[runner.count];
        if (!hook.is_skipped || types[i]->guards_writes)
            runner.items[runner.count++] = hook;
    }
    return runner;
}

static enum hook_stage stage_of(const struct hook_type *type)
{
    if (type->is_early)
        return HOOKS_EARLY;
    return type->guards_writes ? HOOKS_SERVING : HOOKS_ALL;
}

void runner_start(const struct runner *runner, enum hook_stage stage)
{
    FOR_EACH(hook, runner)
        if (!hook->state && stage_of(hook->type) <= stage)
            hook_start(hook);
}

enum hook_health runner_health(const struct runner *runner)
{
    enum hook_health worst = HOOK_READY;
    FOR_EACH(hook, runner)
        if (hook->state && hook->health != HOOK_READY && worst != HOOK_FAILING)
            worst = hook->health;
    return worst;
}

void runner_stop(const struct runner *runner)
{
    FOR_EACH(hook, runner)
        hook_stop(hook);
}

void runner_stop_unguarding(const struct runner *runner)
{
    FOR_EACH(hook, runner)
        if (!hook->type->guards_writes)
            hook_stop(hook);
}

void runner_clear(struct runner *runner)
{
    runner_stop(runner);
    free(runner->items);
    *runner = (struct runner){0};
}

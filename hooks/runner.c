#include "hooks/runner.h"

#include "hooks/common/hook.h"
#include "hooks/common/namespace_cache.h"
#include "hooks/webhook/listener.h"

#include <stdlib.h>

/* To add a hook, write its file and give it a row here. */
#define HOOKS(ROW)                                                                                 \
    ROW(etcd_prefix_hook)                                                                          \
    ROW(bootstrap_hook)                                                                            \
    ROW(apiservices_hook)                                                                          \
    ROW(console_hook)                                                                              \
    ROW(quota_hook)                                                                                \
    ROW(guards_hook)                                                                               \
    ROW(allocation_hook)                                                                           \
    ROW(controllers_hook)

#define DECLARE(type) extern const struct hook_type type;
#define POINT_AT(type) &(type),
HOOKS(DECLARE)
static const struct hook_type *const types[] = {HOOKS(POINT_AT)};

/* It serves every hook, but clusters have it stored under this name. */
#define WEBHOOK_SECRET "davit-cluster-quota"

struct runner {
    struct runner_settings settings;
    struct hook_context context;
};

struct texts runner_hook_names(struct arena *arena)
{
    struct texts names = {0};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        texts_add(arena, &names, types[i]->name);
    return names;
}

static bool has_webhook(const struct hook_type *type, const struct plan *plan,
                        const struct texts *skipped)
{
    return type->wants_webhook && type->wants_webhook(plan) && !texts_has(skipped, type->name);
}

bool runner_needs_webhook(const struct plan *plan, const struct texts *skipped)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (has_webhook(types[i], plan, skipped))
            return true;
    return false;
}

static void on_health_changed(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    const struct runner *runner = context;
    runner->settings.on_health_change(runner->settings.context);
}

static void on_console_changed(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    const struct runner *runner = context;
    runner->settings.on_console_change(runner->settings.context);
}

struct runner *runner_new(const struct runner_settings *settings)
{
    struct runner *runner = memory_alloc(sizeof *runner);
    struct hook_context *context = &runner->context;
    runner->settings = *settings;
    *context = (struct hook_context){
        .loop = settings->loop,
        .api = settings->api,
        .hooks.items = memory_alloc(COUNT_OF(types) * sizeof(struct hook)),
        .namespaces = namespace_cache_new(settings->loop, settings->api),
        .webhook = webhook_listener_new(context, WEBHOOK_SECRET, &settings->webhook_tls),
        .console_changed =
            memory_check(event_new(settings->loop, -1, 0, on_console_changed, runner)),
        .health_changed = memory_check(event_new(settings->loop, -1, 0, on_health_changed, runner)),
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        context->hooks.items[context->hooks.count++] =
            (struct hook){.type = types[i], .context = context};
    return runner;
}

static enum hook_stage stage_of(const struct hook_type *type)
{
    if (type->is_early)
        return HOOKS_EARLY;
    return type->wants_webhook ? HOOKS_SERVING : HOOKS_ALL;
}

static void start_those_due(struct hook_context *context)
{
    if (context->stage >= HOOKS_SERVING)
        webhook_listener_start(context->webhook);
    FOR_EACH(hook, &context->hooks)
        if (!hook->state && stage_of(hook->type) <= context->stage &&
            (!hook->is_off || hook->type->wants_webhook))
            hook_start(hook);
    if (context->stage >= HOOKS_SERVING)
        webhook_router_release(webhook_listener_router(context->webhook));
}

void runner_set_inputs(struct runner *runner, const struct hook_inputs *inputs)
{
    struct hook_context *context = &runner->context;
    bool is_same_port = inputs->webhook_port == context->inputs.webhook_port;
    FOR_EACH(hook, &context->hooks) {
        bool had_webhook = hook->has_webhook;
        bool will_have = has_webhook(hook->type, inputs->plan, runner->settings.skipped);
        if (!hook->type->wants_webhook || !is_same_port || had_webhook != will_have)
            hook_stop(hook);
        hook->has_webhook = will_have;
        hook->is_off = texts_has(runner->settings.skipped, hook->type->name) ||
                       (hook->type->is_wanted && !hook->type->is_wanted(inputs->plan));
        if (hook->state && hook->type->renew && will_have)
            hook->type->renew(hook);
    }
    context->inputs = *inputs;
    if (!is_same_port)
        webhook_router_release(webhook_listener_router(context->webhook));
    webhook_listener_bind(context->webhook, inputs->webhook_port);
    start_those_due(context);
}

void runner_start(struct runner *runner, enum hook_stage stage)
{
    runner->context.stage = stage;
    if (stage == HOOKS_EARLY)
        webhook_router_hold(webhook_listener_router(runner->context.webhook));
    start_those_due(&runner->context);
}

void runner_retire(struct runner *runner)
{
    FOR_EACH(hook, &runner->context.hooks)
        hook->is_retiring = hook->state && hook->type->retire && hook->type->retire(hook);
}

bool runner_is_retiring(const struct runner *runner)
{
    FOR_EACH(hook, &runner->context.hooks)
        if (hook->is_retiring)
            return true;
    return false;
}

void runner_note_stopping(struct runner *runner)
{
    runner->context.server_is_stopping = true;
}

void runner_stop(struct runner *runner)
{
    struct hook_context *context = &runner->context;
    FOR_EACH(hook, &context->hooks)
        hook_stop(hook);
    webhook_router_release(webhook_listener_router(context->webhook));
    webhook_listener_stop(context->webhook);
    context->stage = HOOKS_NONE;
    context->server_is_stopping = false;
}

enum hook_stage runner_stage(const struct runner *runner)
{
    return runner->context.stage;
}

enum hook_health runner_health(const struct runner *runner)
{
    enum hook_health worst = HOOK_READY;
    FOR_EACH(hook, &runner->context.hooks)
        if (hook->state && !hook->type->awaits_companions && hook->health != HOOK_READY &&
            worst != HOOK_FAILING)
            worst = hook->health;
    return worst;
}

bool runner_awaits_companions(const struct runner *runner)
{
    return hook_companions_are_awaited(&runner->context);
}

void runner_note_new_companion(struct runner *runner)
{
    FOR_EACH(hook, &runner->context.hooks) {
        if (hook->state && hook->type->awaits_companions) {
            hook_stop(hook);
            hook_start(hook);
        }
    }
}

bool runner_are_guards_pending(const struct runner *runner)
{
    return hook_webhooks_are_pending(&runner->context);
}

const struct console_location *runner_console(const struct runner *runner)
{
    return &runner->context.console;
}

static bool is_shown(const struct hook *hook)
{
    return !hook->is_off || (hook->state && hook->health != HOOK_READY);
}

static const char *explain_off(const struct runner *runner, const struct hook *hook)
{
    if (texts_has(runner->settings.skipped, hook->type->name))
        return "--skip-hook names it";
    bool is_off = hook->is_off || (hook->type->wants_webhook && !hook->has_webhook);
    return is_off ? "nothing that it serves is on" : NULL;
}

struct hook_statuses runner_status(struct arena *arena, const struct runner *runner)
{
    struct hook_statuses statuses = {0};
    FOR_EACH(hook, &runner->context.hooks) {
        bool is_ready = hook->health == HOOK_READY;
        const char *problem = hook->health == HOOK_FAILING ? hook->reason : "not finished";
        LIST_APPEND(arena, &statuses,
                    {.name = hook->type->name,
                     .is_shown = is_shown(hook),
                     .why_off = explain_off(runner, hook),
                     .health = hook->health,
                     .problem = is_ready ? NULL : problem,
                     .notices = hook->notices,
                     .runs = hook->runs,
                     .failures = hook->failures});
    }
    return statuses;
}

void runner_add_metrics(const struct runner *runner, struct buffer *text)
{
    FOR_EACH(hook, &runner->context.hooks)
        if (hook->state && hook->type->add_metrics)
            hook->type->add_metrics(hook, text);
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    struct hook_context *context = &runner->context;
    runner_stop(runner);
    webhook_listener_free(context->webhook);
    namespace_cache_free(context->namespaces);
    event_free(context->console_changed);
    event_free(context->health_changed);
    free(context->console.url);
    free(context->console.host);
    free(context->hooks.items);
    free(runner);
}

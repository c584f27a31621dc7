#include "hooks/runner.h"

#include "admission/plugins/scc/settings.h"
#include "admission/plugins/table.h"
#include "flags/controllers.h"
#include "hooks/common/hook.h"
#include "hooks/webhook/listener.h"

#include <stdlib.h>
#include <sys/param.h>

/* To add a hook, write its file and give it a row here. */
#define HOOKS(ROW)                                                                                 \
    ROW(etcd_prefix_hook)                                                                          \
    ROW(early_registration_hook)                                                                   \
    ROW(registration_hook)                                                                         \
    ROW(bootstrap_hook)                                                                            \
    ROW(apiservices_hook)                                                                          \
    ROW(console_hook)                                                                              \
    ROW(quota_hook)                                                                                \
    ROW(guards_hook)                                                                               \
    ROW(allocation_hook)                                                                           \
    ROW(routes_hook)                                                                               \
    ROW(service_ca_hook)                                                                           \
    ROW(pod_security_hook)                                                                         \
    ROW(cluster_config_hook)                                                                       \
    ROW(monitoring_kinds_hook)                                                                     \
    ROW(developer_kinds_hook)                                                                      \
    ROW(console_kinds_hook)                                                                        \
    ROW(defaults_hook)                                                                             \
    ROW(nodes_hook)                                                                                \
    ROW(kubelet_hook)                                                                              \
    ROW(storage_hook)                                                                              \
    ROW(load_balancers_hook)                                                                       \
    ROW(approver_hook)                                                                             \
    ROW(controllers_hook)

#define DECLARE(type) extern const struct hook_type type;
#define POINT_AT(type) &(type),
HOOKS(DECLARE)
static const struct hook_type *const types[] = {HOOKS(POINT_AT)};

struct runner {
    struct runner_settings settings;
    struct hook_context context;
};

struct texts runner_hook_names(struct arena *arena)
{
    struct texts names = {0};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!types[i]->is_internal)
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
        if (!types[i]->is_internal && has_webhook(types[i], plan, skipped))
            return true;
    return false;
}

static void start_those_due(struct hook_context *context)
{
    enum hook_stage stage = hook_stage(context);
    FOR_EACH(hook, &context->hooks)
        if (!hook->state && MIN(hook->type->after, AFTER_ADMISSION) <= stage &&
            (!hook->is_off || hook->cleans_up || hook->type->wants_webhook))
            hook_start(hook);
    if (stage >= AFTER_SERVING)
        webhook_router_release(webhook_listener_router(context->webhook));
}

static void on_health_changed(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct runner *runner = context;
    start_those_due(&runner->context);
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
        .console_changed =
            memory_check(event_new(settings->loop, -1, 0, on_console_changed, runner)),
        .health_changed = memory_check(event_new(settings->loop, -1, 0, on_health_changed, runner)),
    };
    context->webhook = webhook_listener_new(context, &settings->webhook_tls);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        context->hooks.items[context->hooks.count++] =
            (struct hook){.type = types[i], .context = context};
    return runner;
}

void runner_set_inputs(struct runner *runner, const struct hook_inputs *inputs)
{
    struct hook_context *context = &runner->context;
    bool is_same_port = inputs->webhook_port == context->inputs.webhook_port;
    FOR_EACH(hook, &context->hooks) {
        bool had_webhook = hook->has_webhook;
        bool will_have = inputs->webhook_port != 0 &&
                         has_webhook(hook->type, inputs->plan, runner->settings.skipped);
        if (!hook->type->wants_webhook || !is_same_port || had_webhook != will_have)
            hook_stop(hook);
        hook->has_webhook = will_have;
        bool is_skipped = texts_has(runner->settings.skipped, hook->type->name);
        hook->is_off =
            is_skipped || (hook->type->is_wanted && !hook->type->is_wanted(inputs->plan));
        hook->cleans_up =
            !is_skipped && hook->type->cleans_up && hook->type->cleans_up(inputs->plan);
        if (hook->state && hook->type->renew && will_have)
            hook->type->renew(hook);
    }
    context->inputs = *inputs;
    webhook_listener_bind(context->webhook, inputs->webhook_port);
    start_those_due(context);
}

void runner_start(struct runner *runner, enum hook_stage stage)
{
    runner->context.stage = stage;
    if (stage == AFTER_ETCD)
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
    webhook_listener_forget(context->webhook);
    context->stage = HOOKS_NONE;
    context->server_is_stopping = false;
}

enum hook_stage runner_stage(const struct runner *runner)
{
    return hook_stage(&runner->context);
}

enum hook_health runner_health(const struct runner *runner)
{
    enum hook_health worst = HOOK_READY;
    FOR_EACH(hook, &runner->context.hooks)
        if (hook->state && hook->type->after <= AFTER_READY && hook->health != HOOK_READY &&
            worst != HOOK_FAILING)
            worst = hook->health;
    return worst;
}

void runner_note_new_companion(struct runner *runner)
{
    FOR_EACH(hook, &runner->context.hooks)
        if (hook->type->after == AFTER_CONTROLLERS)
            hook_stop(hook);
    start_those_due(&runner->context);
}

const char *runner_refusal(const struct runner *runner)
{
    return runner->context.refusal;
}

const struct console_location *runner_console(const struct runner *runner)
{
    return &runner->context.console;
}

const uint64_t *runner_simulated_pods(const struct runner *runner)
{
    return &runner->context.simulated_pods;
}

static bool is_shown(const struct hook *hook)
{
    return !(hook->is_off || hook->type->is_internal) ||
           (hook->state && hook->health != HOOK_READY);
}

static const char *explain_off(const struct runner *runner, const struct hook *hook)
{
    if (hook->type->is_internal)
        return NULL;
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
    event_free(context->console_changed);
    event_free(context->health_changed);
    free(context->refusal);
    free(context->console.url);
    free(context->console.host);
    free(context->hooks.items);
    free(runner);
}

static void add_manifests(struct digest *digest, const char *name,
                          const struct manifests *manifests)
{
    FOR_EACH(manifest, manifests) {
        json_auto_t *object = manifest_to_json(manifest);
        digest_add_json(digest, name, object);
    }
}

static void add_guards(struct digest *digest, const struct guard_set *guards)
{
    AUTO_ARENA struct arena arena = {0};
    for (enum guard_id id = 0; id < GUARD_COUNT; id++)
        digest_add(digest, guard_of(id)->name, guards->entries[id].fingerprint);
    if (guards->sccs)
        digest_add(digest, "the allocation of ranges", scc_settings_format(&arena, guards->sccs));
}

/* The rest of what hooks read from the plan is kube-apiserver's flags. They start again with it. */
void runner_digest_inputs(const struct hook_inputs *inputs, struct digest *digest)
{
    const struct tls_policy *tls = &inputs->plan->tls;
    AUTO_FREE char *port = memory_format("%d %d %s %s", inputs->webhook_port, tls->needs_tls13,
                                         tls->ciphers, tls->groups ? tls->groups : "");
    digest_add(digest, "the console's URL", inputs->plan->console_url);
    digest_add(digest, "cluster quota", inputs->plan->enforces_quota ? "on" : NULL);
    digest_add(digest, "the validation of quotas", inputs->plan->validates_quotas ? "on" : NULL);
    digest_add(digest, "the webhook's listener", port);
    digest_add(digest, "the approval of nodes",
               controllers_sign_for_workers(inputs->plan) ? inputs->plan->node_signer : NULL);
    add_guards(digest, inputs->plan->guards);
    add_manifests(digest, "the manifests", &inputs->manifests);
    add_manifests(digest, "the APIServices", &inputs->apiservices);
}

#include "hooks/common/hook.h"

#include "admission/plugins/table.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

/* The one key of a hook's own queue. */
#define RUN "run"

enum {
    EXCUSED_REPEATS = 5 /* enough for the longest delay, and few enough never to be a failure */
};

struct hook_resource {
    void *resource;
    void (*release)(void *resource);
    struct hook_resource *next;
};

/* While the server is starting or stopping, a failure is no news. */
static bool is_excused(const struct hook *hook)
{
    return hook->context->server_is_stopping ||
           (hook->context->stage == AFTER_SERVING && hook->type->after != AFTER_ETCD);
}

void hook_update_health(struct hook *hook)
{
    const char *failure = hook->failure;
    bool is_settled = hook->has_succeeded;
    for (const struct hook_need *need = hook->needs; need; need = need->next) {
        failure = failure ? failure : need->failure;
        is_settled = is_settled && need->is_met;
    }
    if (failure && is_excused(hook)) {
        failure = NULL;
        is_settled = false;
    }
    enum hook_health health = failure ? HOOK_FAILING : is_settled ? HOOK_READY : HOOK_PENDING;
    if (failure && !text_equal(failure, hook->reason))
        log_warning("hook %s failed, and will be retried: %s", hook->type->name, failure);
    if (health == HOOK_READY && hook->health == HOOK_FAILING)
        log_info("hook %s has recovered", hook->type->name);
    memory_set_text(&hook->reason, failure);
    if (health != hook->health)
        event_active(hook->context->health_changed, 0, 0);
    hook->health = health;
}

enum hook_stage hook_stage(const struct hook_context *context)
{
    enum hook_stage reached = HOOKS_DONE;
    if (context->stage < AFTER_READY)
        return context->stage;
    FOR_EACH(hook, &context->hooks) {
        if (hook->health == HOOK_READY || (hook->is_off && !hook->cleans_up && !hook->state))
            continue;
        /* What mends another hook's failure may well need the manifests or the controllers. */
        bool is_blocked = !context->limited.in_effect &&
                          hook_find(context, REGISTRATION_HOOK)->health == HOOK_FAILING;
        bool is_awaited = hook->type->wants_webhook || hook->type->adds_kinds ||
                          (hook->type->crds && !hook->has_offered);
        bool holds_admission = (is_awaited && hook->health == HOOK_PENDING && !is_blocked) ||
                               (hook->has_webhook && text_equal(hook->type->name, GUARDS_HOOK));
        reached = MIN(reached, holds_admission ? AFTER_READY : AFTER_ADMISSION);
    }
    return reached;
}

bool hook_controllers_are_awaited(const struct hook_context *context)
{
    FOR_EACH(hook, &context->hooks)
        if (hook->type->after == AFTER_CONTROLLERS && !hook->is_off && hook->health != HOOK_READY)
            return true;
    return false;
}

void hook_wake(struct hook *hook, int64_t delay_ms)
{
    queue_hasten(hook->runs_due, RUN, delay_ms);
}

void hook_unsettle(struct hook *hook)
{
    hook->has_succeeded = false;
    hook->is_run_outdated = queue_task(hook->runs_due, RUN) != NULL;
    hook_update_health(hook);
    hook_wake(hook, 0);
}

void hook_note_retired(struct hook *hook)
{
    hook->is_retiring = false;
    event_active(hook->context->health_changed, 0, 0);
}

bool hook_refuse(struct task *run, const char *reason)
{
    memory_set_text(&run->hook->context->refusal, reason);
    event_active(run->hook->context->health_changed, 0, 0);
    return task_pause(run);
}

struct hook *hook_find(const struct hook_context *context, const char *name)
{
    struct hook *hook = context->hooks.items;
    while (!text_equal(hook->type->name, name))
        hook++;
    return hook;
}

void hook_notice(struct hook *hook, const char *subject, const char *problem)
{
    AUTO_FREE char *key = text_printable(subject);
    if (!problem) {
        json_object_del(hook->notices, key);
        return;
    }
    json_auto_t *notice = json_printable(problem);
    if (!json_equal(notice, json_object_get(hook->notices, key)))
        log_warning("hook %s: %s: %s", hook->type->name, subject, problem);
    json_object_set(hook->notices, key, notice);
}

void hook_keep_notices(struct hook *hook, const json_t *subjects)
{
    const char *subject = NULL;
    json_t *notice = NULL;
    void *next = NULL;
    json_object_foreach_safe(hook->notices, next, subject, notice)
        if (!json_object_get(subjects, subject))
            json_object_del(hook->notices, subject);
}

void *hook_own(struct hook *hook, void *resource, void (*release)(void *resource))
{
    struct hook_resource *owned = memory_alloc(sizeof *owned);
    *owned = (struct hook_resource){.resource = resource, .release = release};
    LL_PREPEND(hook->resources, owned);
    return resource;
}

static void release_json(void *value)
{
    json_decref(value);
}

void *hook_own_last(struct hook *hook, void *resource, void (*release)(void *resource))
{
    struct hook_resource *owned = memory_alloc(sizeof *owned);
    *owned = (struct hook_resource){.resource = resource, .release = release};
    LL_APPEND(hook->resources, owned);
    return resource;
}

json_t *hook_own_json(struct hook *hook, json_t *value)
{
    return hook_own(hook, value, release_json);
}

void hook_release(struct hook *hook, const void *resource)
{
    struct hook_resource *owned = NULL;
    LL_SEARCH_SCALAR(hook->resources, owned, resource, resource);
    if (!owned)
        return;
    LL_DELETE(hook->resources, owned);
    owned->release(owned->resource);
    free(owned);
}

static void excuse(struct task *task)
{
    if (task->outcome == TASK_FAILED && is_excused(task->hook)) {
        task->outcome = TASK_REPEAT;
        task->repeats = EXCUSED_REPEATS;
    }
}

static void on_run_end(struct task *run)
{
    struct hook *hook = run->hook;
    excuse(run);
    hook->runs++;
    if (run->outcome == TASK_DONE) {
        hook->has_succeeded = hook->has_succeeded || !hook->is_run_outdated;
        memory_set_text(&hook->failure, NULL);
    } else if (run->outcome == TASK_FAILED) {
        hook->failures++;
        memory_set_text(&hook->failure, task_failure(run));
    }
    hook->is_run_outdated = false;
    hook_update_health(hook);
}

/* Only a run changes the hook's health. */
static void on_awaited_settled(struct hook *hook, struct queue *queue)
{
    struct task *run = queue_task(hook->runs_due, RUN);
    if (run)
        task_resume(run);
    if (!queue_failure(queue) != !hook->failure)
        hook_wake(hook, 0);
}

static void on_background_end(struct task *task)
{
    excuse(task);
    if (task->outcome == TASK_FAILED)
        hook_notice(task->hook, task->subject ? task->subject : task->key, task->reason);
}

static struct queue *own_queue(struct hook *hook, const struct queue_type *type,
                               struct queue_owner owner)
{
    owner.loop = hook->context->loop;
    owner.api = hook->context->api;
    owner.hook = hook;
    return hook_own(hook, queue_new(type, owner), queue_free);
}

struct queue *hook_queue(struct hook *hook, const struct queue_type *type, void *context)
{
    struct queue_owner owner = {
        .context = context, .on_end = excuse, .on_settled = on_awaited_settled};
    return own_queue(hook, type, owner);
}

struct queue *hook_background_queue(struct hook *hook, const struct queue_type *type, void *context)
{
    struct queue_owner owner = {.context = context, .on_end = on_background_end};
    return own_queue(hook, type, owner);
}

bool hook_await_queue(struct task *run, struct queue *queue)
{
    run->subject = NULL;
    if (queue_failure(queue))
        return task_fail(run, "%s", queue_failure(queue));
    return !queue_is_busy(queue) || task_suspend(run);
}

static bool have_nothing_to_do(struct task *run)
{
    (void)run;
    return true;
}

void hook_start(struct hook *hook)
{
    hook->state = arena_alloc(&hook->arena, hook->type->state_size);
    hook->notices = hook_own_json(hook, json_object());
    hook->run_type.reconcile = hook->type->reconcile ? hook->type->reconcile : have_nothing_to_do;
    hook->runs_due = own_queue(hook, &hook->run_type,
                               (struct queue_owner){.context = hook->state, .on_end = on_run_end});
    if (hook->type->start)
        hook->type->start(hook);
    hook_wake(hook, 0);
}

void hook_stop(struct hook *hook)
{
    while (hook->resources)
        hook_release(hook, hook->resources->resource);
    arena_clear(&hook->arena);
    free(hook->failure);
    free(hook->reason);
    *hook = (struct hook){.type = hook->type,
                          .context = hook->context,
                          .has_webhook = hook->has_webhook,
                          .is_off = hook->is_off,
                          .cleans_up = hook->cleans_up,
                          .runs = hook->runs,
                          .failures = hook->failures};
}

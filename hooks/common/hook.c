#include "hooks/common/hook.h"

#include "hooks/common/namespace_cache.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    REPEAT_DELAY_MS = 50,
    MAX_REPEATS = 1000,
};

struct hook_watch {
    struct hook *hook;
    struct watch_spec wanted; /* the hook's own */
    struct watch_spec spec;   /* the same with our callbacks */
    struct watch *watch;      /* NULL for a subscription to the namespace cache */
    bool is_required;
    bool has_synced;
    char *failure;
    struct hook_watch *next;
};

/* While the server is starting or stopping, a failure is no news. */
static bool is_excused(const struct hook *hook)
{
    return hook->context->server_is_stopping ||
           (hook->context->stage == HOOKS_SERVING && !hook->type->is_early);
}

static void update_health(struct hook *hook)
{
    const char *failure = hook->failure;
    bool is_settled = hook->has_succeeded;
    for (const struct hook_watch *watch = hook->watches; watch; watch = watch->next) {
        if (watch->is_required && !failure)
            failure = watch->failure;
        is_settled = is_settled && (watch->has_synced || !watch->is_required);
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

static void arm(struct hook *hook)
{
    if (hook->due_ms != 0 && !hook->is_running)
        timer_set(hook->timer, hook->due_ms - clock_now_ms());
}

void hook_wake(struct hook *hook, int64_t delay_ms)
{
    int64_t due_ms = clock_now_ms() + delay_ms;
    if (hook->due_ms == 0 || due_ms < hook->due_ms)
        hook->due_ms = due_ms;
    arm(hook);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct hook *hook = context;
    hook->due_ms = 0;
    hook->is_running = true;
    hook->type->run(hook);
}

static void end_run(struct hook *hook)
{
    assert(hook->is_running);
    hook->is_running = false;
    hook->runs++;
    update_health(hook);
    arm(hook);
}

void hook_succeed(struct hook *hook)
{
    hook->has_succeeded = true;
    hook->repeats = 0;
    hook->backoff.failures = 0;
    memory_set_text(&hook->failure, NULL);
    end_run(hook);
}

void hook_repeat(struct hook *hook)
{
    if (hook->repeats >= MAX_REPEATS) {
        hook_fail(hook,
                  "what it waits for does not come, or another writer keeps undoing its work");
        return;
    }
    hook->repeats++;
    hook_wake(hook, REPEAT_DELAY_MS);
    end_run(hook);
}

void hook_note_retired(struct hook *hook)
{
    hook->is_retiring = false;
    event_active(hook->context->health_changed, 0, 0);
}

void hook_pause(struct hook *hook)
{
    end_run(hook);
}

static void succeed(void *hook)
{
    hook_succeed(hook);
}

struct hook_step hook_last_step(struct hook *hook)
{
    return (struct hook_step){succeed, hook};
}

void hook_unsettle(struct hook *hook)
{
    hook->has_succeeded = false;
    update_health(hook);
    hook_wake(hook, 0);
}

void hook_fail(struct hook *hook, const char *format, ...)
{
    if (is_excused(hook)) {
        hook->repeats = 0;
        hook_wake(hook, REPEAT_DELAY_MS);
        end_run(hook);
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *failure = memory_format_list(format, arguments);
    va_end(arguments);
    memory_set_text(&hook->failure, failure);
    hook->failures++;
    hook_wake(hook, backoff_next_ms(&hook->backoff));
    end_run(hook);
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

void hook_send(struct hook *hook, struct api_request request)
{
    request.context = request.context ? request.context : hook;
    api_send(&hook->context->api, &request, &hook->call);
}

void hook_store(struct hook *hook, const char *collection, const json_t *object,
                void (*on_reply)(const struct api_reply *reply, void *hook))
{
    AUTO_ARENA struct arena arena = {0};
    struct api_request request = api_store_request(&arena, collection, object);
    request.on_reply = on_reply;
    hook_send(hook, request);
}

bool hook_is_bad_object(const struct api_reply *reply)
{
    /* Server-side apply answers 500 to many faults of an object. Those of storage are few. */
    if (reply->status == 500)
        return strstr(reply->failure, "webhook") || strstr(reply->failure, "large") ||
               !(strstr(reply->failure, "etcdserver:") || strstr(reply->failure, "rpc error") ||
                 strstr(reply->failure, "context "));
    /* RBAC's own refusals name the user. Any other 403 is from admission. */
    if (reply->status == 403)
        return !strstr(reply->failure, "forbidden: User \"") &&
               !strstr(reply->failure, "forbidden: user \"");
    return reply->status >= 300 && reply->status < 500 && reply->status != 401 &&
           reply->status != 409 && reply->status != 429;
}

static void on_watch_health(const char *failure, void *context)
{
    struct hook_watch *watch = context;
    memory_set_text(&watch->failure, failure);
    watch->has_synced = watch->has_synced || !failure;
    update_health(watch->hook);
}

static void on_watch_change(const char *key, json_t *object, void *context)
{
    const struct hook_watch *watch = context;
    if (watch->wanted.on_change)
        watch->wanted.on_change(key, object, watch->wanted.context);
}

static struct hook_watch *add_watch(struct hook *hook, struct watch_spec spec, bool is_required)
{
    struct hook_watch *watch = memory_alloc(sizeof *watch);
    *watch =
        (struct hook_watch){.hook = hook, .wanted = spec, .spec = spec, .is_required = is_required};
    watch->spec.on_change = on_watch_change;
    watch->spec.on_health = on_watch_health;
    watch->spec.context = watch;
    LL_APPEND(hook->watches, watch);
    return watch;
}

static void start_watch(struct hook_watch *watch)
{
    const struct hook_context *context = watch->hook->context;
    watch->watch = watch_start(context->loop, context->api, &watch->spec);
}

const struct hook_watch *hook_watch(struct hook *hook, struct watch_spec spec)
{
    struct hook_watch *watch = add_watch(hook, spec, !hook->is_off);
    start_watch(watch);
    return watch;
}

void hook_watch_optional(struct hook *hook, struct watch_spec spec)
{
    start_watch(add_watch(hook, spec, false));
}

const struct hook_watch *hook_watch_namespaces(struct hook *hook,
                                               void (*on_change)(const char *name, json_t *metadata,
                                                                 void *context),
                                               void *context)
{
    struct watch_spec spec = {.on_change = on_change, .context = context};
    struct hook_watch *watch = add_watch(hook, spec, true);
    namespace_cache_subscribe(hook->context->namespaces, &watch->spec);
    return watch;
}

static void wake(const char *key, json_t *object, void *hook)
{
    (void)key;
    (void)object;
    hook_wake(hook, 0);
}

void hook_wake_on_change(struct hook *hook, const char *collection, const char *name)
{
    hook_watch(hook, (struct watch_spec){.path = collection,
                                         .name = name,
                                         .metadata_only = true,
                                         .on_change = wake,
                                         .context = hook});
}

bool hook_watch_is_current(const struct hook_watch *watch)
{
    return watch && watch->has_synced && !watch->failure;
}

const char *hook_watch_failure(const struct hook_watch *watch)
{
    return watch->failure;
}

bool hook_is_synced(const struct hook *hook)
{
    for (const struct hook_watch *watch = hook->watches; watch; watch = watch->next)
        if (watch->is_required && !hook_watch_is_current(watch))
            return false;
    return hook->watches != NULL;
}

bool hook_webhooks_are_pending(const struct hook_context *context)
{
    FOR_EACH(hook, &context->hooks)
        if ((hook->type->wants_webhook && hook->health == HOOK_PENDING) ||
            (hook->type->guards_manifests && hook->has_webhook && hook->health != HOOK_READY))
            return true;
    return false;
}

bool hook_companions_are_awaited(const struct hook_context *context)
{
    FOR_EACH(hook, &context->hooks)
        if (hook->state && hook->type->awaits_companions && hook->health != HOOK_READY)
            return true;
    return false;
}

void hook_start(struct hook *hook)
{
    hook->state = memory_alloc(hook->type->state_size);
    hook->timer = memory_check(evtimer_new(hook->context->loop, on_timer, hook));
    hook->backoff = (struct backoff){.first_ms = 100, .max_ms = 5000};
    hook->notices = json_object();
    if (hook->type->start)
        hook->type->start(hook);
    hook_wake(hook, 0);
}

void hook_stop(struct hook *hook)
{
    if (!hook->state)
        return;
    api_cancel(&hook->call);
    if (hook->type->stop)
        hook->type->stop(hook);
    while (hook->watches) {
        struct hook_watch *watch = hook->watches;
        hook->watches = watch->next;
        namespace_cache_unsubscribe(hook->context->namespaces, &watch->spec);
        watch_stop(watch->watch);
        free(watch->failure);
        free(watch);
    }
    event_free(hook->timer);
    json_decref(hook->notices);
    free(hook->failure);
    free(hook->reason);
    free(hook->state);
    *hook = (struct hook){.type = hook->type,
                          .context = hook->context,
                          .has_webhook = hook->has_webhook,
                          .is_off = hook->is_off,
                          .runs = hook->runs,
                          .failures = hook->failures};
}

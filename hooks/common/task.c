#include "hooks/common/task.h"

#include "hooks/common/reply.h"
#include "lib/base/clock.h"

#include <event2/event.h>
#include <stdlib.h>

enum {
    MAX_REPEATS = 1000,
    WRITE_TIMEOUT_MS = 40000, /* the server gives a webhook 30 s at most, and a write 34 s */
};

static bool end(struct task *task, enum task_outcome outcome, const char *reason)
{
    task->outcome = outcome;
    task->reason = reason ? arena_copy(&task->arena, reason) : NULL;
    return false;
}

bool task_fail(struct task *task, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *reason = memory_format_list(format, arguments);
    va_end(arguments);
    return end(task, TASK_FAILED, reason);
}

bool task_repeat(struct task *task, const char *reason)
{
    return end(task, task->repeats < MAX_REPEATS ? TASK_REPEAT : TASK_FAILED, reason);
}

bool task_pause(struct task *task)
{
    return end(task, TASK_PAUSED, NULL);
}

bool task_suspend(struct task *task)
{
    return end(task, TASK_WAITING, NULL);
}

void task_resume(struct task *task)
{
    if (!task->call.transfer)
        event_active(task->resume, 0, 0);
}

void task_again(struct task *task, int64_t delay_ms)
{
    int64_t at_ms = clock_now_ms() + delay_ms;
    if (task->again_at_ms == 0 || at_ms < task->again_at_ms)
        task->again_at_ms = at_ms;
}

const struct api_reply *task_recall(const struct task *task, const char *step)
{
    return map_get(&task->replies, step);
}

const struct api_reply *task_remember(struct task *task, const char *step,
                                      const struct api_reply *reply)
{
    struct api_reply *copy = arena_alloc(&task->arena, sizeof *copy);
    *copy = *reply;
    copy->failure = reply->failure ? arena_copy(&task->arena, reply->failure) : NULL;
    json_incref(copy->object);
    map_add(&task->replies, step, copy);
    return copy;
}

bool task_once(struct task *task, const char *step)
{
    return !task_recall(task, step) && task_remember(task, step, &(struct api_reply){0});
}

static void on_reply(const struct api_reply *reply, void *context)
{
    struct task *task = context;
    task_remember(task, task->asking, reply);
    task_resume(task);
}

const struct api_reply *task_request(struct task *task, const char *step,
                                     struct api_request request)
{
    const struct api_reply *reply = task_recall(task, step);
    if (reply)
        return reply;
    if (request.method && request.timeout_ms == 0)
        request.timeout_ms = WRITE_TIMEOUT_MS;
    request.on_reply = on_reply;
    request.context = task;
    task->asking = arena_copy(&task->arena, step);
    task->has_worked = true;
    event_del(task->resume);
    api_send(&task->api, &request, &task->call);
    task_suspend(task);
    return NULL;
}

const struct api_reply *task_get(struct task *task, const char *path)
{
    return task_request(task, path, (struct api_request){.path = path});
}

bool task_read(struct task *task, const char *path, const json_t **object)
{
    const struct api_reply *reply = task_get(task, path);
    if (!reply)
        return false;
    *object = reply->failure ? NULL : reply->object;
    return *object || reply_kind(reply) == REPLY_ABSENT ||
           task_fail(task, "%s", reply->failure ? reply->failure : "the answer is not JSON");
}

const char *task_failure(struct task *task)
{
    if (task->outcome != TASK_FAILED)
        return NULL;
    return task->subject ? arena_format(&task->arena, "%s: %s", task->subject, task->reason)
                         : task->reason;
}

static void release_reply(void *reply)
{
    json_decref(((struct api_reply *)reply)->object);
}

void task_free(struct task *task)
{
    if (!task)
        return;
    api_cancel(&task->call);
    event_free(task->resume);
    map_clear(&task->replies, release_reply);
    arena_clear(&task->arena);
    free(task);
}

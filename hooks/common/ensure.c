#include "hooks/common/ensure.h"

#include "hooks/common/ownership.h"
#include "hooks/common/reply.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <string.h>

enum {
    REFUSED_RETRY_MS = 5000
};

json_t *want_given(const json_t *stored, void *object)
{
    (void)stored;
    return json_incref(object);
}

bool ensure_refused(struct task *task, const char *subject, const char *problem)
{
    hook_notice(task->hook, subject, problem);
    task_again(task, REFUSED_RETRY_MS);
    return true;
}

bool ensure_needless(struct task *task, const char *subject)
{
    hook_notice(task->hook, subject, NULL);
    return true;
}

static bool settle(struct task *task, const struct api_reply *reply, bool is_optional)
{
    if (is_optional && reply_kind(reply) == REPLY_REFUSED)
        return ensure_refused(task, task->subject, reply->failure);
    if (reply->failure && !reply_is_race(reply) && reply_kind(reply) != REPLY_TERMINATING)
        return task_fail(task, "%s", reply->failure);
    return ensure_needless(task, task->subject);
}

static const struct api_reply *write_wanted(struct task *task, const struct ensure *spec,
                                            const char *step, const char *path,
                                            const json_t *stored)
{
    json_auto_t *wanted = spec->want(stored, spec->context);
    json_t *version = json_at(stored, "metadata.resourceVersion");
    if (wanted ? json_equal(wanted, stored) : !stored)
        return task_remember(task, step, &(struct api_reply){.object = wanted});
    if (!wanted) {
        json_auto_t *options = json_pack("{s:{s:O*}}", "preconditions", "resourceVersion", version);
        return task_request(
            task, step, (struct api_request){.method = "DELETE", .path = path, .body = options});
    }
    json_auto_t *body = json_deep_copy(wanted);
    json_t *metadata = json_open_object(body, "metadata");
    json_object_set_new(metadata, "name", json_string(spec->name));
    json_object_set(metadata, "resourceVersion", version);
    ownership_mark(body, stored);
    return task_request(task, step, api_store_request(&task->arena, spec->collection, body));
}

static const char *path_of(struct arena *arena, const struct ensure *spec)
{
    return arena_format(arena, "%s/%s", spec->collection, api_escape(arena, spec->name));
}

bool ensure_read(struct task *task, const struct ensure *spec, const json_t **stored)
{
    AUTO_ARENA struct arena arena = {0};
    task->subject = spec->subject;
    *stored = json_is_null(spec->known) ? NULL : spec->known;
    return spec->known || task_read(task, path_of(&arena, spec), stored);
}

bool ensure_object(struct task *task, struct ensure *spec)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_of(&arena, spec);
    const char *step = arena_format(&arena, "ensure %s", path);
    const struct api_reply *reply = task_recall(task, step);
    const json_t *stored = NULL;
    task->subject = spec->subject;
    if (!reply && ensure_read(task, spec, &stored))
        reply = write_wanted(task, spec, step, path, stored);
    if (!reply)
        return false;
    if (reply_is_race(reply))
        return task_repeat(task, reply->failure);
    if (spec->is_logged && reply->status != 0 && !reply->failure &&
        task_once(task, arena_format(&arena, "log %s", path)))
        log_info("%s %s", reply->status == 201 ? "created" : "repaired", spec->subject);
    bool is_status = text_equal(json_text_at(reply->object, "kind"), "Status");
    spec->result = reply->failure || is_status ? NULL : reply->object;
    spec->is_refused = reply->failure != NULL;
    return settle(task, reply, spec->is_optional);
}

const struct api_reply *ensure_write(struct task *task, const char *subject,
                                     struct api_request request)
{
    const struct api_reply *reply = task_request(task, subject, request);
    task->subject = subject;
    return reply && ensure_settle(task, reply) ? reply : NULL;
}

bool ensure_settle(struct task *task, const struct api_reply *reply)
{
    return settle(task, reply, true);
}

static bool end_with_write(struct task *task)
{
    return ensure_write(task, task->asking, (struct api_request){0}) != NULL;
}

bool ensure_last_write(struct task *task, const char *subject, struct api_request request)
{
    task->reconcile = end_with_write;
    return ensure_write(task, subject, request) != NULL;
}

bool ensure_status(struct task *task, const char *subject, const char *path, const json_t *stored,
                   json_t *status)
{
    json_auto_t *patch = json_pack("{s:{s:O}, s:O}", "metadata", "resourceVersion",
                                   json_at(stored, "metadata.resourceVersion"), "status", status);
    return ensure_last_write(
        task, subject,
        (struct api_request){.method = "PATCH",
                             .path = arena_format(&task->arena, "%s/status", path),
                             .content_type = API_MERGE_PATCH,
                             .body = patch});
}

bool ensure_denied(struct task *task, const char *step, const char *path, const json_t *object,
                   const char *words)
{
    const struct api_reply *reply = task_request(
        task, step, (struct api_request){.method = "POST", .path = path, .body = object});
    if (!reply || (reply->failure && strstr(reply->failure, words)))
        return reply != NULL;
    return task_repeat(task, arena_format(&task->arena, "kube-apiserver does not act on it: %s",
                                          reply->failure ? reply->failure : "a probe got through"));
}

#include "lib/base/file_poller.h"

#include "lib/base/file.h"
#include "lib/base/timer.h"
#include "lib/base/worker.h"

#include <stdlib.h>

enum {
    POLL_MS = 1000,
    SETTLE_MS = 250, /* a file that is being written is left to settle */
};

struct file_poller {
    json_t *stamps; /* by path */
    bool has_seen_change;
    struct event *timer;
    struct worker *worker;
    void (*on_change)(void *context);
    void *context;
};

void file_poller_stamp(json_t *stamps, struct texts paths)
{
    AUTO_ARENA struct arena arena = {0};
    FOR_EACH(path, &paths)
        if (!json_object_get(stamps, *path))
            json_object_set_new_nocheck(stamps, *path, json_string(file_stamp(&arena, *path)));
}

static bool stamp_again(struct worker_job *job, struct error *err)
{
    (void)err;
    const char *path = NULL;
    json_t *stamp = NULL;
    json_object_foreach(job->json, path, stamp)
        json_string_set(stamp, file_stamp(&job->arena, path));
    return true;
}

static void on_stamped(struct worker_job *job, const char *failure, void *context)
{
    struct file_poller *poller = context;
    bool is_changing = !failure && !json_equal(job->json, poller->stamps);
    bool has_settled = poller->has_seen_change && !is_changing;
    if (is_changing)
        json_object_update(poller->stamps, job->json);
    poller->has_seen_change = is_changing;
    timer_set(poller->timer, is_changing ? SETTLE_MS : POLL_MS);
    if (has_settled)
        poller->on_change(poller->context);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct file_poller *poller = context;
    struct worker_job job = {.name = "watching for changes",
                             .run = stamp_again,
                             .on_done = on_stamped,
                             .context = poller,
                             .json = json_deep_copy(poller->stamps)};
    worker_start(event_get_base(poller->timer), &job, &poller->worker);
}

void file_poller_pause(struct file_poller *poller)
{
    if (!poller)
        return;
    worker_cancel(&poller->worker);
    evtimer_del(poller->timer);
    poller->has_seen_change = false;
}

void file_poller_follow(struct file_poller *poller, json_t *stamps)
{
    if (!poller)
        return;
    file_poller_pause(poller);
    if (stamps) {
        json_decref(poller->stamps);
        poller->stamps = json_incref(stamps);
    }
    timer_set(poller->timer, POLL_MS);
}

struct file_poller *file_poller_new(struct event_base *loop, void (*on_change)(void *context),
                                    void *context)
{
    struct file_poller *poller = memory_alloc(sizeof *poller);
    *poller = (struct file_poller){.timer = memory_check(evtimer_new(loop, on_timer, poller)),
                                   .on_change = on_change,
                                   .context = context};
    return poller;
}

void file_poller_free(struct file_poller *poller)
{
    if (!poller)
        return;
    worker_cancel(&poller->worker);
    json_decref(poller->stamps);
    event_free(poller->timer);
    free(poller);
}

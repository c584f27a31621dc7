#include "lib/base/file_poller.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"

#include <jansson.h>
#include <stdlib.h>

enum {
    POLL_MS = 1000,
    SETTLE_MS = 250, /* a file that is being written is left to settle */
};

struct file_poller {
    json_t *stamps; /* by path */
    bool has_seen_change;
    struct event *timer;
    void (*on_change)(void *context);
    void *context;
};

/* Returns whether the file differs from how it was last seen. */
static bool stamp(struct file_poller *poller, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    const char *now = file_stamp(&arena, path);
    json_t *before = json_object_get(poller->stamps, path);
    if (!before)
        json_object_set_new_nocheck(poller->stamps, path, json_string(now));
    return before && !text_equal(json_string_value(before), now) &&
           json_string_set(before, now) == 0;
}

struct file_poller *file_poller_new(void)
{
    struct file_poller *poller = memory_alloc(sizeof *poller);
    poller->stamps = json_object();
    return poller;
}

void file_poller_add(struct file_poller *poller, const struct texts *paths)
{
    FOR_EACH(path, paths)
        if (!json_object_get(poller->stamps, *path))
            stamp(poller, *path);
}

void file_poller_reset(struct file_poller *poller, const struct texts *paths)
{
    json_object_clear(poller->stamps);
    poller->has_seen_change = false;
    file_poller_add(poller, paths);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct file_poller *poller = context;
    bool is_changing = false;
    const char *path = NULL;
    json_t *unused = NULL;
    json_object_foreach(poller->stamps, path, unused)
        is_changing |= stamp(poller, path);
    bool has_settled = poller->has_seen_change && !is_changing;
    poller->has_seen_change = is_changing;
    timer_set(poller->timer, is_changing ? SETTLE_MS : POLL_MS);
    if (has_settled)
        poller->on_change(poller->context);
}

void file_poller_start(struct file_poller *poller, struct event_base *loop,
                       void (*on_change)(void *context), void *context)
{
    poller->on_change = on_change;
    poller->context = context;
    poller->timer = memory_check(evtimer_new(loop, on_timer, poller));
    event_active(poller->timer, EV_TIMEOUT, 0);
}

void file_poller_free(struct file_poller *poller)
{
    if (!poller)
        return;
    json_decref(poller->stamps);
    timer_free(&poller->timer);
    free(poller);
}

#include "launcher/supervisor/file_poller.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"

enum {
    POLL_MS = 1000,
    CALM_MS = 250, /* a file that is being written is left to settle */
};

/* Returns whether the file differs from how it was last seen. */
static bool stamp(struct lookout *lookout, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    const char *now = file_stamp(&arena, path);
    json_t *before = json_object_get(lookout->stamps, path);
    if (!before)
        json_object_set_new_nocheck(lookout->stamps, path, json_string(now));
    return before && !text_equal(json_string_value(before), now) &&
           json_string_set(before, now) == 0;
}

static void add(struct lookout *lookout, const char *path)
{
    if (path && !json_object_get(lookout->stamps, path))
        stamp(lookout, path);
}

void lookout_mark(struct lookout *lookout, const struct texts *configs)
{
    json_decref(lookout->stamps);
    lookout->stamps = json_object();
    lookout->has_seen_change = false;
    FOR_EACH(path, configs)
        add(lookout, *path);
}

static void add_named(struct lookout *lookout, const struct value *value)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts words = texts_split(&arena, value->text, ",:=");
    FOR_EACH(word, &words)
        if (**word == '/' && !file_is_folder(*word))
            add(lookout, *word);
}

void lookout_add_plan(struct lookout *lookout, const struct plan *plan, bool was_refused)
{
    FOR_EACH(file, &plan->config->inlined)
        add(lookout, file->path);
    add(lookout, plan->user_tokens.text);
    add(lookout, plan->webhook_kubeconfig.text);
    if (!was_refused)
        return;
    FOR_EACH(flag, &plan->flags)
        if (!text_equal((*flag)->name, "audit-log-path"))
            FOR_EACH(value, &(*flag)->values)
                add_named(lookout, value);
    FOR_EACH(flag, &plan->etcd.flags)
        add_named(lookout, &flag->value);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct lookout *lookout = context;
    bool is_changing = false;
    const char *path = NULL;
    json_t *unused = NULL;
    json_object_foreach(lookout->stamps, path, unused)
        is_changing |= stamp(lookout, path);
    bool has_settled = lookout->has_seen_change && !is_changing;
    lookout->has_seen_change = is_changing;
    timer_set(lookout->timer, is_changing ? CALM_MS : POLL_MS);
    if (has_settled)
        lookout->on_change(lookout->context);
}

void lookout_start(struct lookout *lookout, struct event_base *loop,
                   void (*on_change)(void *context), void *context)
{
    lookout->on_change = on_change;
    lookout->context = context;
    lookout->timer = memory_check(evtimer_new(loop, on_timer, lookout));
    event_active(lookout->timer, EV_TIMEOUT, 0);
}

void lookout_clear(struct lookout *lookout)
{
    json_decref(STEAL(lookout->stamps));
    timer_free(&lookout->timer);
}

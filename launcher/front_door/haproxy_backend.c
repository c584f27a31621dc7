#include "launcher/front_door/haproxy_backend.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/timer.h"
#include "lib/net/line_request.h"
#include "lib/net/local.h"
#include "patches/front_door/master_cli.h"

#include <stdlib.h>

enum {
    ROUND_PAUSE_MS = 50,
    RELOAD_RETRY_MS = 5000,
    RESCUE_MS = 4000, /* every request that waits tries again within this time */
};

struct haproxy_backend {
    struct event_base *loop;
    const struct runtime *folder;
    void (*on_round)(void *context);
    void *context;
    const struct plan *plan;
    uint64_t authorities_hash;
    struct backend_state state;
    bool is_paused;
    bool is_draining;
    int64_t reload_at_ms; /* 0 unless HAProxy has files to load */
    int64_t rescue_until_ms;
    struct event *timer;
    struct line_request *request;

    struct {
        struct arena arena;
        struct texts workers;
        size_t told;     /* how many of them have been */
        bool has_missed; /* one did not answer */
        bool rescues;
        int64_t old_load;
    } round;
};

/* A round under way may have passed some workers already, so it starts over. */
static void start_over(struct haproxy_backend *backend)
{
    line_request_cancel(&backend->request);
    timer_set(backend->timer, 0);
}

static void ask(struct haproxy_backend *backend, const char *line,
                void (*on_answer)(const char *answer, void *backend))
{
    AUTO_ARENA struct arena arena = {0};
    const char *path =
        local_path(&arena, backend->folder->path, backend->folder->lock, DOOR_MASTER_SOCKET);
    if (!line_request_send(backend->loop, path, line, on_answer, backend, &backend->request))
        timer_set(backend->timer, ROUND_PAUSE_MS);
}

static void end_round(struct haproxy_backend *backend)
{
    backend->state.is_applied = true;
    if (backend->is_draining && backend->round.old_load == 0 && !backend->round.has_missed)
        backend->state.is_drained = true;
    if (backend->is_draining || backend->round.has_missed)
        timer_set(backend->timer, ROUND_PAUSE_MS);
    else if (backend->round.rescues)
        timer_set(backend->timer, backend->rescue_until_ms - clock_now_ms());
    else if (backend->reload_at_ms != 0)
        timer_set(backend->timer, backend->reload_at_ms - clock_now_ms());
    backend->on_round(backend->context);
}

static void tell_next(struct haproxy_backend *backend);

static void on_told(const char *answer, void *context)
{
    struct haproxy_backend *backend = context;
    /* A worker that has ended meanwhile is not in the next round's list. */
    if (!answer || !master_add_load(answer, !backend->state.slot, &backend->round.old_load))
        backend->round.has_missed = true;
    tell_next(backend);
}

static void tell_next(struct haproxy_backend *backend)
{
    if (backend->round.told == backend->round.workers.count) {
        end_round(backend);
        return;
    }
    const char *worker = backend->round.workers.items[backend->round.told++];
    struct backend_choice choice = {backend->state.slot, backend->round.rescues,
                                    backend->authorities_hash};
    ask(backend, master_set_backend(&backend->round.arena, backend->plan, worker, choice), on_told);
}

static void on_listed(const char *answer, void *context)
{
    struct haproxy_backend *backend = context;
    if (answer)
        backend->state.has_failed_reload = master_read_reload_failure(answer);
    if (answer && backend->state.has_failed_reload && backend->reload_at_ms == 0) {
        log_warning("HAProxy could not reload, and its own lines say why; trying again in %d s",
                    RELOAD_RETRY_MS / 1000);
        backend->reload_at_ms = clock_now_ms() + RELOAD_RETRY_MS;
    }
    arena_clear(&backend->round.arena);
    backend->round.workers = master_read_workers(&backend->round.arena, answer);
    backend->round.told = 0;
    backend->round.has_missed = false;
    backend->round.old_load = 0;
    backend->round.rescues = clock_now_ms() < backend->rescue_until_ms;
    if (backend->round.workers.count > 0)
        tell_next(backend);
    else
        timer_set(backend->timer, ROUND_PAUSE_MS);
}

static void on_reloaded(const char *answer, void *context)
{
    struct haproxy_backend *backend = context;
    if (answer && !master_read_busy(answer))
        backend->reload_at_ms = 0;
    timer_set(backend->timer, backend->reload_at_ms ? ROUND_PAUSE_MS : 0);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct haproxy_backend *backend = context;
    if (backend->is_paused)
        return;
    if (backend->reload_at_ms != 0 && clock_now_ms() >= backend->reload_at_ms)
        ask(backend, "reload", on_reloaded);
    else
        ask(backend, "show proc", on_listed);
}

void haproxy_backend_set_trust(struct haproxy_backend *backend, const struct plan *plan,
                               uint64_t authorities_hash)
{
    backend->plan = plan;
    backend->authorities_hash = authorities_hash;
}

void haproxy_backend_set_paused(struct haproxy_backend *backend, bool is_paused)
{
    if (is_paused != backend->is_paused)
        start_over(backend);
    backend->is_paused = is_paused;
}

void haproxy_backend_reload(struct haproxy_backend *backend)
{
    backend->reload_at_ms = clock_now_ms();
    backend->state.is_applied = false;
    start_over(backend);
}

void haproxy_backend_point(struct haproxy_backend *backend, int slot, bool rescues)
{
    backend->state.slot = slot;
    backend->state.is_applied = false;
    backend->rescue_until_ms = rescues ? clock_now_ms() + RESCUE_MS : 0;
    start_over(backend);
}

void haproxy_backend_set_draining(struct haproxy_backend *backend, bool is_draining)
{
    backend->is_draining = is_draining;
    backend->state.is_drained = false;
}

struct backend_state haproxy_backend_state(const struct haproxy_backend *backend)
{
    return backend->state;
}

struct haproxy_backend *haproxy_backend_new(struct event_base *loop, const struct runtime *folder,
                                            int slot, void (*on_round)(void *context),
                                            void *context)
{
    struct haproxy_backend *backend = memory_alloc(sizeof *backend);
    *backend =
        (struct haproxy_backend){.loop = loop,
                                 .folder = folder,
                                 .on_round = on_round,
                                 .context = context,
                                 .state.slot = slot,
                                 .is_paused = true,
                                 .timer = memory_check(evtimer_new(loop, on_timer, backend))};
    return backend;
}

void haproxy_backend_free(struct haproxy_backend *backend)
{
    line_request_cancel(&backend->request);
    event_free(backend->timer);
    arena_clear(&backend->round.arena);
    free(backend);
}

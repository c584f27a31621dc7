#include "launcher/supervisor/systemd_notify.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    RESEND_MS = 5000, /* for what a full socket did not take */
    STOP_MARGIN_MS = 20000,
    RELOAD_TIMEOUT_MS = 15000,
};

struct systemd_notify {
    const struct notify *socket;
    const struct status_sources *sources;
    struct event *timer;
    int64_t deadline_ms; /* for all to be ready after a reload */

    /* What systemd has been told. */
    char *status;
    uint64_t reloads;
    bool is_ready;
    bool has_been_ready;
    bool is_stopping;
};

static bool send_stopping(const struct systemd_notify *systemd)
{
    const struct plan *plan = reload_plan(systemd->sources->reload);
    int64_t needed_ms = STOP_MARGIN_MS;
    for (enum role role = 0; role < ROLE_SPARE; role++)
        if (!child_type_of(role)->is_client ||
            service_status(services_get(systemd->sources->services, role)).pid)
            needed_ms += child_type_of(role)->stop_timeout_ms(plan);
    AUTO_FREE char *message =
        memory_format("STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRId64, needed_ms * 1000);
    return notify_send(systemd->socket, message);
}

/* Before the first READY there is nothing to reload, as systemd sees it. */
static void send_readiness(struct systemd_notify *systemd)
{
    const struct status_sources *sources = systemd->sources;
    uint64_t reloads = reload_history(sources->reload)->begun;
    if (systemd->reloads != reloads) {
        AUTO_FREE char *message =
            memory_format("RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_now_us());
        if (systemd->has_been_ready && !notify_send(systemd->socket, message))
            return;
        systemd->reloads = reloads;
        systemd->is_ready = false;
    }
    if (systemd->is_ready || reload_is_under_way(sources->reload)) {
        systemd->deadline_ms = 0;
        return;
    }
    /* systemd holds back the next reload until this one has ended, and that one may be the cure. */
    if (systemd->has_been_ready && systemd->deadline_ms == 0)
        systemd->deadline_ms = clock_now_ms() + RELOAD_TIMEOUT_MS;
    if (lifecycle_is_ready(&sources->state->lifecycle) ||
        (systemd->has_been_ready && clock_now_ms() >= systemd->deadline_ms))
        systemd->is_ready = notify_send(systemd->socket, "READY=1");
    systemd->has_been_ready |= systemd->is_ready;
}

void systemd_notify_update(struct systemd_notify *systemd)
{
    if (!systemd)
        return;
    AUTO_ARENA struct arena arena = {0};
    const char *status = status_summary(&arena, systemd->sources);
    if (!text_equal(status, systemd->status) &&
        notify_send(systemd->socket, arena_format(&arena, "STATUS=%s", status)))
        memory_set_text(&systemd->status, status);
    if (systemd->sources->state->lifecycle.goal == GOAL_RUN)
        send_readiness(systemd);
    else if (!systemd->is_stopping)
        systemd->is_stopping = send_stopping(systemd);
}

/* The watchdog is for davit's own loop. A stuck child is davit's to replace. */
static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct systemd_notify *systemd = context;
    if (systemd->socket->watchdog_ms > 0)
        notify_send(systemd->socket, "WATCHDOG=1");
    systemd_notify_update(systemd);
}

struct systemd_notify *systemd_notify_new(struct event_base *loop, const struct notify *socket,
                                          const struct status_sources *sources)
{
    if (socket->address_length == 0)
        return NULL;
    struct systemd_notify *systemd = memory_alloc(sizeof *systemd);
    systemd->socket = socket;
    systemd->sources = sources;
    systemd->timer = memory_check(event_new(loop, -1, EV_PERSIST, on_timer, systemd));
    timer_set(systemd->timer,
              socket->watchdog_ms > 0 ? MIN(socket->watchdog_ms / 3 + 1, RESEND_MS) : RESEND_MS);
    return systemd;
}

void systemd_notify_free(struct systemd_notify *systemd)
{
    if (!systemd)
        return;
    event_free(systemd->timer);
    free(systemd->status);
    free(systemd);
}

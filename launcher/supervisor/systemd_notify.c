#include "launcher/supervisor/launch.h"
#include "launcher/supervisor/parts.h"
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

static bool send_stopping(const struct supervisor *supervisor)
{
    int64_t needed_ms = STOP_MARGIN_MS;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        needed_ms += launch_grace_ms(supervisor->current->plan, role);
    AUTO_FREE char *message =
        memory_format("STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRId64, needed_ms * 1000);
    return notify_send(&supervisor->given->notify, message);
}

/* Before the first READY there is nothing to reload, as systemd sees it. */
static void send_readiness(struct supervisor *supervisor)
{
    struct bulletin *bulletin = &supervisor->bulletin;
    const struct notify *notify = &supervisor->given->notify;
    if (bulletin->reloads != supervisor->reload.begun) {
        AUTO_FREE char *message =
            memory_format("RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_now_us());
        if (bulletin->has_been_ready && !notify_send(notify, message))
            return;
        bulletin->reloads = supervisor->reload.begun;
        bulletin->is_ready = false;
    }
    if (bulletin->is_ready || reload_is_under_way(&supervisor->reload)) {
        bulletin->deadline_ms = 0;
        return;
    }
    /* systemd holds back the next reload until this one has ended, and that one may be the cure. */
    if (bulletin->has_been_ready && bulletin->deadline_ms == 0)
        bulletin->deadline_ms = clock_now_ms() + RELOAD_TIMEOUT_MS;
    if (lifecycle_is_ready(&supervisor->state) ||
        (bulletin->has_been_ready && clock_now_ms() >= bulletin->deadline_ms))
        bulletin->is_ready = notify_send(notify, "READY=1");
    bulletin->has_been_ready |= bulletin->is_ready;
}

void bulletin_update(struct supervisor *supervisor)
{
    struct bulletin *bulletin = &supervisor->bulletin;
    if (!bulletin->timer)
        return;
    AUTO_FREE char *status = snapshot_summary(supervisor);
    AUTO_FREE char *message = memory_format("STATUS=%s", status);
    if (!text_equal(status, bulletin->status) && notify_send(&supervisor->given->notify, message))
        memory_set_text(&bulletin->status, status);
    if (supervisor->state.wish == WISH_RUN)
        send_readiness(supervisor);
    else if (!bulletin->is_stopping)
        bulletin->is_stopping = send_stopping(supervisor);
}

/* The watchdog is for davit's own loop. A stuck child is davit's to replace. */
static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct supervisor *supervisor = context;
    if (supervisor->given->notify.watchdog_ms > 0)
        notify_send(&supervisor->given->notify, "WATCHDOG=1");
    bulletin_update(supervisor);
}

void bulletin_open(struct supervisor *supervisor)
{
    const struct notify *notify = &supervisor->given->notify;
    if (notify->address_length == 0)
        return;
    supervisor->bulletin.timer =
        memory_check(event_new(supervisor->loop, -1, EV_PERSIST, on_timer, supervisor));
    timer_set(supervisor->bulletin.timer,
              notify->watchdog_ms > 0 ? MIN(notify->watchdog_ms / 3 + 1, RESEND_MS) : RESEND_MS);
}

void bulletin_close(struct bulletin *bulletin)
{
    timer_free(&bulletin->timer);
    free(bulletin->status);
}

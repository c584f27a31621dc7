#include "launcher/supervisor/certificate_expiry.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/timer.h"
#include "lib/base/worker.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pem.h"

#include <stdlib.h>
#include <string.h>

enum {
    PERIOD_MS = 10 * 60 * 1000,
    FRESH_MS = 1000,
    WARNING_PERIOD_S = 24 * 3600,
};

struct expiry_entry {
    const struct plan_certificate *certificate;
    struct validity validity; /* as it was last readable */
    time_t warned;
};

struct certificate_expiry {
    const struct plan *plan;
    struct expiry_entry *items;
    size_t count;
    int64_t read_ms;
    struct event *timer;
    struct worker *worker;
    void (*on_change)(void *context);
    void *context;
};

static void read_entry(struct expiry_entry *entry)
{
    const struct plan_certificate *certificate = entry->certificate;
    FILE_CALL(certificate->path.text);
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer content = {0};
    struct http_peer peer = {0};
    struct error err;
    if (!file_is_regular(certificate->path.text))
        return;
    if (certificate->form != FORM_KUBECONFIG && file_read(certificate->path.text, &content, &err))
        peer.certificate = buffer_text(&content);
    if (certificate->form == FORM_KUBECONFIG)
        (void)kubeconfig_read_credential(&arena, certificate->path.text, &peer, &err);
    if (peer.certificate)
        (void)pem_read_validity(peer.certificate, certificate->form == FORM_BUNDLE, time(NULL),
                                &entry->validity, &err);
}

static void warn(struct expiry_entry *entry, time_t now)
{
    AUTO_ARENA struct arena arena = {0};
    const struct value *path = &entry->certificate->path;
    if (!pem_ends_soon(entry->validity, now) || now - entry->warned < WARNING_PERIOD_S)
        return;
    log_warning("%s: %s %s on %s; renew it", origin_format(&arena, path->origin), path->text,
                entry->validity.until < now ? "expired" : "expires",
                clock_date(entry->validity.until).text);
    entry->warned = now;
}

static bool read_entries(struct worker_job *job, struct error *err)
{
    (void)err;
    const struct plan *plan = job->input;
    for (size_t i = 0; i < plan->certificates.count; i++)
        read_entry((struct expiry_entry *)job->data + i);
    return true;
}

static void on_read(struct worker_job *job, const char *failure, void *context)
{
    struct certificate_expiry *expiry = context;
    if (!failure)
        memcpy(expiry->items, job->data, expiry->count * sizeof *expiry->items);
    FOR_EACH(entry, expiry)
        warn(entry, time(NULL));
    expiry->on_change(expiry->context);
}

void certificate_expiry_refresh(struct certificate_expiry *expiry)
{
    if (expiry->worker || clock_now_ms() - expiry->read_ms < FRESH_MS)
        return;
    size_t size = expiry->count * sizeof *expiry->items;
    struct worker_job job = {.name = "reading the certificates",
                             .run = read_entries,
                             .on_done = on_read,
                             .context = expiry,
                             .input = expiry->plan};
    job.data = memcpy(arena_alloc(&job.arena, size), expiry->items, size);
    expiry->read_ms = clock_now_ms();
    worker_start(event_get_base(expiry->timer), &job, &expiry->worker);
}

bool certificate_expiry_is_reading(const struct certificate_expiry *expiry)
{
    return worker_is_moving(expiry->worker);
}

static void on_timer(evutil_socket_t fd, short what, void *expiry)
{
    (void)fd;
    (void)what;
    certificate_expiry_refresh(expiry);
}

struct certificate_expiry *certificate_expiry_new(struct event_base *loop,
                                                  void (*on_change)(void *context), void *context)
{
    struct certificate_expiry *expiry = memory_alloc(sizeof *expiry);
    expiry->timer = memory_check(event_new(loop, -1, EV_PERSIST, on_timer, expiry));
    expiry->on_change = on_change;
    expiry->context = context;
    timer_set(expiry->timer, PERIOD_MS);
    return expiry;
}

void certificate_expiry_follow(struct certificate_expiry *expiry, const struct plan *plan)
{
    time_t now = time(NULL);
    worker_cancel(&expiry->worker);
    expiry->plan = plan;
    free(expiry->items);
    expiry->items = memory_alloc((plan->certificates.count + 1) * sizeof *expiry->items);
    expiry->count = 0;
    expiry->read_ms = 0;
    FOR_EACH(certificate, &plan->certificates) {
        struct validity validity = {certificate->from, certificate->until};
        expiry->items[expiry->count++] =
            (struct expiry_entry){certificate, validity, pem_ends_soon(validity, now) ? now : 0};
    }
}

struct certificate_statuses certificate_expiry_status(struct arena *arena,
                                                      const struct certificate_expiry *expiry)
{
    struct certificate_statuses statuses = {0};
    FOR_EACH(entry, expiry)
        LIST_APPEND(arena, &statuses,
                    {entry->certificate->path.text, entry->validity.until,
                     pem_ends_soon(entry->validity, time(NULL))});
    return statuses;
}

void certificate_expiry_free(struct certificate_expiry *expiry)
{
    if (!expiry)
        return;
    worker_cancel(&expiry->worker);
    event_free(expiry->timer);
    free(expiry->items);
    free(expiry);
}

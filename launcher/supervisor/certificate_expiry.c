#include "launcher/supervisor/certificate_expiry.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/timer.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pem.h"

#include <stdlib.h>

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
    struct expiry_entry *items;
    size_t count;
    int64_t read_ms;
    struct event *timer;
};

static void read_entry(struct expiry_entry *entry)
{
    const struct plan_certificate *certificate = entry->certificate;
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

static void refresh(struct certificate_expiry *expiry)
{
    if (clock_now_ms() - expiry->read_ms < FRESH_MS)
        return;
    expiry->read_ms = clock_now_ms();
    FOR_EACH(entry, expiry) {
        read_entry(entry);
        warn(entry, time(NULL));
    }
}

static void on_timer(evutil_socket_t fd, short what, void *expiry)
{
    (void)fd;
    (void)what;
    refresh(expiry);
}

struct certificate_expiry *certificate_expiry_new(struct event_base *loop)
{
    struct certificate_expiry *expiry = memory_alloc(sizeof *expiry);
    expiry->timer = memory_check(event_new(loop, -1, EV_PERSIST, on_timer, expiry));
    timer_set(expiry->timer, PERIOD_MS);
    return expiry;
}

void certificate_expiry_follow(struct certificate_expiry *expiry, const struct plan *plan)
{
    time_t now = time(NULL);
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
                                                      struct certificate_expiry *expiry)
{
    struct certificate_statuses statuses = {0};
    refresh(expiry);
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
    event_free(expiry->timer);
    free(expiry->items);
    free(expiry);
}

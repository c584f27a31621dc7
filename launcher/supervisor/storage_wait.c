#include "launcher/supervisor/storage_wait.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/timer.h"
#include "lib/base/worker.h"
#include "lib/kube/etcd_maintenance.h"
#include "patches/storage.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ROUND_PAUSE_MS = 250,
    ATTEMPT_TIMEOUT_MS = 3000,
    REPORT_MS = 10000,
};

struct storage_wait {
    struct event_base *loop;
    struct http_client *http;
    void (*on_up)(void *context);
    void *context;

    enum storage_stage stage;
    struct arena arena;
    struct etcd_endpoints endpoints;
    size_t attempts;
    char problem[512];
    int64_t next_report_ms;
    struct worker *worker; /* reads the credentials */
    struct event *timer;
    struct api_call call;
    struct etcd_maintenance maintenance; /* asks for the version */
};

static void note_up(struct storage_wait *wait)
{
    storage_wait_end(wait, STORAGE_UP);
    wait->on_up(wait->context);
}

static const struct http_peer *current_endpoint(const struct storage_wait *wait)
{
    return &wait->endpoints.items[wait->attempts % wait->endpoints.count];
}

/* A store that does not tell its version is served as it would be without davit. */
static void on_status(const char *failure, void *wait)
{
    (void)failure;
    note_up(wait);
}

static void on_reply(const struct api_reply *reply, void *context)
{
    struct storage_wait *wait = context;
    if (reply->status == 200) {
        etcd_maintenance_start(&wait->maintenance, current_endpoint(wait), ETCD_READ_STATUS);
        return;
    }
    /* A failure of TLS does not pass with time, and kube-apiserver explains it best. */
    if (!reply->unreachable && reply->status != 503) {
        note_up(wait);
        return;
    }
    snprintf(wait->problem, sizeof wait->problem, "%s: %s", current_endpoint(wait)->url,
             reply->failure);
    bool has_tried_all = ++wait->attempts % wait->endpoints.count == 0;
    if (has_tried_all && clock_now_ms() >= wait->next_report_ms) {
        log_info("waiting for etcd: %s", wait->problem);
        wait->next_report_ms = clock_now_ms() + REPORT_MS;
    }
    timer_set(wait->timer, has_tried_all ? ROUND_PAUSE_MS : 0);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct storage_wait *wait = context;
    struct api_request request = {.path = ETCD_PROBE_QUORUM,
                                  .timeout_ms = ATTEMPT_TIMEOUT_MS,
                                  .on_reply = on_reply,
                                  .context = wait};
    etcd_send_probe(&(struct api){wait->http, current_endpoint(wait)}, &request, &wait->call);
}

static void on_read(struct worker_job *job, const char *failure, void *context)
{
    struct storage_wait *wait = context;
    const struct etcd_endpoints *endpoints = failure ? NULL : job->data;
    if (!endpoints || endpoints->count == 0) {
        note_up(wait);
        return;
    }
    wait->endpoints = *endpoints;
    arena_move(&wait->arena, &job->arena);
    wait->timer = memory_check(evtimer_new(wait->loop, on_timer, wait));
    event_active(wait->timer, EV_TIMEOUT, 0);
}

void storage_wait_start(struct storage_wait *wait, const struct plan *plan)
{
    struct worker_job job = {.name = "reading etcd's credentials",
                             .run = storage_run_reading,
                             .on_done = on_read,
                             .context = wait,
                             .input = plan};
    storage_wait_end(wait, STORAGE_AWAITED);
    wait->attempts = 0;
    wait->maintenance.status = (struct etcd_status){0};
    wait->next_report_ms = 0;
    snprintf(wait->problem, sizeof wait->problem, "no answer");
    worker_start(wait->loop, &job, &wait->worker);
}

void storage_wait_end(struct storage_wait *wait, enum storage_stage stage)
{
    wait->stage = stage;
    worker_cancel(&wait->worker);
    api_cancel(&wait->call);
    etcd_maintenance_cancel(&wait->maintenance);
    timer_free(&wait->timer);
    arena_clear(&wait->arena);
}

enum storage_stage storage_wait_stage(const struct storage_wait *wait)
{
    return wait->stage;
}

const char *storage_wait_problem(const struct storage_wait *wait)
{
    return wait->problem;
}

const char *storage_wait_version(const struct storage_wait *wait)
{
    return wait->maintenance.status.version;
}

struct storage_wait *storage_wait_new(struct event_base *loop, struct http_client *http,
                                      void (*on_up)(void *context), void *context)
{
    struct storage_wait *wait = memory_alloc(sizeof *wait);
    *wait = (struct storage_wait){.loop = loop, .http = http, .on_up = on_up, .context = context};
    wait->maintenance =
        (struct etcd_maintenance){.http = http, .on_done = on_status, .context = wait};
    return wait;
}

void storage_wait_free(struct storage_wait *wait)
{
    if (wait)
        storage_wait_end(wait, STORAGE_UNASKED);
    free(wait);
}

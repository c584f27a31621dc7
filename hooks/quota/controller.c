/* Cluster quota. Once it is set up, it is driven by the watches, the reviews and a tick. */
#include "hooks/quota/controller.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"

#include <stdlib.h>

enum {
    TICK_MS = 250,
    CALM_TICK_MS = 2000,
    BUSY_MS = 3000,
};

void office_stir(struct office *office)
{
    if (office->busy_until_ms == 0)
        timer_set(office->tick, TICK_MS);
    office->busy_until_ms = clock_now_ms() + BUSY_MS;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct office *office = context;
    bool is_waiting = office->reviews || office->hook->health != HOOK_READY;
    if (is_waiting || office->term != lease_term(office->lease))
        office_stir(office);
    if (clock_now_ms() >= office->busy_until_ms)
        office->busy_until_ms = 0;
    timer_set(office->tick, office->busy_until_ms ? TICK_MS : CALM_TICK_MS);
    holder_tick(office);
    publisher_run(office);
    rounds_wake(office);
}

static void start(struct hook *hook)
{
    struct office *office = hook->state;
    if (hook->is_skipped || !hook->context->plan->enforces_quota)
        return;
    office->hook = hook;
    office->limited = json_object();
    office->enforced = json_object();
    office->probed = json_object();
    office->round = memory_check(evtimer_new(hook->context->loop, rounds_run, office));
    office->tick = memory_check(evtimer_new(hook->context->loop, on_tick, office));
    office_stir(office);
}

static void stop(struct hook *hook)
{
    struct office *office = hook->state;
    if (!office->hook)
        return;
    while (office->reviews)
        webhook_answer(office, office->reviews, 503, "davit is stopping");
    server_stop(office->server);
    holder_stop(office);
    api_cancel(&office->publishing);
    books_close(office);
    event_free(office->round);
    event_free(office->tick);
    json_decref(office->limited);
    json_decref(office->enforced);
    json_decref(office->probed);
    free(office->publishing_name);
    free(office->certificate);
}

const struct hook_type quota_hook = {
    .name = "quota.openshift.io-clusterquotamapping",
    .guards_writes = true,
    .state_size = sizeof(struct office),
    .start = start,
    .stop = stop,
    .run = setup_run,
    .add_metrics = webhook_add_metrics,
};

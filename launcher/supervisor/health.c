#include "launcher/supervisor/health.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/timer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    STARTING_POLL_MS = 20,
    STARTING_POLL_SHARE = 100, /* later, the pause is this part of the time waited so far */
    REFUSED_POLL_MS = 1000,    /* the server logs each refusal */
    UNHEALTHY_POLL_MS = 500,
    ATTEMPT_TIMEOUT_MS = 10000,
    REPORT_MS = 10000,
    /* A token can be refused for a moment, while the server fills its caches. */
    REFUSAL_TIMEOUT_MS = 8000,
};

enum health_question {
    ASK_READY,
    ASK_SETTLED,
    ASK_HEALTHY,
    ASK_ALIVE,
};

struct health {
    struct health_settings settings;
    char problem[512]; /* what the last attempt ran into; "" if it passed */
    enum health_question question;
    bool has_answered;
    bool is_patient;
    int misses; /* of `alive`, in a row */
    int64_t started_ms;
    int64_t asked_ms;         /* when `healthy` was last asked */
    int64_t failing_since_ms; /* 0 unless it is refused, or not alive */
    int64_t next_report_ms;
    struct event *timer;
    struct api_call call;
};

static void ask_after(struct health *health, enum health_question question, int64_t delay_ms)
{
    health->question = question;
    timer_set(health->timer, delay_ms);
}

static int64_t period_ms(const struct health *health)
{
    return health->settings.timeout_ms > 0
               ? MIN(health->settings.paths->period_ms, health->settings.timeout_ms / 2)
               : health->settings.paths->period_ms;
}

static void set_problem(struct health *health, const char *problem)
{
    snprintf(health->problem, sizeof health->problem, "%s",
             problem ? health->settings.explain(problem, health->settings.context) : "");
}

static void report(const struct health *health, enum health_event event)
{
    health->settings.on_event(event, health->settings.context);
}

static void note_refusal(struct health *health)
{
    if (health->failing_since_ms == 0)
        health->failing_since_ms = clock_now_ms();
    bool is_final = clock_now_ms() - health->failing_since_ms >= REFUSAL_TIMEOUT_MS;
    if (!is_final)
        ask_after(health, health->question, REFUSED_POLL_MS);
    report(health, is_final ? HEALTH_REFUSED : HEALTH_DISTRUSTED);
}

static void note_not_ready(struct health *health, const struct api_reply *reply)
{
    set_problem(health, reply->failure);
    if (reply->untrusted) {
        note_refusal(health);
        return;
    }
    health->failing_since_ms = 0;
    if (clock_now_ms() >= health->next_report_ms) {
        log_info("still waiting for %s: %s", health->settings.name, health->problem);
        health->next_report_ms = clock_now_ms() + REPORT_MS;
    }
    int64_t pause_ms = (clock_now_ms() - health->started_ms) / STARTING_POLL_SHARE;
    ask_after(health, health->question, MIN(MAX(pause_ms, STARTING_POLL_MS), UNHEALTHY_POLL_MS));
    if (reply->status != 0 && !health->has_answered) {
        health->has_answered = true;
        report(health, HEALTH_SERVING);
    }
}

static void on_starting_reply(const struct api_reply *reply, void *context)
{
    struct health *health = context;
    if (reply->failure && !(reply->status == 403 && health->question == ASK_SETTLED)) {
        note_not_ready(health, reply);
    } else if (health->question == ASK_READY && health->settings.paths->settled) {
        ask_after(health, ASK_SETTLED, 0);
    } else {
        set_problem(health, NULL);
        health->failing_since_ms = 0;
        ask_after(health, ASK_HEALTHY, period_ms(health));
        report(health, HEALTH_READY);
    }
}

static void note_alive(struct health *health)
{
    health->misses = 0;
    health->failing_since_ms = 0;
}

static void on_healthy_reply(const struct api_reply *reply, void *context)
{
    struct health *health = context;
    bool has_changed = !reply->failure != (*health->problem == '\0');
    set_problem(health, reply->failure);
    if (!reply->failure)
        note_alive(health);
    ask_after(health, reply->failure ? ASK_ALIVE : ASK_HEALTHY,
              reply->failure ? 0 : period_ms(health));
    if (reply->untrusted)
        report(health, HEALTH_DISTRUSTED);
    if (has_changed)
        report(health, HEALTH_CHANGED);
}

/* A server that throttles us or refuses our credential is alive, and a restart would not help. Nor
 * would it if we could not ask. One miss is never enough, because it may be we who stood still. */
static void on_alive_reply(const struct api_reply *reply, void *context)
{
    struct health *health = context;
    if (health->is_patient || reply->untrusted || reply->is_own_fault ||
        (reply->status != 0 && reply->status < 500))
        note_alive(health);
    else if (health->misses++ == 0)
        health->failing_since_ms = health->asked_ms;
    if (health->settings.timeout_ms > 0 && health->misses > 1 &&
        clock_now_ms() - health->failing_since_ms >= health->settings.timeout_ms) {
        set_problem(health, reply->failure);
        report(health, HEALTH_DEAD);
    } else {
        ask_after(health, ASK_HEALTHY, reply->untrusted ? period_ms(health) : UNHEALTHY_POLL_MS);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct health *health = context;
    const struct probe_paths *paths = health->settings.paths;
    /* Two rounds of both questions use up the timeout. */
    int share_ms = health->settings.timeout_ms > 0 ? (int)(health->settings.timeout_ms / 4)
                                                   : ATTEMPT_TIMEOUT_MS;
    const struct api_request requests[] = {
        [ASK_READY] = {.path = paths->ready,
                       .timeout_ms = ATTEMPT_TIMEOUT_MS,
                       .on_reply = on_starting_reply},
        [ASK_SETTLED] = {.path = paths->settled,
                         .timeout_ms = ATTEMPT_TIMEOUT_MS,
                         .on_reply = on_starting_reply},
        [ASK_HEALTHY] = {.path = paths->healthy,
                         .timeout_ms = MIN(share_ms, ATTEMPT_TIMEOUT_MS),
                         .on_reply = on_healthy_reply},
        [ASK_ALIVE] = {.path = paths->alive, .timeout_ms = share_ms, .on_reply = on_alive_reply},
    };
    struct api_request request = requests[health->question];
    request.context = health;
    if (health->question == ASK_HEALTHY)
        health->asked_ms = clock_now_ms();
    (paths->send ? paths->send : api_send)(&health->settings.api, &request, &health->call);
}

void health_set_paths(struct health *health, const struct probe_paths *paths)
{
    health->settings.paths = paths;
}

void health_start(struct health *health)
{
    health_stop(health);
    note_alive(health);
    health->has_answered = false;
    health->started_ms = clock_now_ms();
    health->next_report_ms = clock_now_ms() + REPORT_MS;
    set_problem(health, "no answer");
    health->timer = memory_check(evtimer_new(health->settings.loop, on_timer, health));
    ask_after(health, ASK_READY, STARTING_POLL_MS);
}

void health_doubt(struct health *health, const char *reason)
{
    api_cancel(&health->call);
    set_problem(health, reason);
    ask_after(health, ASK_HEALTHY, UNHEALTHY_POLL_MS);
}

void health_set_patient(struct health *health, bool is_patient)
{
    health->is_patient = is_patient;
}

void health_stop(struct health *health)
{
    api_cancel(&health->call);
    timer_free(&health->timer);
}

const char *health_problem(const struct health *health)
{
    return health->problem;
}

struct health *health_new(const struct health_settings *settings)
{
    struct health *health = memory_alloc(sizeof *health);
    health->settings = *settings;
    return health;
}

void health_free(struct health *health)
{
    health_stop(health);
    free(health);
}

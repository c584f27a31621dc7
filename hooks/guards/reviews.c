#include "hooks/guards/reviews.h"

#include "hooks/common/crd.h"
#include "hooks/webhook/registration.h"
#include "lib/base/clock.h"
#include "lib/base/prometheus.h"
#include "lib/base/timer.h"
#include "lib/kube/json_patch.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    REVIEW_TIMEOUT_MS = 8000, /* within the ten seconds that kube-apiserver gives us */
    FIRST_PAUSE_MS = 5,
    MAX_PAUSE_MS = 250,
};

enum result {
    RESULT_ALLOWED,
    RESULT_DENIED,
    RESULT_ERROR,
    RESULT_COUNT,
};

struct pending {
    struct reviews *reviews;
    struct webhook_review *review;
    struct guard_request request;
    enum guard_phase phase;
    int64_t arrived_us;
    struct lookup *lookup;
    struct judgement judgement; /* the last */
    struct event *timer;
    int64_t pause_ms;
    struct pending *prev;
    struct pending *next;
};

struct reviews {
    const struct hook_context *context;
    const struct fact_sources *sources;
    struct pins *pins;
    struct pending *pending;
    struct histogram latencies[GUARD_COUNT][GUARD_PHASES][RESULT_COUNT];
};

static void count(const struct pending *pending, enum result last_result)
{
    const struct judgement *judgement = &pending->judgement;
    int64_t latency_us = clock_now_us() - pending->arrived_us;
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        bool is_cause = last_result != RESULT_ALLOWED && id == judgement->guard;
        if (is_cause || judgement->has_run[id])
            prometheus_observe(
                &pending->reviews->latencies[id][pending->phase][is_cause ? last_result : 0],
                latency_us);
    }
}

static void release(struct pending *pending)
{
    DL_DELETE(pending->reviews->pending, pending);
    lookup_free(pending->lookup);
    judgement_clear(&pending->judgement);
    timer_free(&pending->timer);
    free(pending);
}

static void refuse(struct pending *pending, enum result result, int code, const char *message)
{
    count(pending, result);
    webhook_respond(pending->review,
                    &(struct webhook_response){code, message, .audit = pending->judgement.audit});
    release(pending);
}

static void allow(struct pending *pending)
{
    const struct judgement *judgement = &pending->judgement;
    json_auto_t *patch =
        judgement->object ? json_patch_make(pending->request.object, judgement->object) : NULL;
    if (judgement->has_run[GUARD_LOCAL_APISERVICES] && json_array_size(patch) > 0)
        pins_report(pending->reviews->pins, pending->request.name);
    count(pending, RESULT_ALLOWED);
    webhook_respond(pending->review, &(struct webhook_response){WEBHOOK_ALLOWED, .patch = patch,
                                                                .audit = judgement->audit,
                                                                .warnings = judgement->warnings,
                                                                .grants = judgement->grants});
    release(pending);
}

static int64_t time_left_ms(const struct pending *pending)
{
    return REVIEW_TIMEOUT_MS - (clock_now_us() - pending->arrived_us) / 1000;
}

static void on_timer(evutil_socket_t fd, short what, void *context);

/* With no request under way, it waits for something to change: an allocation, or a cache. */
static void wait_for_facts(struct pending *pending)
{
    if (!pending->timer)
        pending->timer =
            memory_check(evtimer_new(pending->reviews->context->loop, on_timer, pending));
    int64_t delay_ms = time_left_ms(pending);
    if (!lookup_is_busy(pending->lookup)) {
        pending->pause_ms = MAX(FIRST_PAUSE_MS, MIN(2 * pending->pause_ms, MAX_PAUSE_MS));
        delay_ms = MIN(delay_ms, pending->pause_ms);
    }
    timer_set(pending->timer, delay_ms);
}

static void judge(struct pending *pending)
{
    struct judgement *judgement = &pending->judgement;
    struct facts facts = lookup_begin_run(pending->lookup);
    facts.pinned_groups = crd_pinned_groups(pending->reviews->context);
    judgement_clear(judgement);
    guards_judge(pending->reviews->context->inputs.plan->guards, pending->phase, &pending->request,
                 &facts, judgement);
    if (judgement->verdict == VERDICT_ALLOW)
        allow(pending);
    else if (judgement->verdict == VERDICT_DENY)
        refuse(pending, RESULT_DENIED, judgement->code, judgement->message);
    else if (time_left_ms(pending) <= 0)
        refuse(pending, RESULT_ERROR, judgement->code, judgement->message);
    else if (pending->pause_ms > 0 && webhook_review_is_in_the_way(pending->review))
        refuse(pending, RESULT_ERROR, WEBHOOK_TRY_AGAIN, judgement->message);
    else
        wait_for_facts(pending);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct pending *pending = context;
    /* The last run keeps what it knows, so that it can say what it was waiting for. */
    if (time_left_ms(pending) > MAX_PAUSE_MS && !webhook_review_is_in_the_way(pending->review))
        lookup_distrust(pending->lookup);
    judge(pending);
}

static void on_looked_up(const char *failure, bool may_pass, void *context)
{
    struct pending *pending = context;
    if (!failure) {
        judge(pending);
    } else if (may_pass && time_left_ms(pending) > 2 * (int64_t)MAX_PAUSE_MS) {
        wait_for_facts(pending);
    } else {
        AUTO_FREE char *message = memory_format("%s cannot judge the request: %s",
                                                guard_of(pending->judgement.guard)->name, failure);
        refuse(pending, RESULT_ERROR, 503, message);
    }
}

void reviews_add(struct reviews *reviews, enum guard_phase phase, struct webhook_review *review,
                 const json_t *request)
{
    struct guard_request read;
    struct error err;
    if (phase == GUARD_AUTHORIZE ? !guard_request_read_access((json_t *)request, &read, &err)
                                 : !guard_request_read(request, &read, &err)) {
        webhook_reject(review, err.text);
        return;
    }
    if (phase != GUARD_AUTHORIZE && registration_defers(reviews->context, request)) {
        webhook_answer(review, WEBHOOK_TRY_AGAIN,
                       "davit must first register its rules for this API group; try again");
        return;
    }
    struct pending *pending = memory_alloc(sizeof *pending);
    *pending = (struct pending){reviews, review, read, phase, .arrived_us = clock_now_us()};
    pending->lookup = lookup_new(reviews->sources, read.namespace, on_looked_up, pending);
    DL_APPEND(reviews->pending, pending);
    judge(pending);
}

struct series {
    const char *labels;
    const struct histogram *latency;
};

void reviews_add_metrics(const struct reviews *reviews, struct buffer *text)
{
    static const char *const phases[GUARD_PHASES] = {"mutate", "validate", "authorize"};
    static const char *const results[RESULT_COUNT] = {"allowed", "denied", "error"};
    static const char counter[] = "davit_guard_decisions_total";
    static const char histogram[] = "davit_guard_decision_seconds";
    AUTO_ARENA struct arena arena = {0};
    struct {
        struct series *items;
        size_t count;
    } all = {0};
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        const struct guard *guard = guard_of(id);
        for (enum guard_phase phase = 0; phase < GUARD_PHASES; phase++) {
            if (!reviews->context->inputs.plan->guards->is_on[id] || !guard_has_phase(guard, phase))
                continue;
            for (enum result result = 0; result < RESULT_COUNT; result++)
                LIST_APPEND(&arena, &all,
                            {arena_format(&arena, "guard=\"%s\",phase=\"%s\",result=\"%s\"",
                                          guard->name, phases[phase], results[result]),
                             &reviews->latencies[id][phase][result]});
        }
    }
    prometheus_describe(text, counter, "Decisions of the guards.");
    FOR_EACH(series, &all)
        prometheus_add_labelled(text, counter, series->labels, (int64_t)series->latency->count);
    prometheus_describe_histogram(text, histogram, "From a review's arrival to its answer.");
    FOR_EACH(series, &all)
        prometheus_add_histogram(text, histogram, series->labels, series->latency);
}

static void refuse_all(void *resource)
{
    const struct reviews *reviews = resource;
    for (struct pending *next = reviews->pending; next;) {
        struct pending *pending = next;
        next = pending->next;
        refuse(pending, RESULT_ERROR, WEBHOOK_TRY_AGAIN, "this server is stopping; try again");
    }
}

struct reviews *reviews_new(struct hook *hook, const struct fact_sources *sources,
                            struct pins *pins)
{
    struct reviews *reviews = arena_alloc(&hook->arena, sizeof *reviews);
    reviews->context = hook->context;
    reviews->sources = sources;
    reviews->pins = pins;
    return hook_own(hook, reviews, refuse_all);
}

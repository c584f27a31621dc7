#include "hooks/quota/controller.h"

#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    MAX_LIMITED = 500
};

static const int64_t bucket_limits_us[LATENCY_BUCKETS] = {1000,  2500,   5000,   10000,
                                                          25000, 100000, 500000, 5000000};

/* A status of 200 allows. */
static struct server_response format_answer(const char *uid, int status, const char *message)
{
    json_t *refusal = status == 200 ? NULL
                                    : json_pack("{s:i, s:s*, s:o}", "code", status, "reason",
                                                status == 403 ? "Forbidden" : NULL, "message",
                                                json_printable(message));
    json_auto_t *review = json_pack("{s:s, s:s, s:{s:s, s:b, s:o*}}", "apiVersion",
                                    "admission.k8s.io/v1", "kind", "AdmissionReview", "response",
                                    "uid", uid, "allowed", status == 200, "status", refusal);
    AUTO_FREE char *text = json_dumps(review, JSON_COMPACT);
    struct server_response response = {.status = 200, .content_type = "application/json"};
    buffer_add_text(&response.body, text);
    return response;
}

static void count_decision(struct office *office, int status, int64_t latency_us)
{
    enum decision refusal = status == 403 ? DECISION_DENIED : DECISION_ERROR;
    office->decisions[status == 200 ? DECISION_ALLOWED : refusal]++;
    office->latency_sum_us += latency_us;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        office->latency_buckets[i] += latency_us <= bucket_limits_us[i];
}

void webhook_answer(struct office *office, struct review *review, int status, const char *message)
{
    struct server_response response = format_answer(review->uid, status, message);
    server_reply(review->exchange, &response);
    count_decision(office, status, clock_now_us() - review->arrived_us);
    DL_DELETE(office->reviews, review);
    quota_request_clear(&review->request);
    buffer_clear(&review->message);
    json_decref(review->consulted);
    json_decref(review->charged);
    free(review->uid);
    free(review);
}

/* Each costs the holder a watch, and has its name in an annotation of the registration. */
static bool check_room(const struct office *office, const struct quota_spec *spec,
                       struct error *err)
{
    json_auto_t *limited = json_copy(office->limited);
    FOR_EACH(limit, &spec->hard)
        if (footprint_resource_of(limit->name))
            json_object_set(limited, footprint_resource_of(limit->name), json_true());
    return json_object_size(limited) <=
               MAX((size_t)MAX_LIMITED, json_object_size(office->limited)) ||
           error_set(err,
                     "spec.quota.hard: all quotas together may limit %d kinds of object; remove "
                     "some count/ names",
                     MAX_LIMITED);
}

static struct server_response validate_quota(const struct office *office, const json_t *request)
{
    const char *uid = json_text_at(request, "uid");
    struct quota_spec spec = {0};
    struct error err;
    /* One that was stored invalid must still be able to lose a label or a finalizer. */
    bool is_allowed =
        json_equal(json_at(request, "object.spec"), json_at(request, "oldObject.spec")) ||
        (quota_spec_read(json_at(request, "object"), &spec, &err) &&
         check_room(office, &spec, &err));
    quota_spec_clear(&spec);
    return format_answer(uid, is_allowed ? 200 : 422, is_allowed ? NULL : err.text);
}

static struct server_response refuse_request(struct office *office, const char *reason)
{
    struct server_response response = {.status = 400};
    buffer_format(&response.body, "%s\n", reason);
    count_decision(office, response.status, 0);
    return response;
}

static struct server_response answer_at_once(struct office *office, const char *uid, int status,
                                             const char *message)
{
    count_decision(office, status, 0);
    return format_answer(uid, status, message);
}

static struct server_response review_usage(struct office *office, struct server_exchange *exchange,
                                           const json_t *request)
{
    const char *uid = json_text_at(request, "uid");
    struct quota_request parsed;
    struct error err;
    if (text_equal(json_text_at(request, "userInfo.username"), OWN_USER))
        return answer_at_once(office, uid, 200, NULL);
    enum quota_reading reading = quota_request_read(request, time(NULL), &parsed, &err);
    if (reading == QUOTA_MALFORMED)
        return refuse_request(office, err.text);
    if (reading == QUOTA_TOO_LARGE)
        return answer_at_once(office, uid, 403, err.text);
    if (!quota_request_matters(&parsed)) {
        quota_request_clear(&parsed);
        return answer_at_once(office, uid, 200, NULL);
    }
    struct review *review = memory_alloc(sizeof *review);
    *review = (struct review){.exchange = exchange,
                              .uid = memory_copy_text(uid),
                              .arrived_us = clock_now_us(),
                              .request = parsed,
                              .consulted = json_object(),
                              .charged = json_object()};
    DL_APPEND(office->reviews, review);
    office_stir(office);
    rounds_wake(office);
    return (struct server_response){.is_deferred = true};
}

void webhook_serve(const struct server_request *request, struct server_response *response,
                   void *office)
{
    json_auto_t *review = json_decode(request->body, request->length);
    const json_t *inside = json_at(review, "request");
    const char *uid = json_text_at(inside, "uid");
    if (*uid == '\0')
        *response = refuse_request(office, "not an AdmissionReview");
    else if (text_equal(request->path, "/probe"))
        *response = format_answer(uid, 403, PROBE_REPLY);
    else if (text_equal(request->path, "/quotas"))
        *response = validate_quota(office, inside);
    else if (text_equal(request->path, "/usage"))
        *response = review_usage(office, request->exchange, inside);
    else
        *response = refuse_request(office, "no such webhook");
}

void webhook_add_metrics(const struct hook *hook, struct buffer *text)
{
    static const char *const results[DECISION_COUNT] = {"allowed", "denied", "error"};
    const struct office *office = hook->state;
    uint64_t total = 0;
    hook_describe_metric(text, "davit_quota_decisions_total", "counter",
                         "Reviews of usage, by result.");
    for (size_t i = 0; i < DECISION_COUNT; i++) {
        buffer_format(text, "davit_quota_decisions_total{result=\"%s\"} %" PRIu64 "\n", results[i],
                      office->decisions[i]);
        total += office->decisions[i];
    }
    hook_describe_metric(text, "davit_quota_decision_seconds", "histogram",
                         "From a review's arrival to its answer.");
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        buffer_format(text, "davit_quota_decision_seconds_bucket{le=\"%g\"} %" PRIu64 "\n",
                      (double)bucket_limits_us[i] / 1e6, office->latency_buckets[i]);
    buffer_format(text,
                  "davit_quota_decision_seconds_bucket{le=\"+Inf\"} %" PRIu64 "\n"
                  "davit_quota_decision_seconds_sum %.6f\n"
                  "davit_quota_decision_seconds_count %" PRIu64 "\n",
                  total, (double)office->latency_sum_us / 1e6, total);
    hook_describe_metric(text, "davit_quota_mapping_size", "gauge", "What the mapping holds.");
    buffer_format(text,
                  "davit_quota_mapping_size{of=\"namespaces\"} %zu\n"
                  "davit_quota_mapping_size{of=\"quotas\"} %zu\n"
                  "davit_quota_mapping_size{of=\"pairs\"} %zu\n",
                  map_count(&office->mapping.namespaces.parties),
                  map_count(&office->mapping.quotas.parties), office->mapping.pair_count);
    hook_describe_metric(text, "davit_quota_holder", "gauge",
                         "Whether this replica holds the Lease.");
    buffer_format(text, "davit_quota_holder %d\n", lease_term(office->lease) != 0);
}

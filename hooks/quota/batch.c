#include "hooks/quota/batch.h"

#include "admission/quota/decision.h"
#include "hooks/common/informer.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/prometheus.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    REVIEW_TIMEOUT_US = 8000000 /* within the ten seconds that kube-apiserver gives us */
};

static const struct collection all_resource_quotas = {
    .watch = {.path = "/api/v1/resourcequotas", .must_exist = true},
    .fields = {"spec.scopes", "spec.scopeSelector", "status.hard", "status.used"}};

enum result {
    RESULT_ALLOWED,
    RESULT_DENIED,
    RESULT_ERROR,
    RESULT_COUNT,
};

/* What this batch makes of one ledger. */
struct draft {
    const char *name;
    json_t *content; /* NULL if the ledger is not stored, or cannot be read */
    bool is_lost;
};

/* A review that waits for the ledgers. */
struct pending {
    struct webhook_review *review;
    int64_t arrived_us;
    struct quota_request request;
    const json_t *sent; /* the review's request, until its devices have been added */
    bool is_judged;     /* in the batch under way */
    enum quota_verdict verdict;
    struct buffer message;
    json_t *consulted; /* the names of the ledgers that the verdict rests on, as keys */
    json_t *charged;   /* and of those that it has charged in any batch */
    struct pending *prev;
    struct pending *next;
};

struct batch {
    struct hook *hook;
    const struct store *store;
    struct ledgers *ledgers;
    struct leader *leader;
    struct informer *namespace_quotas;
    struct event *start;
    struct pending *pending; /* the oldest first */
    struct map drafts;       /* by the name of the ledger */
    struct arena arena;      /* of the drafts */
    size_t writes_under_way;
    int64_t results[RESULT_COUNT];
    struct histogram latency;
};

static void count_result(struct batch *batch, int code, int64_t latency_us)
{
    enum result refusal = code == 403 ? RESULT_DENIED : RESULT_ERROR;
    batch->results[code == WEBHOOK_ALLOWED ? RESULT_ALLOWED : refusal]++;
    prometheus_observe(&batch->latency, latency_us);
}

static void answer(struct batch *batch, struct pending *pending, int code, const char *message)
{
    webhook_answer(pending->review, code, message);
    count_result(batch, code, clock_now_us() - pending->arrived_us);
    DL_DELETE(batch->pending, pending);
    quota_request_clear(&pending->request);
    buffer_clear(&pending->message);
    json_decref(pending->consulted);
    json_decref(pending->charged);
    free(pending);
}

static struct draft *add_draft(struct batch *batch, const char *name)
{
    json_t *stored = ledgers_get(batch->ledgers, name)->content;
    struct draft *draft = arena_alloc(&batch->arena, sizeof *draft);
    draft->name = arena_copy(&batch->arena, name);
    draft->content = stored ? ledger_copy(stored) : NULL;
    map_add(&batch->drafts, name, draft);
    return draft;
}

static void release_draft(void *draft)
{
    json_decref(((struct draft *)draft)->content);
}

static struct draft *open_draft(struct batch *batch, const struct quota *quota)
{
    struct draft *draft = map_get(&batch->drafts, quota->ledger_name);
    if (!draft) {
        draft = add_draft(batch, quota->ledger_name);
        leader_settle(batch->leader, quota, &draft->content);
    }
    return draft;
}

static enum quota_verdict consult(struct batch *batch, const struct quota *quota,
                                  struct pending *pending, struct usage *charge)
{
    const json_t *draft = open_draft(batch, quota)->content;
    bool is_current = ledger_generation(draft) == quota->generation;
    enum quota_verdict verdict = quota_decide(quota->name, &quota->spec, is_current ? draft : NULL,
                                              &pending->request, charge, &pending->message);
    if (charge->count > 0)
        json_object_set(pending->consulted, quota->ledger_name, json_true());
    return verdict;
}

/* An earlier batch charged some of its ledgers, and lost the race for another. An update's charge
 * may be shared with another update that will land, so it is left to lapse. */
static void refund(struct batch *batch, struct pending *pending)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(pending->charged, name, value) {
        struct draft *draft = map_get(&batch->drafts, name);
        draft = draft ? draft : add_draft(batch, name);
        if (pending->request.is_create)
            ledger_refund(draft->content, pending->request.target.key);
        json_object_set(pending->consulted, name, json_true());
    }
}

static void charge_all(struct batch *batch, struct pending *pending, json_t *charges)
{
    const char *name = NULL;
    json_t *amounts = NULL;
    json_object_foreach(charges, name, amounts) {
        const struct draft *draft = map_get(&batch->drafts, name);
        AUTO_USAGE struct usage charge = {0};
        usage_add_json(&charge, amounts);
        ledger_charge(draft->content, &pending->request.target, &charge);
        json_object_set(pending->charged, name, json_true());
    }
}

/* kube-apiserver applies the namespace's own quotas after every webhook, so a create that one of
 * them is going to refuse must be refused here, before it is charged. The plugin's own config can
 * only add refusals. */
static bool is_refused_by_namespace(const struct batch *batch, struct pending *pending)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *quotas = informer_list(batch->namespace_quotas, pending->request.target.namespace);
    if (!quotas)
        return false;
    struct values disabled =
        plan_items(&arena, batch->hook->context->inputs.plan, "disable-admission-plugins");
    const char *key = NULL;
    json_t *kept = NULL;
    json_object_foreach(values_find(&disabled, "ResourceQuota") ? NULL : quotas, key, kept)
        if (quota_namespace_refuses(strchr(key, '/') + 1, kept, &pending->request,
                                    &pending->message))
            return true;
    return false;
}

static void judge(struct batch *batch, struct pending *pending)
{
    const struct mapping *mapping = store_mapping(batch->store);
    const char *namespace = pending->request.target.namespace;
    json_auto_t *charges = json_object();
    json_object_clear(pending->consulted);
    buffer_clear(&pending->message);
    pending->is_judged = true;
    pending->verdict = QUOTA_ALLOWS;
    if (store_is_current(batch->store) && pending->sent)
        quota_request_add_devices(&pending->request, STEAL(pending->sent),
                                  store_classes(batch->store));
    if (!mapping_has_namespace(mapping, namespace) || !store_is_current(batch->store)) {
        pending->verdict = QUOTA_UNKNOWN;
        buffer_add_text(&pending->message, "cluster quotas are not known yet for this namespace");
        return;
    }
    const struct map *names = mapping_quotas_of(mapping, namespace);
    const char *name = NULL;
    MAP_EACH(name, names) {
        const struct quota *quota = store_quota(batch->store, name);
        AUTO_USAGE struct usage charge = {0};
        pending->verdict = consult(batch, quota, pending, &charge);
        if (pending->verdict != QUOTA_ALLOWS)
            break;
        if (charge.count > 0)
            json_object_set_new(charges, quota->ledger_name, usage_to_json(&charge));
    }
    if (pending->verdict == QUOTA_ALLOWS && json_object_size(charges) > 0 &&
        !pending->request.is_dry_run && is_refused_by_namespace(batch, pending))
        pending->verdict = QUOTA_DENIES;
    if (pending->verdict == QUOTA_DENIES)
        refund(batch, pending);
    else if (pending->verdict == QUOTA_ALLOWS && !pending->request.is_dry_run)
        charge_all(batch, pending, charges);
}

static bool rests_on_lost_draft(const struct batch *batch, const struct pending *pending)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(pending->consulted, name, value) {
        const struct draft *draft = map_get(&batch->drafts, name);
        if (draft->is_lost)
            return true;
    }
    return false;
}

static void answer_too_late(struct batch *batch, struct pending *pending)
{
    const char *name = NULL;
    const char *cause = NULL;
    json_t *value = NULL;
    json_object_foreach(pending->consulted, name, value)
        cause = cause ? cause : ledgers_get(batch->ledgers, name)->failure;
    AUTO_FREE char *message = memory_format("the quota's ledger could not be written%s%s",
                                            cause ? ": " : " in time", cause ? cause : "");
    answer(batch, pending, 503, message);
}

/* Returns whether the review should be judged again at once. */
static bool conclude(struct batch *batch, struct pending *pending)
{
    bool is_open = !pending->is_judged || rests_on_lost_draft(batch, pending);
    bool is_late = clock_now_us() - pending->arrived_us > REVIEW_TIMEOUT_US;
    pending->is_judged = false;
    if (is_open && is_late)
        answer_too_late(batch, pending);
    else if (!is_open && pending->verdict == QUOTA_ALLOWS)
        answer(batch, pending, WEBHOOK_ALLOWED, NULL);
    else if (!is_open && (pending->verdict == QUOTA_DENIES || is_late))
        answer(batch, pending, 403, buffer_text(&pending->message));
    else if (!is_open && webhook_review_is_in_the_way(pending->review))
        answer(batch, pending, WEBHOOK_TRY_AGAIN, buffer_text(&pending->message));
    return is_open && !is_late;
}

/* After a batch that wrote nothing, another would end the same way, so the next waits for a tick.
 */
static void finish(struct batch *batch, bool has_written)
{
    struct pending *pending = NULL;
    struct pending *next = NULL;
    bool has_more = false;
    DL_FOREACH_SAFE(batch->pending, pending, next)
        has_more |= conclude(batch, pending);
    map_clear(&batch->drafts, release_draft);
    arena_clear(&batch->arena);
    ledgers_prune(batch->ledgers);
    if (has_more && has_written)
        batch_wake(batch);
}

static void on_written(const char *name, bool is_stored, void *context)
{
    struct batch *batch = context;
    struct draft *draft = map_get(&batch->drafts, name);
    draft->is_lost = !is_stored;
    if (--batch->writes_under_way == 0)
        finish(batch, true);
}

static void on_start(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct batch *batch = context;
    const struct quota *quota = NULL;
    struct draft *draft = NULL;
    if (batch->writes_under_way > 0)
        return;
    if (!batch->namespace_quotas && map_count(store_quotas(batch->store)) > 0)
        batch->namespace_quotas = informer_start(batch->hook, &all_resource_quotas,
                                                 (struct subscriber){.is_optional = true});
    for (struct pending *pending = batch->pending; pending; pending = pending->next)
        judge(batch, pending);
    MAP_EACH(quota, store_quotas(batch->store))
        if (leader_wants_to_settle(batch->leader, quota))
            open_draft(batch, quota);
    MAP_EACH(draft, &batch->drafts) {
        if (!draft->content ||
            json_equal(draft->content, ledgers_get(batch->ledgers, draft->name)->content))
            continue;
        draft->is_lost =
            !ledgers_write(batch->ledgers, draft->name, draft->content, on_written, batch);
        batch->writes_under_way += !draft->is_lost;
    }
    if (batch->writes_under_way == 0)
        finish(batch, false);
}

void batch_wake(struct batch *batch)
{
    event_active(batch->start, EV_TIMEOUT, 0);
}

static void answer_at_once(struct batch *batch, struct webhook_review *review, int code,
                           const char *message)
{
    count_result(batch, code, 0);
    webhook_answer(review, code, message);
}

void batch_add(struct batch *batch, struct webhook_review *review, const json_t *request)
{
    struct quota_request parsed;
    struct error err;
    enum quota_reading reading = quota_request_read(request, time(NULL), &parsed, &err);
    if (reading == QUOTA_MALFORMED) {
        count_result(batch, 400, 0);
        webhook_reject(review, err.text);
    } else if (reading == QUOTA_TOO_LARGE) {
        answer_at_once(batch, review, 403, err.text);
    } else if (!quota_request_matters(&parsed)) {
        quota_request_clear(&parsed);
        answer_at_once(batch, review, WEBHOOK_ALLOWED, NULL);
    } else {
        struct pending *pending = memory_alloc(sizeof *pending);
        *pending = (struct pending){.review = review,
                                    .arrived_us = clock_now_us(),
                                    .request = parsed,
                                    .sent = request,
                                    .consulted = json_object(),
                                    .charged = json_object()};
        DL_APPEND(batch->pending, pending);
        batch_wake(batch);
    }
}

bool batch_has_reviews(const struct batch *batch)
{
    return batch->pending != NULL;
}

void batch_add_metrics(const struct batch *batch, struct buffer *text)
{
    static const char *const names[RESULT_COUNT] = {"allowed", "denied", "error"};
    static const char histogram[] = "davit_quota_decision_seconds";
    static const struct batch unused;
    batch = batch ? batch : &unused;
    prometheus_describe(text, "davit_quota_decisions_total", "Reviews of usage, by result.");
    for (size_t i = 0; i < RESULT_COUNT; i++)
        prometheus_add_sample(text, "davit_quota_decisions_total", "result", names[i],
                              batch->results[i]);
    prometheus_describe_histogram(text, histogram, "From a review's arrival to its answer.");
    prometheus_add_histogram(text, histogram, NULL, &batch->latency);
}

static void release(void *resource)
{
    struct batch *batch = resource;
    while (batch->pending) {
        bool is_spared = store_spares(batch->store, batch->pending->request.target.namespace);
        answer(batch, batch->pending, is_spared ? WEBHOOK_ALLOWED : WEBHOOK_TRY_AGAIN,
               "this server is stopping; try again");
    }
    map_clear(&batch->drafts, release_draft);
    arena_clear(&batch->arena);
    event_free(batch->start);
}

struct batch *batch_new(struct hook *hook, const struct store *store, struct ledgers *ledgers,
                        struct leader *leader)
{
    struct batch *batch = arena_alloc(&hook->arena, sizeof *batch);
    *batch = (struct batch){
        .hook = hook,
        .store = store,
        .ledgers = ledgers,
        .leader = leader,
        .start = memory_check(evtimer_new(hook->context->loop, on_start, batch)),
    };
    return hook_own(hook, batch, release);
}

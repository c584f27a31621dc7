/* A round judges every waiting review against drafts of the ledgers, writes the drafts, and only
 * then answers. A review that rests on a draft which lost a race is judged again in the next. */
#include "hooks/quota/controller.h"

#include "lib/base/clock.h"
#include "lib/base/json.h"

#include <utlist.h>

enum {
    TIMEOUT_US = 8000000, /* within the ten seconds that kube-apiserver gives us */
    WRITE_TIMEOUT_MS = 5000,
    REST_MS = 1000,
};

void rounds_wake(struct office *office)
{
    event_active(office->round, EV_TIMEOUT, 0);
}

static struct ledger *open_draft(struct office *office, struct quota *quota)
{
    struct ledger *ledger = books_ledger(office, quota->ledger_name);
    if (!ledger->draft) {
        ledger->draft = ledger->content ? ledger_copy(ledger->content) : NULL;
        holder_settle(office, quota, ledger);
    }
    return ledger;
}

static enum quota_verdict consult(struct office *office, struct quota *quota, struct review *review,
                                  struct usage *charge, struct buffer *message)
{
    const json_t *draft = open_draft(office, quota)->draft;
    bool is_current = ledger_generation(draft) == quota->generation;
    enum quota_verdict verdict = quota_decide(quota->name, &quota->spec, is_current ? draft : NULL,
                                              &review->request, charge, message);
    if (charge->count > 0)
        json_object_set(review->consulted, quota->ledger_name, json_true());
    return verdict;
}

/* An earlier round charged some of its ledgers, and lost the race for another. An update's charge
 * may be shared with a rival that will land, so it is left to lapse. */
static void refund(struct office *office, struct review *review)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(review->charged, name, value) {
        struct ledger *ledger = books_ledger(office, name);
        if (!ledger->draft && ledger->content)
            ledger->draft = ledger_copy(ledger->content);
        if (review->request.is_create)
            ledger_refund(ledger->draft, review->request.target.key);
        json_object_set(review->consulted, name, json_true());
    }
}

static void charge_all(struct office *office, struct review *review, json_t *charges)
{
    const char *name = NULL;
    json_t *amounts = NULL;
    json_object_foreach(charges, name, amounts) {
        AUTO_USAGE struct usage charge = {0};
        usage_add_json(&charge, amounts);
        ledger_charge(books_ledger(office, name)->draft, &review->request.target, &charge);
        json_object_set(review->charged, name, json_true());
    }
}

static void judge(struct office *office, struct review *review)
{
    const struct party *namespace =
        mapping_namespace(&office->mapping, review->request.target.namespace);
    json_auto_t *charges = json_object();
    json_object_clear(review->consulted);
    buffer_clear(&review->message);
    review->is_judged = true;
    review->verdict = QUOTA_ALLOWS;
    if (!namespace || !books_are_synced(office)) {
        review->verdict = QUOTA_UNKNOWN;
        buffer_add_text(&review->message, "cluster quotas are not known yet for this namespace");
        return;
    }
    const struct party *party = NULL;
    MAP_EACH(party, &namespace->partners) {
        struct quota *quota = map_get(&office->quotas, party->name);
        AUTO_USAGE struct usage charge = {0};
        review->verdict = consult(office, quota, review, &charge, &review->message);
        if (review->verdict != QUOTA_ALLOWS)
            break;
        if (charge.count > 0)
            json_object_set_new(charges, quota->ledger_name, usage_to_json(&charge));
    }
    if (review->verdict == QUOTA_DENIES)
        refund(office, review);
    else if (review->verdict == QUOTA_ALLOWS && !review->request.is_dry_run)
        charge_all(office, review, charges);
}

static bool rests_on_lost_draft(struct office *office, const struct review *review)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(review->consulted, name, value)
        if (books_ledger(office, name)->draft_is_lost)
            return true;
    return false;
}

/* Returns whether the review should be judged again at once. */
static bool conclude(struct office *office, struct review *review)
{
    bool is_open = !review->is_judged || rests_on_lost_draft(office, review);
    bool is_late = clock_now_us() - review->arrived_us > TIMEOUT_US;
    review->is_judged = false;
    if (is_open && is_late)
        webhook_answer(office, review, 503, "the quota's ledger could not be written in time");
    else if (!is_open && review->verdict == QUOTA_ALLOWS)
        webhook_answer(office, review, 200, NULL);
    else if (!is_open && (review->verdict == QUOTA_DENIES || is_late))
        webhook_answer(office, review, 403, buffer_text(&review->message));
    return is_open && !is_late;
}

/* After a round that wrote nothing, another would end the same way, so the next waits for a tick.
 */
static void finish_round(struct office *office, bool has_written)
{
    struct review *review = NULL;
    struct review *next = NULL;
    struct ledger *ledger = NULL;
    bool has_more = false;
    DL_FOREACH_SAFE(office->reviews, review, next)
    {
        has_more |= conclude(office, review);
    }
    MAP_EACH(ledger, &office->ledgers) {
        json_decref(STEAL(ledger->draft));
        ledger->draft_is_lost = false;
        if (ledger->version == 0 && clock_now_ms() >= ledger->rests_until_ms)
            books_forget_ledger(map_remove(&office->ledgers, ledger->name));
    }
    if (has_more && has_written)
        rounds_wake(office);
}

static void finish_write(struct ledger *ledger)
{
    if (--ledger->office->writes_under_way == 0)
        finish_round(ledger->office, true);
}

static void send_about(struct ledger *ledger, const char *method, const json_t *body,
                       void (*on_reply)(const struct api_reply *reply, void *ledger))
{
    bool is_new = body && ledger->version == 0;
    AUTO_FREE char *path =
        memory_format(LEDGER_COLLECTION "%s%s", is_new ? "" : "/", is_new ? "" : ledger->name);
    struct api_request request = {.method = is_new ? "POST" : method,
                                  .path = path,
                                  .body = body,
                                  .timeout_ms = WRITE_TIMEOUT_MS,
                                  .on_reply = on_reply,
                                  .context = ledger};
    api_send(&ledger->office->hook->context->api, &request, &ledger->call);
}

static void on_read_again(const struct api_reply *reply, void *ledger)
{
    if (!reply->failure || reply->status == 404)
        books_adopt_ledger(ledger, reply->failure ? NULL : reply->object);
    finish_write(ledger);
}

static void on_written(const struct api_reply *reply, void *context)
{
    struct ledger *ledger = context;
    bool is_race = reply->status == 409 || reply->status == 404;
    AUTO_FREE char *subject = memory_format(WRITE_SUBJECT, ledger->name);
    hook_notice(ledger->office->hook, subject, is_race ? NULL : reply->failure);
    ledger->rests_until_ms = reply->failure && !is_race ? clock_now_ms() + REST_MS : 0;
    ledger->draft_is_lost = reply->failure != NULL;
    if (reply->failure) {
        send_about(ledger, "GET", NULL, on_read_again);
        return;
    }
    books_adopt_ledger(ledger, reply->object);
    finish_write(ledger);
}

void rounds_run(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct office *office = context;
    struct quota *quota = NULL;
    struct ledger *ledger = NULL;
    if (office->writes_under_way > 0)
        return;
    for (struct review *review = office->reviews; review; review = review->next)
        judge(office, review);
    MAP_EACH(quota, &office->quotas)
        if (holder_wants_to_settle(office, quota))
            open_draft(office, quota);
    MAP_EACH(ledger, &office->ledgers) {
        if (!ledger->draft || json_equal(ledger->draft, ledger->content))
            continue;
        ledger->draft_is_lost = clock_now_ms() < ledger->rests_until_ms;
        if (ledger->draft_is_lost)
            continue;
        json_auto_t *config_map = ledger_encode(ledger->name, ledger->version, ledger->draft);
        send_about(ledger, "PUT", config_map, on_written);
        office->writes_under_way++;
    }
    if (office->writes_under_way == 0)
        finish_round(office, false);
}

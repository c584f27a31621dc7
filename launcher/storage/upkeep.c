#include "launcher/storage/upkeep.h"

#include "launcher/storage/data_folder.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "lib/base/worker.h"
#include "patches/storage.h"

#include <stdlib.h>

enum {
    EMBEDDED_PERIOD_MS = 3000,
    EXTERNAL_PERIOD_MS = 15000,
    FAILED_PERIOD_MS = 1000,
    COMMIT_MS = 400, /* etcd commits every 100 ms */
    RECOUNT_ROUNDS = 3,
    /* Between two rounds of work, so that one that does not help is not all that etcd does. */
    ALARM_PAUSE_MS = 20000,
    PAUSE_MS = 5 * 60 * 1000,
};

#define DEFAULT_QUOTA_BYTES ((int64_t)2 << 30)

/* What the files say, ahead of each reading of the status. */
struct look {
    struct etcd_endpoints members;
    int64_t free_bytes;
    const char *identity;
};

struct upkeep {
    void (*on_change)(void *context);
    void *context;
    const struct plan *plan;
    struct arena arena; /* of the two texts of the report */
    struct upkeep_report report;
    struct etcd_maintenance maintenance;
    struct event *timer;
    struct worker *worker;
    struct etcd_endpoints members; /* these three are from the last look */
    int64_t free_bytes;
    char *identity;
    struct arena members_arena;
    size_t member;
    size_t misses; /* members in a row that did not serve */
    char *outage;
    int64_t worked_ms;
    int64_t worked_revision;
    int recount_steps; /* that are left */
};

/* etcd reads the number as Go does, and takes a negative one for no quota. */
static int64_t embedded_quota_bytes(void)
{
    const char *given = getenv("ETCD_QUOTA_BACKEND_BYTES");
    int64_t bytes = given ? strtoll(given, NULL, 0) : 0;
    return bytes == 0 ? DEFAULT_QUOTA_BYTES : bytes < 0 ? 0 : bytes;
}

static void start(struct upkeep *upkeep, enum etcd_task task)
{
    const struct etcd_endpoints *members = &upkeep->members;
    timer_set(upkeep->timer, EXTERNAL_PERIOD_MS);
    if (members->count > 0)
        etcd_maintenance_start(&upkeep->maintenance,
                               &members->items[upkeep->member % members->count], task);
}

static void describe(struct upkeep *upkeep)
{
    struct upkeep_report *report = &upkeep->report;
    struct arena old = upkeep->arena;
    upkeep->arena = (struct arena){0};
    const char *problem = upkeep_policy_problem(&upkeep->arena, &report->facts);
    const char *warning = upkeep_policy_warning(&upkeep->arena, &report->facts);
    if (problem && !text_equal(problem, report->problem))
        log_warning("etcd: %s", problem);
    else if (!problem && report->problem)
        log_info("etcd's alarm is cleared");
    else if (!problem && warning && !report->warning)
        log_warning("etcd: %s", warning);
    report->problem = problem;
    report->warning = warning;
    arena_clear(&old);
}

static void take_status(struct upkeep *upkeep)
{
    struct upkeep_facts *facts = &upkeep->report.facts;
    const char *folder = data_folder_of(upkeep->plan);
    const struct etcd_status *status = &upkeep->maintenance.status;
    bool is_new_alarm = status->is_full && !facts->status.is_full;
    bool has_paused =
        clock_now_ms() - upkeep->worked_ms >= (status->is_full ? ALARM_PAUSE_MS : PAUSE_MS);
    /* Under the alarm only a deletion, or room on the disk, can make another round worth while. */
    bool may_help =
        !status->is_full || !facts->has_defragmented || status->revision != upkeep->worked_revision;
    if (is_new_alarm || (has_paused && may_help))
        facts->has_compacted = facts->has_defragmented = false;
    facts->status = *status;
    facts->is_embedded = folder != NULL;
    facts->disk_free_bytes = upkeep->free_bytes;
    if (folder && status->quota_bytes == 0)
        facts->status.quota_bytes = embedded_quota_bytes();
    upkeep->report.has_answered = true;
    describe(upkeep);
}

static void work(struct upkeep *upkeep, enum etcd_task task)
{
    AUTO_ARENA struct arena arena = {0};
    struct upkeep_facts *facts = &upkeep->report.facts;
    if (task == ETCD_COMPACT)
        upkeep->worked_revision = facts->status.revision;
    facts->has_compacted = facts->has_compacted || task == ETCD_COMPACT;
    facts->has_defragmented = facts->has_defragmented || task == ETCD_DEFRAGMENT;
    if (task == ETCD_DEFRAGMENT)
        log_info("defragmenting etcd's %s", text_size(&arena, facts->status.size_bytes));
    start(upkeep, task);
}

/* What a compaction frees counts as in use for two more commits to the database, or three if a read
 * is under way. Under the alarm, the only writes to be had are to clear it and to raise it again.
 * Such a round is sure of one commit only, as a client's write may raise the alarm at once. */
static void follow(struct upkeep *upkeep, enum etcd_task done)
{
    if (done == ETCD_COMPACT && !upkeep_policy_has_room(&upkeep->report.facts)) {
        upkeep->recount_steps = 2 * RECOUNT_ROUNDS;
    } else if (upkeep->recount_steps > 0) {
        upkeep->recount_steps--;
    } else {
        start(upkeep, ETCD_READ_STATUS);
        return;
    }
    timer_set(upkeep->timer, COMMIT_MS);
}

static enum etcd_task next_step(const struct upkeep *upkeep)
{
    if (upkeep->recount_steps == 0)
        return ETCD_READ_STATUS;
    return upkeep->recount_steps % 2 == 0 ? ETCD_DISARM : ETCD_REARM;
}

/* One member that is away is no outage, so the next is asked at once. An embedded etcd is a child,
 * whose failures the supervisor logs. */
static void note_reading(struct upkeep *upkeep, const char *failure)
{
    const struct etcd_maintenance *read = &upkeep->maintenance;
    const struct etcd_endpoints *members = &upkeep->members;
    bool is_external = !upkeep->plan->etcd.wanted;
    const char *problem = read->is_refused             ? NULL
                          : failure                    ? failure
                          : read->status.is_leaderless ? "it has no leader"
                                                       : NULL;
    if (!problem) {
        if (is_external && upkeep->outage)
            log_info("etcd is up");
        memory_set_text(&upkeep->outage, NULL);
        upkeep->report.is_up = true;
        upkeep->misses = 0;
        upkeep->member += failure != NULL;
        return;
    }
    bool has_tried_all = ++upkeep->misses >= members->count;
    timer_set(upkeep->timer, has_tried_all ? FAILED_PERIOD_MS : 0);
    if (has_tried_all) {
        AUTO_FREE char *outage = memory_format(
            "etcd is down: %s: %s",
            members->count > 0 ? members->items[upkeep->member % members->count].url : "no URL",
            problem);
        if (is_external && upkeep->report.is_up)
            log_warning("%s", outage);
        memory_set_text(&upkeep->outage, outage);
        upkeep->report.is_up = false;
    }
    upkeep->member++;
}

static void on_done(const char *failure, void *context)
{
    static const char *const verbs[] = {[ETCD_COMPACT] = "compact",
                                        [ETCD_DEFRAGMENT] = "defragment",
                                        [ETCD_DISARM] = "disarm",
                                        [ETCD_REARM] = "rearm"};
    struct upkeep *upkeep = context;
    struct upkeep_facts *facts = &upkeep->report.facts;
    enum etcd_task task = upkeep->maintenance.task;
    bool is_embedded = upkeep->plan->etcd.wanted;
    timer_set(upkeep->timer, !is_embedded ? EXTERNAL_PERIOD_MS
                             : failure    ? FAILED_PERIOD_MS
                                          : EMBEDDED_PERIOD_MS);
    if (task != ETCD_READ_STATUS)
        upkeep->worked_ms = clock_now_ms();
    else
        note_reading(upkeep, failure);
    if (task == ETCD_READ_STATUS && failure) {
        /* An etcd with users of its own may not tell us, and must not hold davit up for that. */
        upkeep->report.has_answered = upkeep->report.has_answered || upkeep->maintenance.is_refused;
    } else if (task == ETCD_READ_STATUS) {
        take_status(upkeep);
        if (upkeep_policy_next(facts) != ETCD_READ_STATUS)
            work(upkeep, upkeep_policy_next(facts));
    } else if (failure) {
        log_warning("could not %s etcd: %s", verbs[task], failure);
        upkeep->worked_revision = 0;
        upkeep->recount_steps = 0;
    } else {
        upkeep->report.defragmentations += task == ETCD_DEFRAGMENT;
        follow(upkeep, task);
    }
    upkeep->on_change(upkeep->context);
}

static void ask(struct upkeep *upkeep)
{
    if (!upkeep->maintenance.call)
        start(upkeep, next_step(upkeep));
}

static bool take_look(struct worker_job *job, struct error *err)
{
    struct look *look = job->data = arena_alloc(&job->arena, sizeof *look);
    const char *folder = data_folder_of(job->input);
    look->free_bytes = folder ? data_folder_free_bytes(folder) : INT64_MAX;
    look->identity = folder ? data_folder_identity(&job->arena, folder) : NULL;
    /* The credentials may have gone with the data folder, and the last ones then serve. */
    return storage_read_members(&job->arena, job->input, &look->members, err);
}

static void on_looked(struct worker_job *job, const char *failure, void *context)
{
    struct upkeep *upkeep = context;
    const struct look *look = job ? job->data : NULL;
    if (look) {
        upkeep->free_bytes = look->free_bytes;
        memory_set_text(&upkeep->identity, look->identity);
    }
    if (look && !failure) {
        upkeep->members = look->members;
        arena_move(&upkeep->members_arena, &job->arena);
    }
    ask(upkeep);
    upkeep->on_change(upkeep->context);
}

void upkeep_refresh(struct upkeep *upkeep)
{
    if (!upkeep->plan || upkeep->maintenance.call || upkeep->worker)
        return;
    struct worker_job job = {.name = "looking at etcd's files",
                             .run = take_look,
                             .on_done = on_looked,
                             .context = upkeep,
                             .input = upkeep->plan};
    timer_set(upkeep->timer, EMBEDDED_PERIOD_MS);
    worker_start(event_get_base(upkeep->timer), &job, &upkeep->worker);
}

/* While a disk hangs, etcd is still asked, with the credentials that were read last. */
static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct upkeep *upkeep = context;
    if (upkeep->worker)
        ask(upkeep);
    else
        upkeep_refresh(upkeep);
}

void upkeep_follow(struct upkeep *upkeep, const struct plan *plan)
{
    if (plan == upkeep->plan)
        return;
    upkeep->plan = plan;
    worker_cancel(&upkeep->worker);
    upkeep_refresh(upkeep);
    if (plan)
        return;
    etcd_maintenance_cancel(&upkeep->maintenance);
    upkeep->members.count = 0;
    upkeep->recount_steps = 0;
    upkeep->report.has_answered = upkeep->report.is_up = false;
    memory_set_text(&upkeep->outage, NULL);
    upkeep->report.facts.status.is_full = false;
}

struct upkeep_report upkeep_report(const struct upkeep *upkeep)
{
    struct upkeep_report report = upkeep->report;
    report.identity = upkeep->identity;
    report.outage = upkeep->outage;
    report.is_working = upkeep->maintenance.call && upkeep->maintenance.task != ETCD_READ_STATUS;
    report.is_reading =
        upkeep->maintenance.call ? !report.is_working : worker_is_moving(upkeep->worker);
    return report;
}

struct upkeep *upkeep_new(struct event_base *loop, struct http_client *http,
                          void (*on_change)(void *context), void *context)
{
    struct upkeep *upkeep = memory_alloc(sizeof *upkeep);
    *upkeep = (struct upkeep){.on_change = on_change,
                              .context = context,
                              .maintenance = {.http = http, .on_done = on_done, .context = upkeep},
                              .timer = memory_check(evtimer_new(loop, on_timer, upkeep))};
    return upkeep;
}

void upkeep_free(struct upkeep *upkeep)
{
    if (!upkeep)
        return;
    etcd_maintenance_cancel(&upkeep->maintenance);
    worker_cancel(&upkeep->worker);
    event_free(upkeep->timer);
    arena_clear(&upkeep->members_arena);
    free(upkeep->identity);
    free(upkeep->outage);
    arena_clear(&upkeep->arena);
    free(upkeep);
}

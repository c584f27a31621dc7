#include "launcher/storage/backup_schedule.h"

#include "launcher/prepare/file_checks.h"
#include "launcher/storage/backup.h"
#include "launcher/storage/backup_folder.h"
#include "launcher/storage/data_folder.h"
#include "launcher/storage/data_record.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "lib/base/worker.h"
#include "patches/etcd_version.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum {
    RETRY_MS = 60000,
    SURVEY_TIMEOUT_MS = 5000, /* a start waits for it */
    STALL_MS = 30000,         /* a disk may have to spin up first */
    TIMEOUT_MS = 60 * 60 * 1000,
    UPGRADE_TIMEOUT_MS = 10 * 60 * 1000, /* a reload waits for it */
};

struct backup_schedule {
    const struct backup_settings *settings;
    char *folder;
    void (*on_change)(void *context);
    void *context;
    json_t *source;
    enum backup_kind kind;
    struct event *timer;
    struct worker *worker;
    struct backup_history history;
};

/* A failure comes back in the result, beside the files that were removed before it. */
static bool take(struct worker_job *job, struct error *err)
{
    const struct backup_schedule *schedule = job->input;
    struct backup_order order = {schedule->folder, schedule->source, schedule->kind,
                                 .keep = schedule->settings->keep};
    struct backup_outcome outcome = {0};
    bool is_taken = backup_folder_add(&job->arena, &order, &outcome, err);
    job->json = json_pack("{s:o, s:o}", is_taken ? "path" : "failure",
                          json_printable(is_taken ? outcome.path : err->text), "removed",
                          json_from_texts(&outcome.removed));
    return true;
}

static void log_outcome(const char *path, const struct texts *removed)
{
    AUTO_ARENA struct arena arena = {0};
    const char *list = texts_join(&arena, removed, ", ");
    if (path)
        log_info("backed up etcd to %s%s%s", path, *list ? ", and removed " : "", list);
    else if (*list)
        log_info("to leave etcd room, removed %s", list);
}

/* Only once, so that starts which keep failing do not push out the copy of the untouched data. */
bool backup_schedule_copy(const struct plan *plan, const char *folder, int keep, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct data_record last = data_record_read_own(&arena, plan);
    struct data_record now = data_record_of(&arena, plan);
    if (!last.place || last.is_copied ||
        (last.minor == now.minor && etcd_version_minor(last.etcd) == etcd_version_minor(now.etcd)))
        return true;
    json_auto_t *source = backup_source(plan);
    json_object_set_new(source, "id", json_string(data_record_id(&arena, plan)));
    struct backup_order order = {folder, source, BACKUP_BEFORE_UPGRADE, true, keep};
    struct backup_outcome outcome = {0};
    bool is_taken = backup_folder_add(&arena, &order, &outcome, err);
    log_outcome(is_taken ? outcome.path : NULL, &outcome.removed);
    return is_taken
               ? data_record_amend(plan, "copied", json_true(), err)
               : error_set(err,
                           "the backup before the upgrade failed: %s; to go on without one, add "
                           "--no-backups",
                           err->text);
}

/* The input is the folders that it may use, the best first. Those that it passes over may have
 * been used before. The rest are not searched, as other clusters may share them. */
static bool survey_folders(struct worker_job *job, struct error *err)
{
    const struct texts *folders = job->input;
    struct findings findings = {0};
    struct backup_file newest = {0};
    struct backup_file evidence = {0};
    size_t chosen = 0;
    const char *unread = NULL;
    for (size_t i = 0; i < folders->count && (i == 0 || findings.count > 0); i++) {
        chosen = i;
        newest = (struct backup_file){0};
        if (!backup_folder_find_newest(&job->arena, folders->items[i], &newest, &evidence, err))
            unread = arena_copy(&job->arena, err->text);
        findings = (struct findings){.arena = &job->arena};
        file_check_writable(&findings, &(struct value){.text = folders->items[i]});
    }
    job->json = json_pack("{s:i, s:o*, s:I, s:o*, s:I, s:o*, s:o*}", "chosen", (int)chosen,
                          "newest", newest.path ? json_printable(newest.path) : NULL, "taken",
                          (json_int_t)newest.taken, "evidence",
                          evidence.path ? json_printable(evidence.path) : NULL, "evidenceTaken",
                          (json_int_t)evidence.taken, "problem",
                          findings.count > 0 ? json_printable(findings.items->reason) : NULL,
                          "unread", unread ? json_printable(unread) : NULL);
    return true;
}

struct surveying {
    struct arena *arena;
    struct texts folders;
    struct backup_survey survey;
};

static const char *copy_text(struct arena *arena, const json_t *found, const char *key)
{
    return json_at(found, key) ? arena_copy(arena, json_text_at(found, key)) : NULL;
}

static void on_surveyed(struct worker_job *job, const char *failure, void *context)
{
    struct surveying *surveying = context;
    struct arena *arena = surveying->arena;
    const json_t *found = failure ? NULL : job->json;
    surveying->survey = (struct backup_survey){
        .folder = surveying->folders.items[json_integer_value(json_at(found, "chosen"))],
        .newest = copy_text(arena, found, "newest"),
        .taken = (time_t)json_integer_value(json_at(found, "taken")),
        .problem = failure ? arena_copy(arena, failure) : copy_text(arena, found, "problem"),
        .evidence = copy_text(arena, found, "evidence"),
        .evidence_taken = (time_t)json_integer_value(json_at(found, "evidenceTaken")),
        .is_unread = failure || json_at(found, "unread"),
        .listing_failure = copy_text(arena, found, "unread")};
}

struct backup_survey backup_schedule_survey(struct arena *arena,
                                            const struct backup_settings *settings,
                                            const struct plan *plan, const char *state_folder)
{
    struct surveying surveying = {arena, .folders = texts_of(arena, settings->folder)};
    const char *data = data_folder_of(plan);
    if (!settings->folder && !settings->is_off && data && plan->profile == PROFILE_LASTING) {
        data = path_absolute(arena, data);
        int length = (int)strlen(data) - text_ends(data, "/");
        texts_add(arena, &surveying.folders, arena_format(arena, "%.*s-backups", length, data));
        texts_add(arena, &surveying.folders, path_resolve(arena, state_folder, "backups"));
    }
    if (surveying.folders.count > 0)
        worker_run(&(struct worker_job){.name = "listing the backups",
                                        .kind = WORKER_PROCESS,
                                        .run = survey_folders,
                                        .on_done = on_surveyed,
                                        .context = &surveying,
                                        .stall_ms = SURVEY_TIMEOUT_MS,
                                        .timeout_ms = 2 * SURVEY_TIMEOUT_MS,
                                        .input = &surveying.folders});
    return surveying.survey;
}

static void plan_next(struct backup_schedule *schedule)
{
    int64_t every_ms = schedule->settings->every_ms;
    int64_t age_ms = MAX(0, (int64_t)(time(NULL) - schedule->history.last_success)) * 1000;
    if (every_ms > 0)
        timer_set(schedule->timer,
                  schedule->history.failure ? MIN(every_ms, RETRY_MS) : MAX(0, every_ms - age_ms));
}

static void on_taken(struct worker_job *job, const char *failure, void *context)
{
    struct backup_schedule *schedule = context;
    if (!failure) {
        struct texts removed = json_to_texts(&job->arena, json_at(job->json, "removed"));
        log_outcome(json_string_value(json_at(job->json, "path")), &removed);
        failure = json_string_value(json_at(job->json, "failure"));
    }
    memory_set_text(&schedule->history.failure, failure);
    if (failure) {
        log_error("backup failed, and the last good one is kept: %s", failure);
        schedule->history.failures++;
    } else {
        schedule->history.last_success = time(NULL);
        memory_set_text(&schedule->history.last_path, json_text_at(job->json, "path"));
    }
    plan_next(schedule);
    schedule->on_change(schedule->context);
}

/* In a process, as a thread that hangs in a write could keep davit's own from ending. */
void backup_schedule_take(struct backup_schedule *schedule, enum backup_kind kind)
{
    struct worker_job job = {.name = "writing the backup",
                             .kind = WORKER_PROCESS,
                             .run = take,
                             .on_done = on_taken,
                             .context = schedule,
                             .stall_ms = STALL_MS,
                             .timeout_ms =
                                 kind == BACKUP_SCHEDULED ? TIMEOUT_MS : UPGRADE_TIMEOUT_MS,
                             .input = schedule};
    evtimer_del(schedule->timer);
    schedule->kind = kind;
    worker_start(event_get_base(schedule->timer), &job, &schedule->worker);
}

static void on_due(evutil_socket_t fd, short what, void *schedule)
{
    (void)fd;
    (void)what;
    backup_schedule_take(schedule, BACKUP_SCHEDULED);
}

void backup_schedule_set_source(struct backup_schedule *schedule, const struct plan *plan,
                                const char *id)
{
    json_auto_t *old = schedule->source;
    if (!old)
        plan_next(schedule);
    if (!id)
        id = old ? json_text_at(old, "id") : DATA_NO_ID;
    schedule->source = backup_source(plan);
    json_object_set_new(schedule->source, "id", json_string(id));
}

bool backup_schedule_is_busy(const struct backup_schedule *schedule)
{
    return schedule->worker != NULL;
}

const struct backup_history *backup_schedule_history(const struct backup_schedule *schedule)
{
    return &schedule->history;
}

struct backup_schedule *backup_schedule_new(struct event_base *loop,
                                            const struct backup_settings *settings,
                                            struct backup_survey survey,
                                            void (*on_change)(void *context), void *context)
{
    struct backup_schedule *schedule = memory_alloc(sizeof *schedule);
    *schedule = (struct backup_schedule){.settings = settings,
                                         .folder = memory_copy_text(survey.folder),
                                         .on_change = on_change,
                                         .context = context,
                                         .timer = memory_check(evtimer_new(loop, on_due, schedule)),
                                         .history.last_success = survey.taken};
    memory_set_text(&schedule->history.last_path, survey.newest);
    return schedule;
}

void backup_schedule_free(struct backup_schedule *schedule)
{
    if (!schedule)
        return;
    worker_cancel(&schedule->worker);
    event_free(schedule->timer);
    json_decref(schedule->source);
    free(schedule->folder);
    free(schedule->history.last_path);
    free(schedule->history.failure);
    free(schedule);
}

#include "launcher/storage/backup_schedule.h"

#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/timer.h"
#include "lib/base/worker.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    RETRY_MS = 60000,
    TIMEOUT_MS = 60 * 60 * 1000,
};

struct backup_schedule {
    const struct backup_settings *settings;
    void (*on_change)(void *context);
    void *context;
    json_t *source;
    enum backup_kind kind;
    struct event *timer;
    struct worker *worker;
    struct backup_history history;
};

static void plan_next(struct backup_schedule *schedule)
{
    int64_t every_ms = schedule->settings->every_ms;
    int64_t age_ms = MAX(0, (int64_t)(time(NULL) - schedule->history.last_success)) * 1000;
    if (every_ms > 0)
        timer_set(schedule->timer,
                  schedule->history.failure ? MIN(every_ms, RETRY_MS) : MAX(0, every_ms - age_ms));
}

static void note_failure(struct backup_schedule *schedule, const char *reason)
{
    log_error("backup failed, and the earlier ones are kept: %s", reason);
    memory_set_text(&schedule->history.failure, reason);
    schedule->history.failures++;
}

static json_t *take(const void *input)
{
    const struct backup_schedule *schedule = input;
    AUTO_ARENA struct arena arena = {0};
    struct backup_file added;
    struct texts removed = {0};
    struct error err;
    if (!backup_folder_add(&arena, schedule->settings->folder, schedule->source, schedule->kind,
                           schedule->settings->keep, &added, &removed, &err))
        return json_pack("{s:o}", "failure", json_printable(err.text));
    return json_pack("{s:o, s:o}", "path", json_printable(added.path), "removed",
                     json_from_texts(&removed));
}

static void on_taken(json_t *result, void *context)
{
    struct backup_schedule *schedule = context;
    AUTO_ARENA struct arena arena = {0};
    struct texts removed = json_to_texts(&arena, json_at(result, "removed"));
    if (json_at(result, "path")) {
        log_info("backed up etcd to %s%s%s", json_text_at(result, "path"),
                 removed.count > 0 ? ", and removed " : "", texts_join(&arena, &removed, ", "));
        schedule->history.last_success = time(NULL);
        memory_set_text(&schedule->history.last_path, json_text_at(result, "path"));
        memory_set_text(&schedule->history.failure, NULL);
    } else {
        note_failure(schedule, result ? json_text_at(result, "failure")
                                      : "its process was killed, or took over an hour");
    }
    plan_next(schedule);
    schedule->on_change(schedule->context);
}

void backup_schedule_take(struct backup_schedule *schedule, enum backup_kind kind)
{
    struct worker_job job = {take, schedule, TIMEOUT_MS, on_taken, schedule};
    struct error err;
    worker_cancel(&schedule->worker);
    evtimer_del(schedule->timer);
    schedule->kind = kind;
    if (worker_start(event_get_base(schedule->timer), &job, &schedule->worker, &err))
        return;
    note_failure(schedule, err.text);
    plan_next(schedule);
}

static void on_due(evutil_socket_t fd, short what, void *schedule)
{
    (void)fd;
    (void)what;
    backup_schedule_take(schedule, BACKUP_SCHEDULED);
}

void backup_schedule_set_source(struct backup_schedule *schedule, json_t *source)
{
    if (!schedule->source)
        plan_next(schedule);
    json_decref(schedule->source);
    schedule->source = source;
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
                                            void (*on_change)(void *context), void *context)
{
    AUTO_ARENA struct arena arena = {0};
    struct backup_file newest = backup_folder_newest(&arena, settings->folder);
    struct backup_schedule *schedule = memory_alloc(sizeof *schedule);
    *schedule = (struct backup_schedule){.settings = settings,
                                         .on_change = on_change,
                                         .context = context,
                                         .timer = memory_check(evtimer_new(loop, on_due, schedule)),
                                         .history.last_success = newest.taken};
    memory_set_text(&schedule->history.last_path, newest.path);
    return schedule;
}

void backup_schedule_free(struct backup_schedule *schedule)
{
    if (!schedule)
        return;
    worker_cancel(&schedule->worker);
    event_free(schedule->timer);
    json_decref(schedule->source);
    free(schedule->history.last_path);
    free(schedule->history.failure);
    free(schedule);
}

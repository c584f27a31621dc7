#include "launcher/supervisor/service.h"

#include "launcher/supervisor/child_process.h"
#include "launcher/supervisor/children/error_origin.h"
#include "launcher/supervisor/health.h"
#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/timer.h"
#include "lib/base/worker.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BRIEF_STOP_MS = 3000, /* for a child with no clients to see off, or no storage left */
    KILL_TIMEOUT_MS = 10000,
    DELAY_MARGIN_MS = 200, /* the child's delay begins a moment after ours */
    FIRST_BACKOFF_MS = 250,
    MAX_BACKOFF_MS = 5000,
    STEADY_AFTER_MS = 10000, /* ready for so long, it is out of any crash loop */
};

struct service {
    enum role program;
    const struct child_type *type;
    struct service_settings settings;
    struct revision *revision;
    struct child_state state;
    int slot;
    struct worker *reader;
    bool is_prepared;
    const char *file; /* to execute, once it is prepared */
    struct child_process *process;
    struct health *health;
    struct http_peer peer;
    struct http_peer *peer_copy;
    struct arena peer_arena;
    struct event *deadline;
    struct event *delay_end;
    bool in_delay;
    bool is_hopeless;
    struct backoff backoff; /* its failures are those of the present crash loop */
    int64_t backoff_ms;     /* after the process that has failed has ended */
    int64_t ready_since_ms;
    uint64_t restarts;
    char *last_failure;
};

static void set_phase(struct service *service, enum phase phase)
{
    service->state.phase = phase;
    if (phase == PHASE_READY)
        return;
    service->state.is_serving = service->state.is_unhealthy = false;
    health_stop(service->health);
}

void service_set_deadline(struct service *service, int64_t span_ms)
{
    service->state.overdue = false;
    timer_set(service->deadline, span_ms);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct service *service = context;
    service->state.overdue = true;
    service->settings.on_change(service->settings.context);
}

static void on_delay_end(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct service *service = context;
    service->in_delay = false;
    service->settings.on_change(service->settings.context);
}

static void fail(struct service *service, int exit_status, const char *reason)
{
    if (!service->state.has_failed)
        service->settings.on_failure(service, exit_status, reason, service->settings.context);
}

static void note_gone(struct service *service)
{
    set_phase(service, service->state.has_failed ? PHASE_BACKOFF : PHASE_DOWN);
    service_set_deadline(service, service->backoff_ms);
    service->state.has_failed = service->in_delay = false;
}

static struct child_launch launch_of(const struct service *service)
{
    struct child_launch launch = revision_launch(service->revision, service->program);
    launch.door_folder = service->settings.door_folder;
    launch.slot = service->slot;
    launch.etcd_version = service->settings.etcd_version;
    return launch;
}

void service_share_peer(struct service *service, struct http_peer *copy)
{
    service->peer_copy = copy;
    if (copy)
        *copy = service->peer;
}

/* What a worker reads for a service. */
struct reading {
    struct child_launch launch;
    struct runtime door_folder;
    const char *path; /* of the binary, if it is about to be started */
    const char *file;
    struct http_peer peer;
};

static bool read_files(struct worker_job *job, struct error *err)
{
    struct reading *reading = job->data;
    if (!reading->launch.type->read_peer(&job->arena, &reading->launch, &reading->peer, err))
        return false;
    if (!reading->path)
        return true;
    FILE_CALL(reading->file);
    /* The binary that was planned for, even if a link has been pointed at another since. */
    if (!file_is_regular(reading->file))
        reading->file = reading->path;
    return access(reading->file, X_OK) == 0 || error_system(err, "start %s", reading->path);
}

/* A file that is being replaced may be unreadable for a moment. The old peer then stays. */
static void on_read(struct worker_job *job, const char *failure, void *context)
{
    struct service *service = context;
    if (!failure) {
        const struct reading *reading = job->data;
        service->peer = reading->peer;
        service->file = reading->file;
        arena_move(&service->peer_arena, &job->arena);
        service_share_peer(service, service->peer_copy);
    }
    if (service->state.is_preparing && failure)
        service_fail_to_start(service, failure);
    service->is_prepared = service->state.is_preparing;
    service->state.is_preparing = false;
    service->settings.on_change(service->settings.context);
}

static void start_reading(struct service *service)
{
    const struct revision_child *child = &service->revision->children[service->program];
    const struct runtime *door = service->settings.door_folder;
    struct worker_job job = {.name = service->type->name,
                             .run = read_files,
                             .on_done = on_read,
                             .context = service,
                             .timeout_ms = SERVICE_START_TIMEOUT_MS,
                             .input = service->revision->plan};
    struct reading *reading = job.data = arena_alloc(&job.arena, sizeof *reading);
    *reading = (struct reading){.launch = launch_of(service),
                                .path = service->state.is_preparing ? child->path : NULL,
                                .file = child->file};
    /* The folders may go before the worker does. */
    if (door)
        reading->door_folder =
            (struct runtime){.path = arena_copy(&job.arena, door->path), .lock = door->lock};
    reading->launch.door_folder = &reading->door_folder;
    reading->launch.folder = NULL;
    worker_start(service->settings.loop, &job, &service->reader);
}

void service_reread_peer(struct service *service)
{
    if (phase_has_process(service->state.phase) && !service->reader)
        start_reading(service);
}

void service_hold(struct service *service)
{
    worker_cancel(&service->reader);
    service->state.is_preparing = true;
}

void service_prepare(struct service *service, int slot)
{
    service_hold(service);
    service->slot = slot;
    start_reading(service);
}

static bool start_process(struct service *service, struct error *err)
{
    const struct child_type *type = service->type;
    const struct revision_child *child = &service->revision->children[service->program];
    if (!revision_install(service->revision, ROLE_BIT(service->program), err))
        return false;
    AUTO_ARENA struct arena arena = {0};
    struct child_launch launch = launch_of(service);
    struct command_line command = {.program = child->path, .file = service->file, .may_hang = true};
    revision_make_command(&arena, service->revision, service->program, &launch, &command);
    struct child_output output = {
        type->name, type->shares_output && type->shares_output(launch.plan), type->diagnose};
    return child_process_start(service->settings.loop, &command, output, &service->process, err);
}

void service_fail_to_start(struct service *service, const char *reason)
{
    AUTO_FREE char *text = memory_format("%s: %s", service->type->name, reason);
    service->state.is_preparing = false;
    fail(service, EXIT_FAILURE, text);
    note_gone(service);
}

void service_start(struct service *service)
{
    struct error err;
    service->is_prepared = false;
    if (!start_process(service, &err)) {
        service_fail_to_start(service, err.text);
        return;
    }
    log_info("started %s (%s, pid %d)", service->type->name,
             service->revision->children[service->program].path,
             child_process_pid(service->process));
    set_phase(service, PHASE_STARTING);
    service_set_deadline(service, SERVICE_START_TIMEOUT_MS);
    health_start(service->health);
}

void service_set_probe(struct service *service, const struct probe_paths *paths)
{
    health_set_paths(service->health, paths);
}

void service_end_backoff(struct service *service)
{
    set_phase(service, PHASE_DOWN);
}

void service_give_up(struct service *service, const char *what)
{
    AUTO_ARENA struct arena arena = {0};
    struct explanation why = error_origin_explain(&arena, service->type, service->revision->plan,
                                                  what, health_problem(service->health));
    fail(service, EXIT_FAILURE, why.text);
}

void service_terminate(struct service *service, bool is_graceful)
{
    const struct child_type *type = service->type;
    const struct plan *plan = service->revision->plan;
    int64_t delay_ms = is_graceful && type->stop_delay_ms ? type->stop_delay_ms(plan) : 0;
    service_set_deadline(service, is_graceful ? type->stop_timeout_ms(plan) : BRIEF_STOP_MS);
    service->in_delay = delay_ms > 0;
    if (service->in_delay) {
        timer_set(service->delay_end, delay_ms + DELAY_MARGIN_MS);
        log_info("stopping %s, which serves on for %g s", type->name, (double)delay_ms / 1000);
    } else {
        log_info("stopping %s", type->name);
    }
    child_process_terminate(service->process);
    set_phase(service, PHASE_STOPPING);
}

void service_kill(struct service *service)
{
    child_process_kill(service->process);
    service->in_delay = false;
    set_phase(service, PHASE_KILLED);
    service_set_deadline(service, KILL_TIMEOUT_MS);
}

void service_abandon(struct service *service)
{
    child_process_release(&service->process, NULL);
    set_phase(service, PHASE_DOWN);
}

static void on_health(enum health_event event, void *context)
{
    struct service *service = context;
    const struct child_type *type = service->type;
    AUTO_ARENA struct arena arena = {0};
    const char *problem = health_problem(service->health);
    switch (event) {
    case HEALTH_SERVING:
        service->state.is_serving = true;
        break;
    case HEALTH_READY:
        set_phase(service, PHASE_READY);
        service->ready_since_ms = clock_now_ms();
        service->revision->children[service->program].is_proven = true;
        break;
    case HEALTH_DISTRUSTED:
        service_reread_peer(service);
        break;
    case HEALTH_REFUSED:
        fail(service, EXIT_FAILURE,
             error_origin_explain_refusal(&arena, type, service->revision->plan, problem));
        break;
    case HEALTH_CHANGED:
        service->state.is_unhealthy = *problem != '\0';
        if (service->state.is_unhealthy)
            log_warning("%s is not ready: %s", type->name, problem);
        break;
    case HEALTH_DEAD:
        fail(service, EXIT_FAILURE,
             arena_format(&arena, "%s has failed %.*s for %g s: %s", type->name,
                          (int)strcspn(type->probe.alive, "&"), type->probe.alive,
                          (double)service->settings.liveness_timeout_ms / 1000, problem));
        break;
    }
    service->settings.on_change(service->settings.context);
}

static const char *explain(const char *problem, void *context)
{
    const struct service *service = context;
    const char *diagnosis = child_process_diagnosis(service->process);
    return diagnosis && strstr(problem, service->type->diagnosed_symptom) ? diagnosis : problem;
}

void service_note_exit(struct service *service, int status)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FREE char *end = process_describe_end(status);
    struct fatal_line line;
    child_process_release(&service->process, &line);
    /* The last line of a child that was shot, or had been serving, is not its reason. */
    bool explains =
        line.rank == LINE_FATAL || (WIFEXITED(status) && service->state.phase == PHASE_STARTING);
    struct explanation why = error_origin_explain(&arena, service->type, service->revision->plan,
                                                  end, explains ? line.text : "");
    service->is_hopeless =
        line.rank == LINE_FATAL && service->state.phase == PHASE_STARTING && why.is_lasting;
    if (service->state.phase < PHASE_STOPPING)
        fail(service, process_shell_status(status), why.text);
    note_gone(service);
}

/* It is not ready without that child, and if it is stopping it has nothing to wait for. */
void service_note_loss(struct service *service, const char *name)
{
    if (service->state.phase == PHASE_READY && !service->state.has_failed) {
        AUTO_FREE char *reason = memory_format("%s has ended", name);
        health_doubt(service->health, reason);
        service->state.is_unhealthy = true;
    } else if (service->state.phase == PHASE_STOPPING) {
        service_set_deadline(service, BRIEF_STOP_MS);
    }
}

void service_mark_failed(struct service *service)
{
    service->state.has_failed = true;
}

int service_count_failure(struct service *service, const char *reason, int64_t *backoff_ms)
{
    service_mark_failed(service);
    memory_set_text(&service->last_failure, reason);
    if (service->state.phase == PHASE_READY &&
        clock_now_ms() - service->ready_since_ms >= STEADY_AFTER_MS)
        service->backoff.failures = 0;
    *backoff_ms = service->backoff_ms = backoff_next_ms(&service->backoff);
    return service->backoff.failures;
}

void service_count_restart(struct service *service)
{
    service->restarts++;
}

void service_succeed(struct service *service, const struct service *predecessor)
{
    service->restarts = predecessor->restarts;
    memory_set_text(&service->last_failure, predecessor->last_failure);
}

void service_set_outdated(struct service *service, bool is_outdated)
{
    service->state.is_outdated = is_outdated;
}

void service_set_busy(struct service *service, bool is_busy)
{
    health_set_patient(service->health, is_busy);
}

void service_set_revision(struct service *service, struct revision *revision)
{
    struct revision *old = service->revision;
    worker_cancel(&service->reader);
    service->is_prepared = service->state.is_preparing = false;
    service->revision = revision_retain(revision);
    revision_release(&old);
}

void service_reset(struct service *service)
{
    bool is_used = service->revision && service->revision->children[service->program].path;
    service->state = (struct child_state){.phase = is_used ? PHASE_DOWN : PHASE_UNUSED};
    service->backoff.failures = 0;
}

/* A restart does not mend a server whose etcd is away. */
static bool is_broken(const struct service *service)
{
    const struct child_state *state = &service->state;
    if (state->phase == PHASE_READY)
        return state->is_unhealthy && !strstr(health_problem(service->health), "etcd");
    return service->backoff.failures > 0 ||
           (state->phase == PHASE_STARTING && child_process_diagnosis(service->process));
}

struct service_status service_status(const struct service *service)
{
    return (struct service_status){
        .state = service->state,
        .is_prepared = service->is_prepared,
        .in_delay = service->in_delay,
        .is_hopeless = service->is_hopeless,
        .is_proven = service->revision && service->revision->children[service->program].is_proven,
        .is_broken = is_broken(service),
        .slot = service->slot,
        .pid = child_process_pid(service->process),
        .problem = health_problem(service->health),
        .restarts = service->restarts,
        .last_failure = service->last_failure,
    };
}

struct service *service_new(enum role program, const struct service_settings *settings)
{
    const struct child_type *type = child_type_of(program);
    struct service *service = memory_alloc(sizeof *service);
    *service = (struct service){
        .program = program,
        .type = type,
        .settings = *settings,
        .health = health_new(&(struct health_settings){.loop = settings->loop,
                                                       .name = type->name,
                                                       .api = {settings->http, &service->peer},
                                                       .paths = &type->probe,
                                                       .timeout_ms = settings->liveness_timeout_ms,
                                                       .on_event = on_health,
                                                       .explain = explain,
                                                       .context = service}),
        .deadline = memory_check(evtimer_new(settings->loop, on_deadline, service)),
        .delay_end = memory_check(evtimer_new(settings->loop, on_delay_end, service)),
        .backoff = {.first_ms = FIRST_BACKOFF_MS, .max_ms = MAX_BACKOFF_MS},
    };
    return service;
}

void service_free(struct service *service)
{
    worker_cancel(&service->reader);
    health_free(service->health);
    child_process_release(&service->process, NULL);
    event_free(service->deadline);
    event_free(service->delay_end);
    arena_clear(&service->peer_arena);
    revision_release(&service->revision);
    free(service->last_failure);
    free(service);
}

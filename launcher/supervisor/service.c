#include "launcher/supervisor/error_origin.h"
#include "launcher/supervisor/launch.h"
#include "launcher/supervisor/parts.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/timer.h"
#include "patches/storage.h"

#include <stdlib.h>
#include <sys/wait.h>

enum {
    START_LIMIT_MS = 5 * 60 * 1000,
    BRIEF_GRACE_MS = 3000, /* for a child with no clients to see off, or no storage left */
    KILL_LIMIT_MS = 10000,
    LAST_CHANCE_MS = 10000,
    DELAY_MARGIN_MS = 200, /* the server's delay begins a moment after ours */
    FIRST_REST_MS = 250,
    MAX_REST_MS = 5000,
};

static const struct health_paths health_paths[ROLE_COUNT] = {
    /* Once it is up, kube-apiserver reports on its health, and a restart mends only silence. */
    [ROLE_ETCD] = {.ready = STORAGE_HEALTH_PATH,
                   .well = "/version",
                   .alive = "/version",
                   .period_ms = 15000},
    [ROLE_DOOR] = {.ready = "/", .well = "/", .alive = "/", .period_ms = 15000},
    [ROLE_APISERVER] = {.ready = "/readyz",
                        .settled = "/api/v1/namespaces/default", /* made a moment later */
                        .well = "/readyz",
                        .alive = "/livez?exclude=etcd",
                        .period_ms = 3000},
};

enum role keeper_program(const struct keeper *keeper)
{
    return keeper->role == ROLE_SPARE ? ROLE_APISERVER : keeper->role;
}

struct revision *keeper_revision(const struct keeper *keeper)
{
    return keeper->role == ROLE_SPARE ? keeper->supervisor->reload.spare
                                      : keeper->supervisor->current;
}

static void set_phase(struct keeper *keeper, enum phase phase)
{
    keeper->state->phase = phase;
    if (phase == PHASE_READY)
        return;
    keeper->state->is_serving = keeper->state->is_ailing = false;
    if (keeper->role != ROLE_SPARE)
        supervisor_note_unready(keeper->supervisor);
    health_stop(&keeper->health);
}

void keeper_set_deadline(struct keeper *keeper, int64_t span_ms)
{
    keeper->state->overdue = false;
    timer_set(keeper->deadline, span_ms);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct keeper *keeper = context;
    keeper->state->overdue = true;
    supervisor_advance(keeper->supervisor);
}

static void note_gone(struct keeper *keeper)
{
    set_phase(keeper, keeper->state->is_condemned ? PHASE_RESTING : PHASE_DOWN);
    keeper_set_deadline(keeper, keeper->rest_ms);
    keeper->state->is_condemned = false;
}

static bool read_peer(struct keeper *keeper, struct error *err)
{
    struct supervisor *supervisor = keeper->supervisor;
    AUTO_ARENA struct arena arena = {0};
    struct http_peer peer;
    if (keeper->role == ROLE_DOOR)
        peer = door_peer(&arena, &supervisor->door);
    else if (!launch_peer(&arena, keeper_revision(keeper), keeper_program(keeper), keeper->slot,
                          &supervisor->secrets, &peer, err))
        return false;
    struct arena old = keeper->peer_arena;
    keeper->peer = peer;
    keeper->peer_arena = arena;
    arena = old;
    if (keeper->role == ROLE_APISERVER)
        supervisor->hook_peer = peer;
    return true;
}

void keeper_reread_peer(struct keeper *keeper)
{
    /* A file that is being replaced may be unreadable for a moment. The old one then stays. */
    struct error err;
    if (keeper->state->phase != PHASE_UNUSED)
        (void)read_peer(keeper, &err);
}

static void start(struct keeper *keeper)
{
    const struct supervisor *supervisor = keeper->supervisor;
    AUTO_ARENA struct arena arena = {0};
    /* Not where the door sends requests, so that none reaches it before it is ready. */
    keeper->slot = !supervisor->door.slot;
    struct command_line command =
        keeper->role == ROLE_DOOR
            ? door_command(&arena, supervisor)
            : launch_command(&arena, keeper_revision(keeper), keeper_program(keeper), keeper->slot);
    struct error err;
    keeper->child.shares_output =
        launch_has_output(keeper_revision(keeper)->plan, keeper_program(keeper));
    if (!read_peer(keeper, &err) ||
        !child_start(&keeper->child, supervisor->loop, &command, &err)) {
        error_write_prefix(&err, "%s", keeper->child.name);
        fault_note(keeper, EXIT_FAILURE, err.text);
        note_gone(keeper);
        return;
    }
    log_info("started %s (%s, pid %d)", keeper->child.name, command.program,
             keeper->child.process.pid);
    set_phase(keeper, PHASE_STARTING);
    keeper_set_deadline(keeper, START_LIMIT_MS);
    health_start(&keeper->health, supervisor->loop);
}

static bool is_sound(const struct keeper *keeper)
{
    enum phase storage = keeper->supervisor->state.children[ROLE_ETCD].phase;
    return keeper->state->phase == PHASE_READY && !keeper->state->is_condemned &&
           (storage == PHASE_READY || storage == PHASE_UNUSED);
}

static void terminate(struct keeper *keeper)
{
    struct supervisor *supervisor = keeper->supervisor;
    const struct plan *plan = supervisor->current->plan;
    int64_t delay_ms = is_sound(keeper) ? launch_delay_ms(plan, keeper->role) : 0;
    keeper_set_deadline(keeper,
                        is_sound(keeper) ? launch_grace_ms(plan, keeper->role) : BRIEF_GRACE_MS);
    if (delay_ms > 0) {
        timer_set(supervisor->delay_end, delay_ms + DELAY_MARGIN_MS);
        supervisor->state.in_delay = true;
        runner_note_stopping(supervisor->runner);
        log_info("stopping %s, which serves on for %g s", keeper->child.name,
                 (double)delay_ms / 1000);
    } else {
        log_info("stopping %s", keeper->child.name);
    }
    child_terminate(&keeper->child);
    set_phase(keeper, PHASE_STOPPING);
}

static void kill_child(struct keeper *keeper)
{
    if (keeper->role == ROLE_SPARE)
        log_info("ending the %s %s", keeper->supervisor->state.is_draining ? "old" : "new",
                 keeper->child.name);
    else
        log_warning("killing %s%s", keeper->child.name,
                    keeper->supervisor->state.wish == WISH_KILL ? ""
                                                                : ", which did not stop in time");
    child_kill(&keeper->child);
    set_phase(keeper, PHASE_KILLED);
    keeper_set_deadline(keeper, KILL_LIMIT_MS);
}

static void abandon(struct keeper *keeper)
{
    AUTO_FREE char *reason =
        memory_format("%s is stuck in the kernel; not waiting for it", keeper->child.name);
    log_warning("%s", reason);
    supervisor_fail(keeper->supervisor, EXIT_FAILURE, reason);
    set_phase(keeper, PHASE_DOWN);
}

void keeper_take(struct keeper *keeper, enum action action)
{
    if (action == ACTION_END_REST)
        set_phase(keeper, PHASE_DOWN);
    else if (action == ACTION_START)
        start(keeper);
    else if (action == ACTION_GIVE_UP)
        fault_explain(keeper, EXIT_FAILURE,
                      keeper->role == ROLE_SPARE ? "was not ready in time"
                                                 : "was not ready after 5 minutes",
                      keeper->health.obstacle);
    else if (action == ACTION_TERMINATE)
        terminate(keeper);
    else if (action == ACTION_KILL)
        kill_child(keeper);
    else
        abandon(keeper);
}

static void note_ailment(struct keeper *keeper)
{
    keeper->state->is_ailing = *keeper->health.obstacle != '\0';
    if (keeper->state->is_ailing && keeper->role != ROLE_SPARE) {
        log_warning("%s is not ready: %s", keeper->child.name, keeper->health.obstacle);
        supervisor_note_unready(keeper->supervisor);
    }
}

static void on_news(enum health_news news, void *context)
{
    struct keeper *keeper = context;
    struct revision *revision = keeper_revision(keeper);
    AUTO_ARENA struct arena arena = {0};
    const char *obstacle = keeper->health.obstacle;
    switch (news) {
    case HEALTH_SERVING:
        keeper->state->is_serving = true;
        break;
    case HEALTH_READY:
        set_phase(keeper, PHASE_READY);
        keeper->ready_since_ms = clock_now_ms();
        revision->programs[keeper_program(keeper)].is_proven = true;
        if (keeper->role == ROLE_DOOR)
            steering_restart(keeper->supervisor);
        break;
    case HEALTH_DISTRUSTED:
        keeper_reread_peer(keeper);
        break;
    case HEALTH_REFUSED:
        fault_note(keeper, EXIT_FAILURE,
                   blame_refusal(&arena, revision->plan, keeper_program(keeper), obstacle));
        break;
    case HEALTH_CHANGED:
        note_ailment(keeper);
        break;
    case HEALTH_DEAD:
        fault_note(keeper, EXIT_FAILURE,
                   arena_format(&arena, "%s has failed %s for %g s: %s", keeper->child.name,
                                keeper->health.paths->alive,
                                (double)keeper->health.timeout_ms / 1000, obstacle));
        break;
    }
    supervisor_advance(keeper->supervisor);
}

/* Without its storage, a server is not ready, and one that is stopping has nothing to wait for. */
static void note_storage_loss(struct keeper *server)
{
    if (server->state->phase == PHASE_READY && !server->state->is_condemned) {
        health_doubt(&server->health, "etcd has ended");
        server->state->is_ailing = true;
    } else if (server->state->phase == PHASE_STOPPING) {
        keeper_set_deadline(server, BRIEF_GRACE_MS);
    }
}

void keeper_note_exit(struct keeper *keeper, int status)
{
    struct supervisor *supervisor = keeper->supervisor;
    struct child *child = &keeper->child;
    AUTO_FREE char *end = process_describe_end(status);
    child_release(child);
    /* The last line of a child that was shot, or had been serving, is not its reason. */
    bool explains = child->words.rank == LINE_FATAL ||
                    (WIFEXITED(status) && keeper->state->phase == PHASE_STARTING);
    if (keeper->state->phase < PHASE_STOPPING)
        fault_explain(keeper, process_shell_status(status), end, explains ? child->words.text : "");
    note_gone(keeper);
    if (keeper->role == ROLE_ETCD)
        note_storage_loss(supervisor->keepers[ROLE_APISERVER]);
    if (keeper->role != ROLE_APISERVER)
        return;
    supervisor->state.in_delay = false;
    /* The restart waits for a new server that is on its way, but requests wait only so long. */
    if (supervisor->state.children[ROLE_SPARE].phase == PHASE_STARTING)
        keeper_set_deadline(supervisor->keepers[ROLE_SPARE], LAST_CHANCE_MS);
}

void keeper_enlist(struct keeper *keeper)
{
    bool is_used = keeper->supervisor->current->programs[keeper->role].path != NULL;
    *keeper->state = (struct child_state){.phase = is_used ? PHASE_DOWN : PHASE_UNUSED};
    keeper->backoff.failures = 0;
}

void keeper_open(struct supervisor *supervisor, enum role role)
{
    struct keeper *keeper = supervisor->keepers[role] = memory_alloc(sizeof *keeper);
    *keeper = (struct keeper){
        .supervisor = supervisor,
        .role = role,
        .state = &supervisor->state.children[role],
        .child = {.name = role_name(role)},
        .health = {.name = role_name(role),
                   .api = {supervisor->http, &keeper->peer},
                   .timeout_ms = supervisor->settings->liveness_timeout_ms,
                   .on_news = on_news,
                   .context = keeper},
        .deadline = memory_check(evtimer_new(supervisor->loop, on_deadline, keeper)),
        .backoff = {.first_ms = FIRST_REST_MS, .max_ms = MAX_REST_MS},
    };
    keeper->health.paths = &health_paths[keeper_program(keeper)];
    keeper_enlist(keeper);
}

static void give_role(struct keeper *keeper, enum role role, struct child_state state)
{
    keeper->role = role;
    keeper->state = &keeper->supervisor->state.children[role];
    keeper->supervisor->keepers[role] = keeper;
    *keeper->state = state;
}

void keeper_swap(struct keeper *spare, struct keeper *server)
{
    struct child_state of_server = *server->state;
    give_role(spare, ROLE_APISERVER, *spare->state);
    give_role(server, ROLE_SPARE, of_server);
    spare->supervisor->hook_peer = spare->peer;
    spare->restarts = server->restarts;
    spare->backoff.failures = 0;
    memory_set_text(&spare->last_failure, server->last_failure);
}

void keeper_close(struct keeper *keeper)
{
    if (!keeper)
        return;
    health_stop(&keeper->health);
    child_release(&keeper->child);
    event_free(keeper->deadline);
    arena_clear(&keeper->peer_arena);
    free(keeper->last_failure);
    free(keeper);
}

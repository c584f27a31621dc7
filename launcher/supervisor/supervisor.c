#include "launcher/supervisor/launch.h"
#include "launcher/supervisor/parts.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STORAGE_TIMEOUT_MS = 5 * 60 * 1000,
    TRIAL_STORAGE_TIMEOUT_MS = 10000, /* the server is down meanwhile, and need not be */
    EARLY_HOOK_TIMEOUT_MS = 10000,
};

void supervisor_fail(struct supervisor *supervisor, int exit_status, const char *reason)
{
    if (supervisor->failure)
        return;
    if (supervisor->state.wish == WISH_RUN)
        supervisor->state.wish = supervisor->given->tenant ? WISH_KILL : WISH_STOP;
    supervisor->exit_status = exit_status;
    supervisor->failure = memory_copy_text(reason);
}

void supervisor_note_unready(struct supervisor *supervisor)
{
    if (supervisor->state.announced)
        supervisor->unready_since_ms = clock_now_ms();
    supervisor->state.announced = false;
}

void supervisor_set_hook_inputs(struct supervisor *supervisor)
{
    const struct revision *revision = supervisor->current;
    bool has_port = runner_needs_webhook(revision->plan, &supervisor->settings->hooks.skipped);
    runner_set_inputs(supervisor->runner,
                      &(struct hook_inputs){revision->plan, revision->hooks.manifests,
                                            revision->hooks.apiservices,
                                            has_port ? revision->webhook_port : 0});
}

static void set_storage(struct supervisor *supervisor, enum storage_stage stage)
{
    supervisor->state.storage = stage;
    storage_wait_stop(&supervisor->storage_wait);
    if (stage != STORAGE_AWAITED)
        return;
    storage_wait_start(&supervisor->storage_wait, supervisor->current->plan);
    keeper_set_deadline(supervisor->keepers[ROLE_APISERVER], supervisor->reload.fallback
                                                                 ? TRIAL_STORAGE_TIMEOUT_MS
                                                                 : STORAGE_TIMEOUT_MS);
}

static void on_storage_up(void *supervisor)
{
    set_storage(supervisor, STORAGE_UP);
    supervisor_advance(supervisor);
}

static void stop_awaiting(struct supervisor *supervisor)
{
    AUTO_FREE char *reason =
        memory_format("etcd does not answer: %s", supervisor->storage_wait.obstacle);
    set_storage(supervisor, STORAGE_UP);
    if (supervisor->reload.fallback)
        reload_go_back(supervisor, reason);
    else
        log_warning("%s; starting kube-apiserver, which may have another way to it", reason);
}

static void announce(struct supervisor *supervisor)
{
    launch_announce(supervisor->current->plan, clock_now_ms() - supervisor->unready_since_ms,
                    !supervisor->has_been_ready);
    supervisor->state.announced = supervisor->has_been_ready = true;
}

/* False when there is nothing more to do until the next event. */
static bool take(struct supervisor *supervisor, struct step step)
{
    struct keeper *keeper = supervisor->keepers[step.role];
    switch (step.action) {
    case ACTION_WAIT:
        return false;
    case ACTION_AWAIT_STORAGE:
        set_storage(supervisor, STORAGE_AWAITED);
        break;
    case ACTION_STOP_AWAITING:
        stop_awaiting(supervisor);
        break;
    case ACTION_START_HOOKS:
        if (keeper->state->phase == PHASE_DOWN)
            keeper_set_deadline(keeper, EARLY_HOOK_TIMEOUT_MS);
        runner_start(supervisor->runner, ++supervisor->state.hooks);
        break;
    case ACTION_STOP_HOOKS:
        supervisor->state.hooks = HOOKS_NONE;
        runner_stop(supervisor->runner);
        break;
    case ACTION_ANNOUNCE:
        announce(supervisor);
        break;
    case ACTION_SWITCH:
        set_storage(supervisor, STORAGE_UNASKED);
        reload_switch(supervisor);
        break;
    case ACTION_OPEN_DOOR:
        steering_point(supervisor, keeper->slot, true);
        break;
    case ACTION_FLIP:
        replacement_flip(supervisor);
        break;
    case ACTION_END_REPLACEMENT:
        replacement_end(supervisor);
        reload_consider(supervisor);
        break;
    case ACTION_EXIT:
        event_base_loopbreak(supervisor->loop);
        return false;
    case ACTION_START:
        if (step.role == ROLE_APISERVER)
            set_storage(supervisor, STORAGE_UNASKED);
        keeper_take(keeper, step.action);
        break;
    default:
        keeper_take(keeper, step.action);
    }
    return true;
}

/* A door that is only being moved from one ready server to another is not behind. */
static void observe(struct supervisor *supervisor)
{
    struct lifecycle *state = &supervisor->state;
    const struct door *door = &supervisor->door;
    state->hook_health = runner_health(supervisor->runner);
    state->is_door_elsewhere =
        door->timer && door->slot != supervisor->keepers[ROLE_APISERVER]->slot;
    state->is_door_behind = state->is_door_elsewhere || door->has_failed_reload ||
                            (state->is_door_behind && !door->is_steered);
}

void supervisor_advance(struct supervisor *supervisor)
{
    reload_consider(supervisor);
    do
        observe(supervisor);
    while (take(supervisor, lifecycle_next(&supervisor->state)));
    bulletin_update(supervisor);
    const struct tenant *tenant = supervisor->given->tenant;
    if (tenant) {
        json_auto_t *brief = snapshot_take_brief(supervisor);
        tenant->on_state(brief, tenant->context);
    }
}

static void on_hooks_changed(void *supervisor)
{
    supervisor_advance(supervisor);
}

static void on_delay_end(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct supervisor *supervisor = context;
    supervisor->state.in_delay = false;
    supervisor_advance(supervisor);
}

static void on_config_change(void *supervisor)
{
    log_info("the config has changed; reloading");
    reload_ask(supervisor);
    supervisor_advance(supervisor);
}

/* The one reaper. As process 1 it also collects orphans, which have no role. */
static void reap(struct supervisor *supervisor)
{
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (supervisor->reload.scout.process.pid == pid)
            reload_note_scout_exit(supervisor);
        for (enum role role = 0; role < ROLE_COUNT; role++)
            if (supervisor->keepers[role]->child.process.pid == pid)
                keeper_note_exit(supervisor->keepers[role], status);
    }
}

static void note_signal(struct supervisor *supervisor, int number)
{
    if (supervisor->given->tenant && number != SIGCHLD) {
        supervisor->state.wish = WISH_KILL;
    } else if (number == SIGHUP && supervisor->state.wish == WISH_RUN) {
        log_info("got SIGHUP; reloading");
        reload_ask(supervisor);
    } else if (number != SIGHUP && number != SIGCHLD) {
        log_info("got SIG%s; stopping%s", sigabbrev_np(number),
                 supervisor->asked_to_stop ? " at once" : " (send it again to stop at once)");
        supervisor->state.wish = supervisor->asked_to_stop ? WISH_KILL : WISH_STOP;
        supervisor->asked_to_stop = true;
    }
}

static void on_signal(evutil_socket_t fd, short what, void *supervisor)
{
    (void)what;
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) == sizeof info)
        note_signal(supervisor, (int)info.ssi_signo);
    /* After the signals, so that when systemd signals everyone, a child's end is no failure. */
    reap(supervisor);
    supervisor_advance(supervisor);
}

/* A signal that comes before the loop runs waits for it. */
static int catch_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static bool open_loop(struct supervisor *supervisor, int signal_fd, struct error *err)
{
    struct event_base *loop = supervisor->loop = event_base_new();
    if (!loop || signal_fd < 0)
        return error_system(err, "make the event loop");
    log_attach(loop);
    supervisor->signals =
        memory_check(event_new(loop, signal_fd, EV_READ | EV_PERSIST, on_signal, supervisor));
    event_add(supervisor->signals, NULL);
    supervisor->delay_end = memory_check(evtimer_new(loop, on_delay_end, supervisor));
    return http_client_new(loop, &supervisor->http, err);
}

static bool open_status(struct supervisor *supervisor, struct error *err)
{
    struct address address = supervisor->settings->status_address;
    const struct state_folder *folder = &supervisor->given->state_folder;
    struct server_handler public = {.serve = routes_serve_public, .context = supervisor};
    struct server_handler local = {.serve = routes_serve_local, .context = supervisor};
    if (address.port != 0 &&
        !server_start(supervisor->loop, address, public, &supervisor->public_status, err))
        return error_set(err, "--status-address: %s; choose another", err->text);
    return state_folder_serve(folder, supervisor->loop, local, &supervisor->local_status, err);
}

static void open_parts(struct supervisor *supervisor)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        keeper_open(supervisor, role);
    supervisor->storage_wait = (struct storage_wait){.loop = supervisor->loop,
                                                     .http = supervisor->http,
                                                     .on_up = on_storage_up,
                                                     .context = supervisor};
    supervisor->runner = runner_new(
        &(struct runner_settings){.loop = supervisor->loop,
                                  .api = {supervisor->http, &supervisor->hook_peer},
                                  .skipped = &supervisor->settings->hooks.skipped,
                                  .webhook_client = supervisor->secrets.webhook_client.certificate,
                                  .on_health_change = on_hooks_changed,
                                  .on_console_change = door_on_source_changed,
                                  .context = supervisor});
    supervisor_set_hook_inputs(supervisor);
    expiry_open(&supervisor->expiry, supervisor->loop);
    expiry_follow(&supervisor->expiry, supervisor->current->plan);
    bulletin_open(supervisor);
    if (supervisor->given->tenant)
        supervisor->given->tenant->on_open(supervisor->loop, supervisor->given->tenant->context);
    if (supervisor->settings->watch_config)
        lookout_start(&supervisor->given->lookout, supervisor->loop, on_config_change, supervisor);
}

static void supervisor_clear(struct supervisor *supervisor)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        keeper_close(supervisor->keepers[role]);
    if (supervisor->given->tenant)
        supervisor->given->tenant->on_close(supervisor->given->tenant->context);
    server_stop(supervisor->public_status);
    server_stop(supervisor->local_status);
    runner_free(supervisor->runner);
    door_close(supervisor);
    storage_wait_stop(&supervisor->storage_wait);
    reload_close(&supervisor->reload);
    lookout_clear(&supervisor->given->lookout);
    expiry_close(&supervisor->expiry);
    bulletin_close(&supervisor->bulletin);
    revision_release(&supervisor->current);
    http_client_free(supervisor->http);
    if (supervisor->signals) {
        event_free(supervisor->signals);
        event_free(supervisor->delay_end);
    }
    log_detach();
    if (supervisor->loop)
        event_base_free(supervisor->loop);
    free(supervisor->failure);
    arena_clear(&supervisor->arena);
}

static bool run(struct supervisor *supervisor, int signal_fd, struct error *err)
{
    const struct state_folder *folder = &supervisor->given->state_folder;
    bool has_door = supervisor->current->plan->door.wanted;
    if (!open_loop(supervisor, signal_fd, err) || !open_status(supervisor, err) ||
        !credentials_make_secrets(&supervisor->arena, &supervisor->secrets, err) ||
        (has_door && !credentials_make_door_secrets(&supervisor->arena,
                                                    folder->is_temporary ? NULL : folder->path,
                                                    &supervisor->secrets, err)) ||
        !revision_compose(supervisor->current, &supervisor->secrets, err) ||
        !revision_install(supervisor->current, supervisor->settings, err))
        return false;
    open_parts(supervisor);
    if (has_door && !door_open(supervisor, err))
        return false;
    /* The first step is taken as if for a signal, in case one is waiting already. */
    event_active(supervisor->signals, EV_READ, 0);
    return event_base_dispatch(supervisor->loop) >= 0 || error_system(err, "run the event loop");
}

int supervisor_run(struct supervision *supervision, const struct run_settings *settings)
{
    AUTO_CLOSE int signal_fd = catch_signals();
    CLEANUP(supervisor_clear)
    struct supervisor supervisor = {.settings = settings,
                                    .given = supervision,
                                    .current = STEAL(supervision->first),
                                    .unready_since_ms = clock_now_ms()};
    struct error err;
    if (!run(&supervisor, signal_fd, &err))
        supervisor_fail(&supervisor, EXIT_FAILURE, err.text);
    if (supervisor.failure)
        log_error("%s", supervisor.failure);
    else
        log_info("stopped");
    return supervisor.exit_status;
}

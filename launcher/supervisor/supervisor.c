#include "launcher/supervisor/supervisor.h"

#include "admission/plugins/table.h"
#include "launcher/supervisor/children/apiserver.h"
#include "launcher/supervisor/signals.h"
#include "launcher/supervisor/status_server.h"
#include "launcher/supervisor/storage_wait.h"
#include "launcher/supervisor/systemd_notify.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/worker.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    STORAGE_TIMEOUT_MS = 5 * 60 * 1000,
    TRIAL_STORAGE_TIMEOUT_MS = 10000, /* the server is down meanwhile, and need not be */
    EARLY_HOOK_TIMEOUT_MS = 10000,
    RELEASE_TIMEOUT_MS = 3000,
};

struct supervisor {
    const struct run_settings *settings;
    const struct supervisor_owner *owner;
    struct state_folder *state_folder;
    struct arena arena;
    struct secrets secrets;
    struct http_peer server_peer;

    struct event_base *loop;
    struct signals *signals;
    struct http_client *http;
    struct runner *runner;
    struct front_door *door; /* or NULL */
    struct services *services;
    struct storage_wait *storage_wait;
    struct datastore *datastore;
    struct certificate_expiry *expiry;
    struct reload *reload;
    struct status_sources sources;
    struct status_server *status_server;
    struct systemd_notify *systemd;

    struct run_state state;
    int64_t unready_since_ms;
    bool asked_to_stop;
    int exit_status;
};

/* Only the first failure is kept. */
static void fail(struct supervisor *supervisor, int exit_status, const char *reason)
{
    struct run_state *state = &supervisor->state;
    if (state->failure)
        return;
    if (state->lifecycle.goal == GOAL_RUN)
        state->lifecycle.goal = supervisor->owner ? GOAL_KILL : GOAL_STOP;
    supervisor->exit_status = exit_status;
    state->failure = memory_copy_text(reason);
}

static void note_unready(void *context)
{
    struct supervisor *supervisor = context;
    if (supervisor->state.lifecycle.announced)
        supervisor->unready_since_ms = clock_now_ms();
    supervisor->state.lifecycle.announced = false;
}

static struct service *server_of(const struct supervisor *supervisor)
{
    return services_get(supervisor->services, ROLE_APISERVER);
}

/* A door that is only being moved from one ready server to another is not behind. */
static void observe_door(const struct supervisor *supervisor, struct lifecycle *state)
{
    enum phase phase = state->children[ROLE_HAPROXY].phase;
    enum haproxy_phase unready = phase_has_process(phase) ? HAPROXY_RUNNING : HAPROXY_ABSENT;
    front_door_set_phase(supervisor->door, phase == PHASE_READY ? HAPROXY_READY : unready);
    struct backend_state door = front_door_state(supervisor->door);
    state->is_door_elsewhere = door.slot != service_status(server_of(supervisor)).slot;
    state->is_door_behind = state->is_door_elsewhere || door.has_failed_reload ||
                            (state->is_door_behind && !door.is_applied);
}

static enum server_start how_to_start(const struct supervisor *supervisor)
{
    const struct supervisor_owner *owner = supervisor->owner;
    return owner ? owner->how_to_start(owner->context) : START_AS_USUAL;
}

static const struct lifecycle *observe(struct supervisor *supervisor)
{
    struct lifecycle *state = &supervisor->state.lifecycle;
    if (runner_refusal(supervisor->runner))
        fail(supervisor, EXIT_FAILURE, runner_refusal(supervisor->runner));
    reload_observe(supervisor->reload, state);
    datastore_observe(supervisor->datastore, reload_revision(supervisor->reload), state);
    services_observe(supervisor->services, state);
    services_note_reloading(supervisor->services, reload_is_under_way(supervisor->reload));
    if (supervisor->door)
        observe_door(supervisor, state);
    state->storage = storage_wait_stage(supervisor->storage_wait);
    state->is_storage_filling = how_to_start(supervisor) == START_LATER;
    state->hooks = runner_stage(supervisor->runner);
    state->hook_health = runner_health(supervisor->runner);
    state->is_retiring = runner_is_retiring(supervisor->runner);
    if (state->in_delay)
        runner_note_stopping(supervisor->runner);
    if (!lifecycle_children_are_ready(state))
        note_unready(supervisor);
    return state;
}

static void await_storage(const struct supervisor *supervisor)
{
    bool is_trial = reload_has_fallback(supervisor->reload);
    storage_wait_start(supervisor->storage_wait, reload_plan(supervisor->reload));
    service_set_deadline(server_of(supervisor),
                         is_trial ? TRIAL_STORAGE_TIMEOUT_MS : STORAGE_TIMEOUT_MS);
}

static void stop_awaiting_storage(const struct supervisor *supervisor)
{
    AUTO_FREE char *reason =
        memory_format("etcd does not answer: %s", storage_wait_problem(supervisor->storage_wait));
    storage_wait_end(supervisor->storage_wait, STORAGE_UP);
    if (reload_has_fallback(supervisor->reload))
        reload_roll_back(supervisor->reload, reason);
    else
        log_warning("%s; starting kube-apiserver, which may have another way to it", reason);
}

static void start_hooks(const struct supervisor *supervisor)
{
    const struct lifecycle *state = &supervisor->state.lifecycle;
    if (state->children[ROLE_APISERVER].phase == PHASE_DOWN)
        service_set_deadline(server_of(supervisor), EARLY_HOOK_TIMEOUT_MS);
    if (state->hooks == HOOKS_NONE && supervisor->owner)
        supervisor->owner->on_storage_up(supervisor->owner->context);
    runner_start(supervisor->runner, state->hooks + 1);
}

static void prepare_child(const struct supervisor *supervisor, enum role role)
{
    /* Not where the door sends requests, so that none reaches it before it is ready. */
    int slot = supervisor->door && !front_door_state(supervisor->door).slot;
    if (role == ROLE_ETCD)
        datastore_prepare_etcd(supervisor->datastore);
    else
        service_prepare(services_get(supervisor->services, role), slot);
}

static void start_child(const struct supervisor *supervisor, enum role role)
{
    struct service *service = services_get(supervisor->services, role);
    if (!service_status(service).is_prepared) {
        prepare_child(supervisor, role);
        return;
    }
    if (role == ROLE_APISERVER)
        storage_wait_end(supervisor->storage_wait, STORAGE_UNASKED);
    if (role == ROLE_APISERVER && how_to_start(supervisor) == START_FAST)
        service_set_probe(server_of(supervisor), &apiserver_fast_probe);
    if (role == ROLE_CONTROLLERS)
        runner_note_new_companion(supervisor->runner);
    if (supervisor->owner)
        supervisor->owner->on_child_start(child_type_of(role)->name, supervisor->owner->context);
    service_start(service);
}

static void kill_child(const struct supervisor *supervisor, enum role role)
{
    const struct lifecycle *state = &supervisor->state.lifecycle;
    const char *name = child_type_of(role)->name;
    if (role == ROLE_SPARE)
        log_info("ending the %s %s", state->is_draining ? "old" : "new", name);
    else if (state->goal != GOAL_KILL)
        log_warning("killing %s, which did not stop in time", name);
    else if (supervisor->owner)
        log_info("killing %s", name); /* which is how every test cluster ends */
    else
        log_warning("killing %s", name);
    service_kill(services_get(supervisor->services, role));
}

static void abandon_child(struct supervisor *supervisor, enum role role)
{
    AUTO_FREE char *reason =
        memory_format("%s is stuck in the kernel; not waiting for it", child_type_of(role)->name);
    log_warning("%s", reason);
    fail(supervisor, EXIT_FAILURE, reason);
    service_abandon(services_get(supervisor->services, role));
}

static void announce(struct supervisor *supervisor)
{
    struct run_state *state = &supervisor->state;
    status_log_ready(&supervisor->sources, clock_now_ms() - supervisor->unready_since_ms);
    state->lifecycle.announced = state->has_been_ready = true;
}

/* False when there is nothing more to do until the next event. */
static bool take(struct supervisor *supervisor, struct step step)
{
    struct service *service = services_get(supervisor->services, step.role);
    switch (step.action) {
    case ACTION_WAIT:
        return false;
    case ACTION_EXIT:
        event_base_loopbreak(supervisor->loop);
        return false;
    case ACTION_END_BACKOFF:
        service_end_backoff(service);
        break;
    case ACTION_AWAIT_STORAGE:
        await_storage(supervisor);
        break;
    case ACTION_STOP_AWAITING:
        stop_awaiting_storage(supervisor);
        break;
    case ACTION_START:
        start_child(supervisor, step.role);
        break;
    case ACTION_START_HOOKS:
        start_hooks(supervisor);
        break;
    case ACTION_RETIRE_HOOKS:
        supervisor->state.lifecycle.must_retire = false;
        runner_retire(supervisor->runner);
        break;
    case ACTION_STOP_HOOKS:
        runner_stop(supervisor->runner);
        break;
    case ACTION_ANNOUNCE:
        announce(supervisor);
        break;
    case ACTION_GIVE_UP:
        service_give_up(service, step.role == ROLE_SPARE ? "was not ready in time"
                                                         : "was not ready after 5 minutes");
        break;
    case ACTION_TERMINATE:
        services_terminate(supervisor->services, step.role);
        break;
    case ACTION_KILL:
        kill_child(supervisor, step.role);
        break;
    case ACTION_ABANDON:
        abandon_child(supervisor, step.role);
        break;
    case ACTION_SWITCH:
        storage_wait_end(supervisor->storage_wait, STORAGE_UNASKED);
        reload_switch(supervisor->reload);
        break;
    case ACTION_OPEN_DOOR:
        front_door_point(supervisor->door, service_status(service).slot, true);
        break;
    case ACTION_PROMOTE_SPARE:
        reload_promote_spare(supervisor->reload);
        break;
    case ACTION_END_REPLACEMENT:
        reload_end_replacement(supervisor->reload);
        break;
    }
    return true;
}

/* Every event ends with this. */
static void advance(void *context)
{
    struct supervisor *supervisor = context;
    while (take(supervisor, lifecycle_next(observe(supervisor))))
        continue;
    systemd_notify_update(supervisor->systemd);
    status_server_update(supervisor->status_server);
    if (supervisor->owner) {
        json_auto_t *brief = status_brief(&supervisor->sources);
        supervisor->owner->on_state(brief, supervisor->owner->context);
    }
}

static void apply_restart_policy(struct supervisor *supervisor, struct service *service,
                                 int exit_status, const char *reason)
{
    AUTO_ARENA struct arena arena = {0};
    int64_t backoff_ms = 0;
    struct failure_facts facts = {.is_proven = service_status(service).is_proven,
                                  .has_fallback = reload_has_fallback(supervisor->reload)};
    facts.failures = service_count_failure(service, reason, &backoff_ms);
    enum failure_outcome outcome = restart_policy_decide(supervisor->settings->restart, facts);
    if (outcome == FAILURE_RESTART) {
        log_warning("%s; restarting it in %.1f s", reason, (double)backoff_ms / 1000);
        service_count_restart(service);
    } else if (outcome == FAILURE_ROLL_BACK) {
        reload_roll_back(supervisor->reload, reason);
    } else if (outcome == FAILURE_CRASH_LOOP) {
        fail(supervisor, EXIT_FAILURE,
             arena_format(&arena, "giving up after %d failures in a row: %s", CRASH_LOOP_FAILURES,
                          reason));
    } else if (service_status(service).is_hopeless && supervisor->settings->config_exit_status) {
        fail(supervisor, supervisor->settings->config_exit_status, reason);
    } else {
        fail(supervisor, outcome == FAILURE_EXIT_LIKEWISE ? exit_status : EXIT_FAILURE, reason);
    }
}

static void on_failure(struct service *service, int exit_status, const char *reason, void *context)
{
    struct supervisor *supervisor = context;
    if (supervisor->state.lifecycle.goal != GOAL_RUN || service_status(service).state.is_outdated) {
        log_warning("%s", reason); /* it was on its way out anyway */
    } else if (service == services_get(supervisor->services, ROLE_SPARE)) {
        service_mark_failed(service);
        reload_note_spare_failure(supervisor->reload, reason);
    } else if (services_is_exit_excused(supervisor->services, service, exit_status)) {
        log_info("%s, as a reload took kube-apiserver away; it will be started again", reason);
    } else {
        apply_restart_policy(supervisor, service, exit_status, reason);
    }
}

static void on_signal(int number, void *context)
{
    struct supervisor *supervisor = context;
    enum goal *goal = &supervisor->state.lifecycle.goal;
    if (supervisor->owner) {
        *goal = GOAL_KILL;
    } else if (number != SIGHUP) {
        log_info("got SIG%s; stopping%s", sigabbrev_np(number),
                 supervisor->asked_to_stop ? " at once" : " (send it again to stop at once)");
        *goal = supervisor->asked_to_stop ? GOAL_KILL : GOAL_STOP;
        supervisor->asked_to_stop = true;
    } else if (*goal == GOAL_RUN) {
        log_info("got SIGHUP; reloading");
        reload_ask(supervisor->reload);
    }
}

static void on_child_exit(pid_t pid, int status, void *context)
{
    services_note_exit(((struct supervisor *)context)->services, pid, status);
}

static void on_console_change(void *context)
{
    const struct supervisor *supervisor = context;
    if (supervisor->door)
        front_door_refresh(supervisor->door);
}

static bool open_loop(struct supervisor *supervisor, const struct state_folder *folder,
                      struct error *err)
{
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    struct event_base *loop = supervisor->loop = event_base_new();
    if (!loop)
        return error_system(err, "make the event loop");
    struct signal_handlers handlers = {on_signal, on_child_exit, advance, supervisor};
    supervisor->sources.settings = supervisor->settings;
    if (!signals_catch(loop, handlers, &supervisor->signals, err))
        return false;
    log_attach(); /* only now, as every thread must have the signals blocked */
    return http_client_new(loop, &supervisor->http, err) &&
           status_server_start(loop, folder, &supervisor->sources, &supervisor->status_server, err);
}

static bool open_parts(struct supervisor *supervisor, struct startup *startup, struct error *err)
{
    const struct run_settings *settings = supervisor->settings;
    struct event_base *loop = supervisor->loop;
    supervisor->runner = runner_new(&(struct runner_settings){
        .loop = loop,
        .api = {supervisor->http, &supervisor->server_peer},
        .skipped = &settings->hooks.skipped,
        .webhook_tls = {.client = supervisor->secrets.webhook_client.certificate,
                        .other_name = AUTHORIZER_NAME,
                        .other_identity = supervisor->secrets.authorizer},
        .on_health_change = advance,
        .on_console_change = on_console_change,
        .context = supervisor});
    struct front_door_settings door = {loop, &supervisor->secrets,
                                       runner_console(supervisor->runner), advance, supervisor};
    if (startup->first->plan->door.wanted &&
        !front_door_open(&door, revision_door_inputs(startup->first), &supervisor->door, err))
        return false;
    supervisor->storage_wait = storage_wait_new(loop, supervisor->http, advance, supervisor);
    supervisor->services = services_new(
        &(struct service_settings){
            .loop = loop,
            .http = supervisor->http,
            .liveness_timeout_ms = settings->liveness_timeout_ms,
            .door_folder = supervisor->door ? front_door_folder(supervisor->door) : NULL,
            .etcd_version = storage_wait_version(supervisor->storage_wait),
            .on_failure = on_failure,
            .on_change = advance,
            .context = supervisor},
        &supervisor->server_peer);
    supervisor->datastore = datastore_new(&(struct datastore_settings){
        loop, supervisor->http, settings, supervisor->owner ? NULL : startup->state_folder.path,
        startup->first->backups, supervisor->services, advance, supervisor});
    supervisor->expiry = certificate_expiry_new(loop, advance, supervisor);
    supervisor->reload =
        reload_new(&(struct reload_settings){.loop = loop,
                                             .run = settings,
                                             .state_folder = startup->state_folder.path,
                                             .services = supervisor->services,
                                             .runner = supervisor->runner,
                                             .door = supervisor->door,
                                             .expiry = supervisor->expiry,
                                             .backups = datastore_backups(supervisor->datastore),
                                             .on_hooks_renewed = note_unready,
                                             .on_change = advance,
                                             .context = supervisor},
                   startup->first, startup->stamps);
    supervisor->sources = (struct status_sources){.settings = settings,
                                                  .state = &supervisor->state,
                                                  .services = supervisor->services,
                                                  .runner = supervisor->runner,
                                                  .reload = supervisor->reload,
                                                  .door = supervisor->door,
                                                  .datastore = supervisor->datastore,
                                                  .expiry = supervisor->expiry};
    supervisor->systemd = systemd_notify_new(loop, &startup->notify, &supervisor->sources);
    struct supervisor_loan loan = {loop,
                                   supervisor->http,
                                   startup->first->plan,
                                   &startup->first->hooks.manifests,
                                   supervisor->runner,
                                   advance,
                                   supervisor};
    if (supervisor->owner)
        supervisor->owner->on_open(&loan, supervisor->owner->context);
    return true;
}

static bool release_folder(struct worker_job *job, struct error *err)
{
    (void)err;
    state_folder_release(job->context);
    return true;
}

static void on_released(struct worker_job *job, const char *failure, void *folder)
{
    (void)folder;
    if (!job)
        log_warning("%s", failure);
}

/* A stuck thread may wake at any time, so davit then leaves without freeing what that uses. */
static void end_workers(struct supervisor *supervisor)
{
    worker_run(&(struct worker_job){.name = "leaving the state folder",
                                    .kind = WORKER_SHARED_THREAD,
                                    .run = release_folder,
                                    .on_done = on_released,
                                    .context = supervisor->state_folder,
                                    .timeout_ms = RELEASE_TIMEOUT_MS});
    bool have_ended = worker_finish();
    log_detach();
    if (!have_ended)
        _exit(supervisor->exit_status);
}

static void supervisor_clear(struct supervisor *supervisor)
{
    if (supervisor->owner)
        supervisor->owner->on_close(supervisor->owner->context);
    systemd_notify_free(supervisor->systemd);
    status_server_stop(supervisor->status_server);
    front_door_free(supervisor->door);
    runner_free(supervisor->runner);
    storage_wait_free(supervisor->storage_wait);
    datastore_free(supervisor->datastore);
    certificate_expiry_free(supervisor->expiry);
    services_free(supervisor->services);
    reload_free(supervisor->reload);
    http_client_free(supervisor->http);
    signals_free(supervisor->signals);
    end_workers(supervisor);
    if (supervisor->loop)
        event_base_free(supervisor->loop);
    free(supervisor->state.failure);
    arena_clear(&supervisor->arena);
}

int supervisor_run(struct startup *startup, const struct run_settings *settings,
                   const struct supervisor_owner *owner)
{
    CLEANUP(supervisor_clear)
    struct supervisor supervisor = {.settings = settings,
                                    .owner = owner,
                                    .state_folder = &startup->state_folder,
                                    .state.lifecycle.must_retire = true,
                                    .unready_since_ms = clock_now_ms()};
    struct error err;
    bool is_open = open_loop(&supervisor, &startup->state_folder, &err) &&
                   startup_install(startup, &supervisor.arena, &supervisor.secrets, &err) &&
                   open_parts(&supervisor, startup, &err);
    revision_release(&startup->first);
    if (is_open && event_base_dispatch(supervisor.loop) < 0)
        is_open = error_system(&err, "run the event loop");
    if (!is_open)
        fail(&supervisor, EXIT_FAILURE, err.text);
    if (supervisor.state.failure)
        log_error("%s", supervisor.state.failure);
    else
        log_info("stopped");
    return supervisor.exit_status;
}

#include "launcher/supervisor/reload.h"

#include "launcher/supervisor/children/apiserver.h"
#include "launcher/supervisor/key_check.h"
#include "launcher/supervisor/revision_loader.h"
#include "lib/base/file_poller.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <stdlib.h>

struct reload {
    struct reload_settings parts;
    struct file_poller *poller; /* NULL without --watch-config */
    struct worker *loader;
    struct revision *current;
    struct revision *of_hooks; /* what they were started from: `current`, or one equal to it */
    struct revision *rekeyed;  /* waits for `loader` to find which keys the data needs */
    struct revision *upgrade;  /* waits for a backup */
    struct revision *next;     /* takes over at the switch */
    struct revision *fallback; /* the last good one, while the current one is on trial */
    struct revision *spare;    /* of the spare kube-apiserver */
    unsigned outdated;         /* the roles that `next` restarts */
    bool is_wanted;
    bool is_rolling_back; /* `next` is the last good one */
    bool is_superseded;   /* a later config was refused while this one was on trial */
    bool is_draining;     /* the spare is the old server */
    bool is_drained;
    bool awaits_door; /* which is checking the files of the new revision */
    struct reload_history history;
};

static void record(struct reload *reload, enum reload_result result, const char *reason)
{
    reload->history.result = result;
    reload->history.counts[result]++;
    reload->history.ended = time(NULL);
    memory_set_text(&reload->history.reason, reason);
}

static void refuse(struct reload *reload, const char *reason)
{
    log_error("reload refused, and the server is left as it is: %s", reason);
    record(reload, RELOAD_REFUSED, reason);
    reload->is_superseded = true;
}

static struct service *spare_of(const struct reload *reload)
{
    return services_get(reload->parts.services, ROLE_SPARE);
}

static void renew_hooks(struct reload *reload)
{
    runner_set_inputs(reload->parts.runner, &reload->current->hooks);
    revision_release(&reload->of_hooks);
    reload->of_hooks = revision_retain(reload->current);
    reload->parts.on_hooks_renewed(reload->parts.context);
}

/* Puts it in force for all but the hooks. The children in `restarted` start afresh, and those in
 * `replaced` have done so already. The others run on, and so their files stay. */
static void activate(struct reload *reload, struct revision *revision, unsigned restarted,
                     unsigned replaced)
{
    AUTO_REVISION struct revision *old = reload->current;
    reload->current = revision_retain(revision);
    revision_carry_over(old, revision, ~(restarted | replaced));
    services_set_revision(reload->parts.services, revision, restarted);
    certificate_expiry_follow(reload->parts.expiry, revision->plan);
    if (reload->parts.door)
        front_door_set_inputs(reload->parts.door, revision_door_inputs(revision));
    reload->awaits_door = reload->parts.door && front_door_is_checking(reload->parts.door);
}

static void await_switch(struct reload *reload, struct revision *next, unsigned outdated)
{
    for (enum role role = 0; role < ROLE_SPARE; role++)
        service_set_outdated(services_get(reload->parts.services, role), outdated & ROLE_BIT(role));
    reload->next = revision_retain(next);
    reload->outdated = outdated;
}

void reload_switch(struct reload *reload)
{
    AUTO_REVISION struct revision *next = STEAL(reload->next);
    /* Only one that has been ready is worth going back to. */
    if (!reload->fallback && !reload->is_rolling_back && revision_is_proven(reload->current))
        reload->fallback = revision_retain(reload->current);
    if (!reload->fallback && !reload->is_rolling_back)
        record(reload, RELOAD_APPLIED, NULL);
    reload->is_rolling_back = false;
    activate(reload, next, reload->outdated, 0);
    renew_hooks(reload);
}

void reload_roll_back(struct reload *reload, const char *reason)
{
    AUTO_REVISION struct revision *fallback = STEAL(reload->fallback);
    log_error("reload failed, so going back to the last good plan: %s", reason);
    record(reload, RELOAD_ROLLED_BACK, reason);
    struct error err;
    if (!revision_prepare_return(fallback, reload->current, &err))
        log_warning("cannot go back to the last good files: %s", err.text);
    reload->is_rolling_back = true;
    revision_release(&reload->next);
    unsigned outdated = revision_find_outdated(reload->current, fallback);
    /* It may have stopped only for an etcd that now stays. */
    if (!reload->current->children[ROLE_APISERVER].is_proven)
        outdated |= ROLE_BIT(ROLE_APISERVER);
    await_switch(reload, fallback, outdated);
}

static bool can_replace(const struct reload *reload)
{
    struct service_status server =
        service_status(services_get(reload->parts.services, ROLE_APISERVER));
    return reload->parts.door && server.state.phase == PHASE_READY && !server.state.has_failed &&
           front_door_state(reload->parts.door).slot == server.slot && !reload->fallback;
}

/* NULL ends it. */
static void set_spare(struct reload *reload, struct revision *revision)
{
    revision_release(&reload->spare);
    reload->spare = revision_retain(revision);
    service_set_revision(spare_of(reload), revision);
    service_reset(spare_of(reload));
}

static void set_draining(struct reload *reload, bool is_draining)
{
    reload->is_draining = is_draining;
    reload->is_drained = false;
    front_door_set_draining(reload->parts.door, is_draining);
}

void reload_promote_spare(struct reload *reload)
{
    AUTO_REVISION struct revision *new = reload->spare;
    int slot = service_status(spare_of(reload)).slot;
    reload->spare = revision_retain(reload->current);
    services_promote_spare(reload->parts.services);
    service_set_deadline(spare_of(reload), apiserver_drain_ms(reload->spare->plan));
    log_info("reload: switching to the new kube-apiserver, and draining the old one");
    activate(reload, new, 0, ROLE_BIT(ROLE_APISERVER));
    renew_hooks(reload);
    set_draining(reload, true);
    front_door_point(reload->parts.door, slot,
                     !phase_has_process(service_status(spare_of(reload)).state.phase));
    record(reload, RELOAD_APPLIED, NULL);
}

void reload_note_spare_failure(struct reload *reload, const char *reason)
{
    if (reload->is_draining) {
        log_warning("the old %s", reason);
        return;
    }
    log_error("reload failed, so the old server stays: %s", reason);
    record(reload, RELOAD_ROLLED_BACK, reason);
}

void reload_end_replacement(struct reload *reload)
{
    if (reload->is_draining)
        log_info("reload: the new plan is in force");
    set_spare(reload, NULL);
    set_draining(reload, false);
}

/* With those that need them. */
static unsigned find_broken(const struct reload *reload)
{
    unsigned roles = 0;
    for (enum role role = 0; role < ROLE_SPARE; role++) {
        const struct child_type *type = child_type_of(role);
        bool is_broken = service_status(services_get(reload->parts.services, role)).is_broken;
        if (is_broken && !type->reloads_itself)
            log_info("reload: %s is not ready, so it gets another try", type->name);
        if ((is_broken && !type->reloads_itself) || type->needs & roles)
            roles |= ROLE_BIT(role);
    }
    return roles;
}

/* Even one that changes nothing is put in force, so that no part can be left with a stale path or
 * line number. */
static void adopt(struct reload *reload, struct revision *revision)
{
    unsigned outdated = revision_find_outdated(reload->current, revision) | find_broken(reload);
    struct error err;
    reload->is_superseded = false;
    bool has_own_changes = revision_log_changes(reload->current, revision);

    if (outdated == 0) {
        activate(reload, revision, 0, 0);
        if (has_own_changes)
            renew_hooks(reload);
        else
            log_info("reload: the plan is the same, so nothing restarts");
        record(reload, has_own_changes ? RELOAD_APPLIED : RELOAD_UNCHANGED, NULL);
    } else if (!revision_install(revision, outdated, &err)) {
        refuse(reload, err.text);
    } else if (outdated == ROLE_BIT(ROLE_APISERVER) && can_replace(reload)) {
        set_spare(reload, revision);
    } else {
        await_switch(reload, revision, outdated);
    }
}

static bool needs_backup(const struct reload *reload, const struct revision *new)
{
    const struct revision *old = reload->current;
    return reload->parts.backups && old->children[ROLE_APISERVER].is_proven &&
           (capabilities_minor_version(old->plan->binary) !=
                capabilities_minor_version(new->plan->binary) ||
            !text_equal(old->children[ROLE_ETCD].stamp, new->children[ROLE_ETCD].stamp));
}

static void await_backup(struct reload *reload, struct revision *revision)
{
    log_info("reload: taking a backup before the upgrade");
    reload->upgrade = revision_retain(revision);
    backup_schedule_set_source(reload->parts.backups, reload->current->plan, NULL);
    backup_schedule_take(reload->parts.backups, BACKUP_BEFORE_UPGRADE);
}

static void end_backup(struct reload *reload)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_REVISION struct revision *revision = STEAL(reload->upgrade);
    const char *failure = backup_schedule_history(reload->parts.backups)->failure;
    if (reload->next)
        reload->is_wanted = true;
    else if (failure)
        refuse(reload, arena_format(&arena, "the backup before the upgrade failed: %s", failure));
    else
        adopt(reload, revision);
}

static void go_on(struct reload *reload, struct revision *revision)
{
    if (needs_backup(reload, revision))
        await_backup(reload, revision);
    else
        adopt(reload, revision);
}

static void on_keys_checked(struct worker_job *job, const char *failure, void *context)
{
    (void)job;
    struct reload *reload = context;
    AUTO_REVISION struct revision *revision = STEAL(reload->rekeyed);
    if (reload->next)
        reload->is_wanted = true;
    else if (failure)
        refuse(reload, failure);
    else
        go_on(reload, revision);
    reload->parts.on_change(reload->parts.context);
}

static void consider(struct reload *reload, const struct revision_load *load)
{
    struct error err;
    bool is_accepted =
        revision_accept(load->revision, &reload->parts.run->plan.without, reload->current, &err);
    const char *failure = is_accepted ? load->failure : err.text;
    struct worker_job job = {.on_done = on_keys_checked, .context = reload};
    if (failure) {
        file_poller_follow(reload->poller, load->named_stamps);
        refuse(reload, failure);
    } else if (key_check_make_job(reload->current, load->revision, reload->parts.state_folder,
                                  &job)) {
        file_poller_follow(reload->poller, load->named_stamps);
        reload->rekeyed = revision_retain(load->revision);
        worker_start(reload->parts.loop, &job, &reload->loader);
    } else {
        go_on(reload, load->revision);
    }
}

static void on_loaded(struct worker_job *job, const char *failure, void *context)
{
    struct reload *reload = context;
    const struct revision_load *load = failure ? NULL : job->data;
    file_poller_follow(reload->poller, job ? job->json : NULL);
    /* A rollback has begun or the cluster has come up meanwhile, so the checks are out of date. */
    if (reload->next ||
        (load && !load->needs_data && reload->current->children[ROLE_APISERVER].is_proven))
        reload->is_wanted = true;
    else if (load)
        consider(reload, load);
    else
        refuse(reload, failure);
    services_reread_peers(reload->parts.services);
    reload->parts.on_change(reload->parts.context);
}

static void begin(struct reload *reload)
{
    struct worker_job job = revision_loader_job(reload->parts.run, reload->current,
                                                reload->parts.backups, reload->parts.door);
    job.on_done = on_loaded;
    job.context = reload;
    reload->is_wanted = false;
    reload->history.begun++;
    file_poller_pause(reload->poller);
    worker_start(reload->parts.loop, &job, &reload->loader);
}

static void observe_replacement(struct reload *reload)
{
    enum phase phase = service_status(spare_of(reload)).state.phase;
    /* A new server is not waited for: it may be just what the next reload is meant to end. */
    if (reload->is_wanted && phase == PHASE_STARTING && !reload->is_draining)
        service_mark_failed(spare_of(reload));
    if (!reload->is_drained && front_door_state(reload->parts.door).is_drained) {
        reload->is_drained = true;
        if (phase == PHASE_READY)
            service_set_deadline(spare_of(reload), apiserver_flush_ms(reload->spare->plan));
    }
}

void reload_observe(struct reload *reload, struct lifecycle *state)
{
    if (reload->fallback && revision_is_proven(reload->current)) {
        log_info("reload: the new plan is in force");
        revision_release(&reload->fallback);
        if (!reload->is_superseded)
            record(reload, RELOAD_APPLIED, NULL);
    }
    if (reload->upgrade && state->goal == GOAL_RUN &&
        !backup_schedule_is_busy(reload->parts.backups))
        end_backup(reload);
    if (reload->spare)
        observe_replacement(reload);
    reload->awaits_door = reload->awaits_door && front_door_is_checking(reload->parts.door);
    if (state->goal != GOAL_RUN)
        worker_cancel(&reload->loader);
    else if (reload->is_wanted && !reload->loader && !reload->next && !reload->spare &&
             !reload->upgrade)
        begin(reload);
    state->must_switch = reload->next != NULL;
    state->is_draining = reload->is_draining;
}

void reload_ask(struct reload *reload)
{
    reload->is_wanted = true;
}

static void on_config_change(void *context)
{
    struct reload *reload = context;
    log_info("the config has changed; reloading");
    reload_ask(reload);
    reload->parts.on_change(reload->parts.context);
}

bool reload_has_fallback(const struct reload *reload)
{
    return reload->fallback != NULL;
}

struct revision *reload_revision(const struct reload *reload)
{
    return reload->current;
}

const struct plan *reload_plan(const struct reload *reload)
{
    return reload->current->plan;
}

bool reload_is_under_way(const struct reload *reload)
{
    return reload->loader || reload->next || reload->fallback || reload->spare || reload->upgrade ||
           reload->awaits_door;
}

const struct reload_history *reload_history(const struct reload *reload)
{
    return &reload->history;
}

const char *reload_result_name(enum reload_result result)
{
    static const char *const names[RELOAD_RESULTS] = {"applied", "unchanged", "refused",
                                                      "rolled-back"};
    return names[result];
}

struct reload *reload_new(const struct reload_settings *settings, struct revision *first,
                          json_t *stamps)
{
    struct reload *reload = memory_alloc(sizeof *reload);
    *reload = (struct reload){
        .parts = *settings,
        .poller = settings->run->watch_config
                      ? file_poller_new(settings->loop, on_config_change, reload)
                      : NULL,
        .current = revision_retain(first),
    };
    services_set_revision(settings->services, first, ALL_ROLES);
    certificate_expiry_follow(settings->expiry, first->plan);
    renew_hooks(reload);
    file_poller_follow(reload->poller, stamps);
    return reload;
}

void reload_free(struct reload *reload)
{
    if (!reload)
        return;
    worker_cancel(&reload->loader);
    file_poller_free(reload->poller);
    revision_release(&reload->current);
    revision_release(&reload->of_hooks);
    revision_release(&reload->rekeyed);
    revision_release(&reload->upgrade);
    revision_release(&reload->next);
    revision_release(&reload->fallback);
    revision_release(&reload->spare);
    free(reload->history.reason);
    free(reload);
}

#include "launcher/supervisor/difference.h"
#include "launcher/supervisor/parts.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <stdlib.h>

const char *reload_result_name(enum reload_result result)
{
    static const char *const names[RELOAD_RESULTS] = {"applied", "unchanged", "refused",
                                                      "rolled-back"};
    return names[result];
}

bool reload_is_under_way(const struct reload *reload)
{
    return reload->scout.process.pid != 0 || reload->next || reload->fallback || reload->spare;
}

void reload_record(struct reload *reload, enum reload_result result, const char *reason)
{
    reload->result = result;
    reload->counts[result]++;
    reload->ended = time(NULL);
    memory_set_text(&reload->reason, reason);
}

static void refuse(struct reload *reload, const char *reason)
{
    log_error("reload refused, and the server is left as it is: %s", reason);
    reload_record(reload, RELOAD_REFUSED, reason);
    reload->is_superseded = true;
}

void reload_ask(struct supervisor *supervisor)
{
    supervisor->reload.is_wanted = true;
}

/* A pipe that has been read is empty, and an empty overlay would pass for a change. */
static bool check_rereadable(const char *option, const struct texts *paths, struct error *err)
{
    FOR_EACH(path, paths)
        if (file_is_stream(*path))
            return error_set(err, "%s %s cannot be read a second time; start davit with a file",
                             option, *path);
    return true;
}

static void begin(struct supervisor *supervisor)
{
    struct reload *reload = &supervisor->reload;
    const struct run_settings *settings = supervisor->settings;
    struct error err;
    reload->is_wanted = false;
    reload->begun++;
    lookout_mark(&supervisor->given->lookout, &settings->plan.configs);
    if (!check_rereadable("-c", &settings->plan.configs, &err) ||
        !check_rereadable("--manifests", &settings->hooks.manifests, &err) ||
        !check_rereadable("--apiservices", &settings->hooks.apiservices, &err) ||
        !scout_start(&reload->scout, supervisor->loop, settings, &err))
        refuse(reload, err.text);
}

static bool is_proven(const struct revision *revision)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (revision->programs[role].path && !revision->programs[role].is_proven)
            return false;
    return true;
}

void reload_consider(struct supervisor *supervisor)
{
    struct reload *reload = &supervisor->reload;
    if (reload->fallback && is_proven(supervisor->current)) {
        log_info("reload: the new plan is in force");
        revision_release(&reload->fallback);
        if (!reload->is_superseded)
            reload_record(reload, RELOAD_APPLIED, NULL);
    }
    /* A trial is not waited for: it may be just what this reload is meant to end. */
    struct child_state *spare = &supervisor->state.children[ROLE_SPARE];
    if (reload->is_wanted && spare->phase == PHASE_STARTING && !supervisor->state.is_draining)
        spare->is_condemned = true;
    if (reload->is_wanted && reload->scout.process.pid == 0 && !reload->next && !reload->spare &&
        supervisor->state.wish == WISH_RUN)
        begin(supervisor);
}

static void outdate(struct supervisor *supervisor, struct revision *next)
{
    AUTO_ARENA struct arena arena = {0};
    struct difference difference = difference_find(&arena, supervisor->current, next);
    /* A server must not outlive the storage that its caches were filled from. */
    bool differs = false;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        differs = differs || difference.of_child[role].count > 0;
        bool is_outdated = differs && (role == ROLE_ETCD || role == ROLE_APISERVER);
        supervisor->state.children[role].is_outdated = is_outdated;
        if (!is_outdated)
            next->programs[role].is_proven = supervisor->current->programs[role].is_proven;
    }
    supervisor->reload.next = next;
    supervisor->state.must_switch = true;
}

void reload_switch(struct supervisor *supervisor)
{
    struct reload *reload = &supervisor->reload;
    AUTO_REVISION struct revision *old = supervisor->current;
    supervisor->current = STEAL(reload->next);
    /* Only one that has been ready is worth going back to. */
    if (!reload->fallback && !reload->is_going_back && is_proven(old))
        reload->fallback = STEAL(old);
    if (!reload->fallback && !reload->is_going_back)
        reload_record(reload, RELOAD_APPLIED, NULL);
    reload->is_going_back = false;
    supervisor->state.must_switch = false;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (supervisor->state.children[role].is_outdated)
            keeper_enlist(supervisor->keepers[role]);
    expiry_follow(&supervisor->expiry, supervisor->current->plan);
    supervisor_set_hook_inputs(supervisor);
    door_refresh(supervisor);
}

void reload_go_back(struct supervisor *supervisor, const char *reason)
{
    struct reload *reload = &supervisor->reload;
    log_error("reload failed, so going back to the last good plan: %s", reason);
    reload_record(reload, RELOAD_ROLLED_BACK, reason);
    reload->is_going_back = true;
    outdate(supervisor, STEAL(reload->fallback));
}

void reload_take_over(struct supervisor *supervisor, struct revision *revision)
{
    supervisor->current = revision;
    expiry_follow(&supervisor->expiry, revision->plan);
    supervisor_set_hook_inputs(supervisor);
    supervisor_note_unready(supervisor);
    door_refresh(supervisor);
}

/* The children run on, and so their files stay. */
static void renew_hooks(struct supervisor *supervisor, struct revision *revision)
{
    AUTO_REVISION struct revision *old = supervisor->current;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        revision->programs[role].is_proven = old->programs[role].is_proven;
    revision->runtime = old->runtime;
    old->runtime = (struct runtime){0};
    reload_take_over(supervisor, revision);
    reload_record(&supervisor->reload, RELOAD_APPLIED, NULL);
}

static size_t log_changes(const char *subject, const struct texts *changes)
{
    FOR_EACH(change, changes)
        log_info("reload: %s: %s", subject, *change);
    return changes->count;
}

static void adopt(struct supervisor *supervisor, struct revision **revision)
{
    AUTO_ARENA struct arena arena = {0};
    struct difference difference = difference_find(&arena, supervisor->current, *revision);
    struct error err;
    size_t of_children = 0;
    supervisor->reload.is_superseded = false;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        of_children += log_changes(role_name(role), &difference.of_child[role]);
    size_t of_hooks = log_changes("hooks", &difference.of_hooks);

    if (of_children == 0 && of_hooks == 0) {
        log_info("reload: the plan is the same, so nothing restarts");
        reload_record(&supervisor->reload, RELOAD_UNCHANGED, NULL);
    } else if (of_children == 0) {
        renew_hooks(supervisor, STEAL(*revision));
    } else if (!revision_install(*revision, supervisor->settings, &err)) {
        refuse(&supervisor->reload, err.text);
    } else if (difference.of_child[ROLE_ETCD].count == 0 && replacement_is_possible(supervisor)) {
        replacement_begin(supervisor, STEAL(*revision));
    } else {
        outdate(supervisor, STEAL(*revision));
    }
}

void reload_note_scout_exit(struct supervisor *supervisor)
{
    struct reload *reload = &supervisor->reload;
    const struct run_settings *settings = supervisor->settings;
    /* A rollback has begun meanwhile, and what there is to compare with is about to change. */
    reload->is_wanted |= reload->next != NULL;
    if (supervisor->state.wish != WISH_RUN || reload->next) {
        scout_stop(&reload->scout);
        return;
    }
    AUTO_REVISION struct revision *revision = revision_new();
    struct error err;
    bool is_good =
        scout_finish(&reload->scout, &revision->arena, settings, &revision->planning, &err);
    if (is_good)
        revision_inspect(revision, settings);
    is_good = is_good && revision_check(revision, settings, supervisor->current, &err) &&
              revision_compose(revision, &supervisor->secrets, &err);
    if (revision->plan)
        lookout_add_plan(&supervisor->given->lookout, revision->plan, !is_good);
    if (is_good)
        adopt(supervisor, &revision);
    else
        refuse(reload, err.text);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        keeper_reread_peer(supervisor->keepers[role]);
}

void reload_close(struct reload *reload)
{
    scout_stop(&reload->scout);
    revision_release(&reload->next);
    revision_release(&reload->fallback);
    revision_release(&reload->spare);
    free(reload->reason);
}

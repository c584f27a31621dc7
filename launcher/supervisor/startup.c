#include "launcher/supervisor/startup.h"

#include "launcher/prepare/report.h"
#include "lib/base/file_poller.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Planning can block, on standard input or on the binary, and has nothing to clean up. */
static void leave_at_once(int number)
{
    (void)number;
    _exit(EXIT_SUCCESS);
}

static void set_early_signals(void)
{
    sigset_t reloads;
    sigemptyset(&reloads);
    sigaddset(&reloads, SIGHUP);
    sigprocmask(SIG_BLOCK, &reloads, NULL);
    signal(SIGTERM, leave_at_once);
    signal(SIGINT, leave_at_once);
    signal(SIGQUIT, leave_at_once);
}

static bool may_pass(const struct findings *findings, const struct texts *without)
{
    FOR_EACH(finding, findings)
        if (report_is_error(finding, without) && !finding->may_pass)
            return false;
    return true;
}

/* `systemctl status` shows this after davit has gone. */
static bool fail(struct startup *startup, const char *reason, bool is_hopeless)
{
    AUTO_FREE char *printable = text_printable(reason);
    AUTO_FREE char *message = memory_format("STATUS=cannot start: %s", printable);
    notify_send(&startup->notify, message);
    startup->is_hopeless = is_hopeless;
    return false;
}

bool startup_prepare(struct startup *startup, const struct run_settings *settings,
                     const struct plan_adjuster *adjuster)
{
    struct error err;
    set_early_signals();
    if (!notify_open(&startup->notify, &err))
        log_warning("%s", err.text);
    startup->stamps = json_object();
    file_poller_stamp(startup->stamps, settings->plan.configs);
    struct revision *first = startup->first = revision_new();
    bool is_planned =
        planning_run(&first->arena, &settings->plan, &settings->folders, &first->planning, &err);
    if (!is_planned || !state_folder_claim(&startup->state_folder, &settings->folders, &err)) {
        log_error("%s", err.text);
        /* Planning fails only for lack of a usable binary or cache folder. */
        return fail(startup, err.text, !is_planned && !err.is_timeout);
    }
    if (adjuster)
        adjuster->adjust(first->planning.plan, adjuster->context);
    file_poller_stamp(startup->stamps,
                      planning_sources(&first->arena, first->planning.plan, false));
    revision_inspect(first, settings);
    revision_check_door(first);
    if (startup->state_folder.was_abandoned)
        ports_await_free(&first->listeners);
    return revision_accept(first, &settings->plan.without, NULL, &err) ||
           fail(startup, err.text, !may_pass(&first->plan->findings, &settings->plan.without));
}

bool startup_install(const struct startup *startup, struct arena *arena, struct secrets *secrets,
                     struct error *err)
{
    const struct state_folder *folder = &startup->state_folder;
    return credentials_make_secrets(arena, secrets, err) &&
           credentials_make_companion_secrets(arena, startup->first->plan, secrets, err) &&
           (!startup->first->plan->door.wanted ||
            credentials_make_door_secrets(arena, folder->is_temporary ? NULL : folder->path,
                                          secrets, err)) &&
           revision_compose(startup->first, secrets, err) &&
           revision_install(startup->first, ALL_ROLES, err);
}

void startup_clear(struct startup *startup)
{
    revision_release(&startup->first);
    json_decref(startup->stamps);
    state_folder_release(&startup->state_folder);
}

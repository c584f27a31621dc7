#include "launcher/supervisor/supervisor.h"

#include "launcher/prepare/ports.h"
#include "lib/base/log.h"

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

bool supervision_prepare(struct supervision *supervision, const struct run_settings *settings)
{
    struct error err;
    set_early_signals();
    if (!notify_open(&supervision->notify, &err))
        log_warning("%s", err.text);
    lookout_mark(&supervision->lookout, &settings->plan.configs);
    struct revision *first = supervision->first = revision_new();
    if (!planning_run(&first->arena, &settings->plan, &settings->folders, &first->planning, &err) ||
        !state_folder_claim(&supervision->state_folder, &settings->folders, &err)) {
        log_error("%s", err.text);
        return false;
    }
    if (supervision->tenant)
        supervision->tenant->adjust_plan(first->planning.plan, &settings->plan.binaries);
    revision_inspect(first, settings);
    if (supervision->state_folder.was_abandoned)
        ports_await_free(&first->listeners);
    if (!revision_check(first, settings, NULL, &err))
        return false;
    lookout_add_plan(&supervision->lookout, first->plan, false);
    return true;
}

void supervision_clear(struct supervision *supervision)
{
    revision_release(&supervision->first);
    lookout_clear(&supervision->lookout);
    state_folder_release(&supervision->state_folder);
}

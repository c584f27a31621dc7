/* Decides what follows from a child's failure: a rest and a restart, a rollback, or davit's end. */
#include "launcher/supervisor/error_origin.h"
#include "launcher/supervisor/parts.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

#include <stdlib.h>

enum {
    STEADY_AFTER_MS = 10000, /* ready for so long, it is out of any crash loop */
    CRASH_LOOP_FAILURES = 5,
};

void fault_note(struct keeper *keeper, int exit_status, const char *reason)
{
    struct supervisor *supervisor = keeper->supervisor;
    enum restart_policy policy = supervisor->settings->restart;
    bool is_proven = supervisor->current->programs[keeper->role].is_proven;
    if (keeper->state->is_condemned)
        return;
    if (supervisor->state.wish != WISH_RUN || keeper->state->is_outdated) {
        log_warning("%s", reason);
        return;
    }
    keeper->state->is_condemned = true;
    if (keeper->role == ROLE_SPARE) {
        replacement_fail(supervisor, reason);
        return;
    }
    memory_set_text(&keeper->last_failure, reason);
    if (keeper->state->phase == PHASE_READY &&
        clock_now_ms() - keeper->ready_since_ms >= STEADY_AFTER_MS)
        keeper->backoff.failures = 0;
    keeper->rest_ms = backoff_next_ms(&keeper->backoff);

    if (!is_proven && supervisor->reload.fallback) {
        reload_go_back(supervisor, reason);
    } else if (!is_proven || policy == RESTART_NEVER) {
        supervisor_fail(supervisor, policy == RESTART_NEVER ? exit_status : EXIT_FAILURE, reason);
    } else if (policy == RESTART_LIMITED && keeper->backoff.failures >= CRASH_LOOP_FAILURES) {
        AUTO_FREE char *verdict =
            memory_format("giving up after %d failures in a row: %s", CRASH_LOOP_FAILURES, reason);
        supervisor_fail(supervisor, EXIT_FAILURE, verdict);
    } else {
        log_warning("%s; restarting it in %.1f s", reason, (double)keeper->rest_ms / 1000);
        keeper->restarts++;
    }
}

void fault_explain(struct keeper *keeper, int exit_status, const char *what, const char *complaint)
{
    AUTO_ARENA struct arena arena = {0};
    const char *lead = arena_format(&arena, "%s %s", keeper->child.name, what);
    fault_note(keeper, exit_status,
               blame_explain(&arena, keeper_revision(keeper)->plan, keeper_program(keeper), lead,
                             complaint));
}

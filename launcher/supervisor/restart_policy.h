/* Decides what follows from a child's failure, as a pure function. */
#pragma once

#include <stdbool.h>

enum {
    CRASH_LOOP_FAILURES = 5
};

enum restart_policy {
    RESTART_LIMITED, /* until a crash loop */
    RESTART_ALWAYS,
    RESTART_NEVER,
};

struct failure_facts {
    bool is_proven;    /* the child has been ready under this revision */
    bool has_fallback; /* there is an earlier revision that was */
    int failures;      /* in a row, with this one */
};

enum failure_outcome {
    FAILURE_RESTART,
    FAILURE_ROLL_BACK,
    FAILURE_EXIT,          /* with status 1 */
    FAILURE_EXIT_LIKEWISE, /* with the child's own status */
    FAILURE_CRASH_LOOP,
};

enum failure_outcome restart_policy_decide(enum restart_policy policy, struct failure_facts facts);

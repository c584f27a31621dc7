#include "launcher/supervisor/restart_policy.h"

enum failure_outcome restart_policy_decide(enum restart_policy policy, struct failure_facts facts)
{
    if (!facts.is_proven && facts.has_fallback)
        return FAILURE_ROLL_BACK;
    if (policy == RESTART_NEVER)
        return FAILURE_EXIT_LIKEWISE;
    if (!facts.is_proven)
        return FAILURE_EXIT;
    return policy == RESTART_LIMITED && facts.failures >= CRASH_LOOP_FAILURES ? FAILURE_CRASH_LOOP
                                                                              : FAILURE_RESTART;
}

/* Linked with davit's main, this makes a davit with a bug, to show that the harness notices it.
 * MAIN_FAULT names a bug in the main process, and FORK_FAULT one in each worker or daemon. */
#include "lib/base/text.h"

#include <limits.h>
#include <stdlib.h>

void __real_closefrom(int lowest);
void __wrap_closefrom(int lowest);

static char *volatile block;
static volatile int number = INT_MAX;

static void commit(const char *fault)
{
    if (text_equal(fault, "leak")) {
        /* Several, because a stale copy of the last pointer may remain on the stack. */
        for (int i = 0; i < 10; i++)
            block = malloc(100);
    } else if (text_equal(fault, "overrun")) {
        block = malloc(100);
        block[100] = 0;
    } else if (text_equal(fault, "overflow")) {
        number = number + 1;
    } else if (text_equal(fault, "abort")) {
        abort();
    }
}

__attribute__((constructor)) static void before_main(void)
{
    commit(getenv("MAIN_FAULT"));
}

/* Only a forked davit that does not go on to exec calls this. */
void __wrap_closefrom(int lowest)
{
    __real_closefrom(lowest);
    commit(getenv("FORK_FAULT"));
}

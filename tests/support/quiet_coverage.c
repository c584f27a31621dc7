/* Linked into davit when it counts its lines. A test may run it as a user who cannot write the
 * counts. The attempt, and the complaint about it, would spoil what that test checks. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* This runs before gcov's own destructor. The sanitizers can still write to descriptor 2. */
__attribute__((destructor)) static void discard_counts_that_cannot_be_kept(void)
{
    if (access(BUILD_FOLDER, W_OK) == 0)
        return;
    setenv("GCOV_PREFIX", "/dev/null", 1);
    stderr = fopen("/dev/null", "we");
}

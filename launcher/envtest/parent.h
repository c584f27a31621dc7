/* The test process that started this one. envtest stops its servers only if it lives to, so they
 * watch for its death themselves. */
#pragma once

/* PR_SET_PDEATHSIG would not do, as it follows the thread that forked, which Go may end. So the
 * parent's id is compared this often. */
enum {
    PARENT_POLL_MS = 100
};

/* Removes the folder if it is one of envtest's temporary ones. Accepts NULL. */
void parent_tidy_after(const char *folder);

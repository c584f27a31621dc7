/* The ports that a run listens on. Each problem becomes an `invalid` finding. */
#pragma once

#include "flags/plan.h"

struct listener {
    const char *owner;
    struct address address;
    struct origin origin;
    bool is_shared;
};

struct listeners {
    struct listener *items;
    size_t count;
};

/* The plan's, and davit's own two, of which one with port 0 is left out. In the plan's arena. */
struct listeners ports_list(const struct plan *plan, struct address status, int webhook_port);

/* That no two are the same. */
void ports_check_distinct(const struct listeners *all, struct findings *findings);

/* That they are free, but for those that we hold. Not for `check`, which may run beside the server.
 */
void ports_check_free(const struct listeners *wanted, const struct listeners *held,
                      struct findings *findings);

/* Gives the children of a killed davit a moment to let go of theirs. Blocks. */
void ports_await_free(const struct listeners *wanted);

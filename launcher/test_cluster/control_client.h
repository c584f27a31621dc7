/* A command's end of a test cluster's leash; leash.h has the protocol. These calls block. */
#pragma once

#include "launcher/test_cluster/registry.h"
#include "lib/base/buffer.h"

/* Starts zeroed. */
struct link {
    bool is_open;
    int socket;
    int log; /* the cluster's, which can be read even after its folder has gone */
    struct buffer pending;
    json_t *state; /* the last that the daemon told; NULL before the first */
};

#define AUTO_LINK CLEANUP(link_close)

enum link_event {
    LINK_NEWS,
    LINK_ENDED,
    LINK_TIMED_OUT,
    LINK_INTERRUPTED,
};

/* False if the daemon has gone. */
bool link_open(struct link *link, const struct cluster *cluster);
bool link_say(const struct link *link, const char *word);

/* Waits for the next thing to happen. `interrupt` is a descriptor that ends the wait when it can be
 * read, or -1. */
enum link_event link_wait(struct link *link, int64_t deadline_ms, int interrupt);

/* "starting", "ready" and so on. */
const char *link_state(const struct link *link);

/* A new object, as `ls` and `up` print it. */
json_t *link_describe(const struct link *link, const struct cluster *cluster);

/* The first asks for the cluster's end. The second waits until its processes and folder are gone,
 * and kills a daemon that does not see to that. */
void link_let_go(const struct link *link);
void link_await_end(struct link *link, const struct cluster *cluster);

void link_close(struct link *link);

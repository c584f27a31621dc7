/* Keeps kube-apiserver from dialling what is only simulated. Its connections to nodes, pods and
 * Services go through a Unix socket of davit's, which refuses those at once and says why. */
#pragma once

#include "flags/plan.h"
#include "lib/base/error.h"
#include "lib/net/network.h"
#include "lib/net/relay.h"

/* It starts zeroed, and must not move. */
struct egress {
    struct arena arena;
    const char *path; /* NULL unless it listens */
    int folder;
    int socket;
    int nodes;
    struct networks simulated;
    struct relay *relay;
};

bool egress_listen(struct egress *egress, const char *folder, struct error *err);

/* These do nothing unless it listens. */
void egress_adjust_plan(const struct egress *egress, struct plan *plan);
void egress_serve(struct egress *egress, struct event_base *loop, const struct plan *plan);

/* Call it before the loop is freed. It may be repeated. */
void egress_close(struct egress *egress);

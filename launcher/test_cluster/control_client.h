/* A command's end of a test cluster's control socket; control_server.h has the protocol. These
 * calls block. */
#pragma once

#include "launcher/test_cluster/cluster_log.h"
#include "launcher/test_cluster/registry.h"
#include "lib/base/buffer.h"

/* Starts zeroed. */
struct control_client {
    bool is_open;
    int socket;
    struct cluster_log log;
    struct buffer pending;
    json_t *state; /* the last that the daemon told; NULL before the first */
};

#define AUTO_CONTROL_CLIENT CLEANUP(control_client_close)

enum control_event {
    CONTROL_STATE,
    CONTROL_ENDED,
    CONTROL_TIMED_OUT,
    CONTROL_INTERRUPTED,
};

/* False if the daemon has gone. */
bool control_client_open(struct control_client *client, const struct cluster *cluster);
bool control_client_send(const struct control_client *client, const char *word);

/* Waits for the next thing to happen. `interrupt` is a descriptor that ends the wait when it can be
 * read, or -1. */
enum control_event control_client_wait(struct control_client *client, int64_t deadline_ms,
                                       int interrupt);

/* "starting", "ready" and so on. */
const char *control_client_state(const struct control_client *client);

/* A new object, as `ls` and `up` print it. */
json_t *control_client_describe(const struct control_client *client, const struct cluster *cluster);

/* The first asks for the cluster's end. The second waits until its processes and folder are gone,
 * and kills a daemon that does not see to that. */
void control_client_request_end(const struct control_client *client);
void control_client_await_end(struct control_client *client, const struct cluster *cluster);

void control_client_close(struct control_client *client);

/* The state folder, which one davit holds at a time, and the socket in it that `davit status` asks.
 */
#pragma once

#include "launcher/state/folders.h"
#include "lib/net/server.h"

#include <jansson.h>

#define STATUS_ROUTE "/status"
#define BACKUP_SOURCE_ROUTE "/backup-source"
#define STATE_FORMAT_FILE "state-format"
#define DATA_RECORD_FILE "last-served.json"
#define DOOR_AUTHORITY_FILE "front-door-ca.pem"
#define CLUSTERS_FOLDER "clusters"

/* Starts zeroed. */
struct state_folder {
    struct arena arena;
    const char *path; /* NULL unless it is held */
    int lock;
    struct runtime_base base; /* where it is if it is temporary */
    bool is_temporary;        /* there is no lasting place for it, so it goes with the run */
    bool was_abandoned;       /* its last owner was killed */
};

/* Fails if another user owns the folder, or anything in it that davit believes. With `tightens`, it
 * also makes those private. */
bool state_folder_check(const char *path, bool tightens, struct error *err);

bool state_folder_claim(struct state_folder *folder, const struct folder_settings *settings,
                        struct error *err);
bool state_folder_serve(const struct state_folder *folder, struct event_base *loop,
                        struct server_handler handler, struct server **server, struct error *err);
void state_folder_release(struct state_folder *folder);

/* The user's own folder; or, if they named none and nothing holds it, the system service's. */
const char *state_folder_find_running(struct arena *arena, const struct folder_settings *settings);

/* Asks the davit that holds it. The caller owns the answer. Blocks. */
bool state_folder_ask(const char *path, const char *route, json_t **answer, struct error *err);

/* All that the supervisor knows of one kind of child. */
#pragma once

#include "launcher/prepare/credentials.h"
#include "launcher/prepare/planning.h"
#include "launcher/state/runtime_folder.h"
#include "lib/base/process.h"
#include "lib/kube/api.h"

/* What one process is started from. */
struct child_launch {
    const struct child_type *type;
    const struct plan *plan;
    const struct secrets *secrets;
    int webhook_port;
    const char *folder;                /* that holds its files */
    const struct runtime *door_folder; /* NULL if there is no front door */
    int slot;                          /* which private address is its own, behind the door */
    const char *etcd_version; /* of an external one, which only a running davit knows; or NULL */
};

/* The paths at which a child is asked how it is. */
struct probe_paths {
    const char *ready;
    const char *settled; /* asked next, unless it is NULL; 403 passes, as we need not be let in */
    const char *healthy; /* repeated once it is ready */
    const char *alive;   /* asked whenever that fails */
    int period_ms;       /* of `healthy`, unless the liveness timeout is short */
    __typeof__(api_send) *send; /* NULL for that function itself */
};

/* Where in the config a child's complaint comes from, and what to do. Either may be unknown. */
struct error_origin {
    struct origin origin;
    const char *remedy;
    bool is_lasting; /* every start would end with it, until the config is changed */
};

struct child_type {
    const char *name;
    unsigned waits_for; /* the roles that must be ready before it starts, as ROLE_BITs */
    unsigned needs;     /* those without which it is not ready, and with which it is restarted */
    bool is_client; /* of the API: it also waits until that is healthy, and its guards are enforced
                     */
    struct probe_paths probe;

    /* Returns its binary, or NULL if the plan has no such child or the binary is missing. Adds a
     * finding to the plan for whatever would keep it from starting. The config is readable. */
    const char *(*prepare)(const struct child_type *type, struct planning *planning,
                           const struct binary_settings *binaries);

    /* Sets the arguments and the environment. A reload restarts the child if these, its files or
     * its binary have changed, unless it `reloads_itself`. */
    void (*make_command)(struct arena *arena, const struct child_launch *launch,
                         struct command_line *command);
    bool reloads_itself;

    /* Reads the credentials afresh, so that it can be called again to follow a rotation. The peer
     * must not point into the plan. A worker calls it, with no folder. */
    bool (*read_peer)(struct arena *arena, const struct child_launch *launch,
                      struct http_peer *peer, struct error *err);

    /* How long it has to stop, if it is ready. */
    int64_t (*stop_timeout_ms)(const struct plan *plan);

    /* The rest may be NULL. */

    /* How much of that time it goes on serving. */
    int64_t (*stop_delay_ms)(const struct plan *plan);

    /* The files for its folder, in the plan's arena. They are made before there is a folder, and
     * `fill_file` gives the text to write once there is. Something else keeps `live_file` current,
     * so a change to that one restarts nothing. */
    bool (*make_files)(const struct child_launch *launch, struct plan_files *files,
                       struct error *err);
    const char *(*fill_file)(const struct child_launch *launch, const struct plan_file *file);
    const char *live_file;

    /* The files that it reads only as it starts, so that a reload must restart it if one has
     * changed. */
    struct texts (*list_read_once)(struct arena *arena, const struct child_launch *launch);

    /* Whether its standard output is left as davit's. */
    bool (*shares_output)(const struct plan *plan);

    /* A lasting text for a trouble that only this line of its log tells of, or NULL. It takes the
     * place of a probe's answer that has `diagnosed_symptom` in it. */
    const char *(*diagnose)(const char *line);
    const char *diagnosed_symptom;

    struct error_origin (*find_error_origin)(struct arena *arena, const struct plan *plan,
                                             const char *complaint);

    /* For a child that runs, but that does not trust davit or is not trusted by it. May give NULL.
     */
    const char *(*explain_refusal)(struct arena *arena, const struct plan *plan,
                                   const char *problem);
};

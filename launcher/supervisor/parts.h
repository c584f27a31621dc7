/* The supervisor's state, and what each of its files offers the others. Every event handler changes
 * the state, and ends with `supervisor_advance`. */
#pragma once

#include "hooks/runner.h"
#include "launcher/supervisor/certificate_expiry.h"
#include "launcher/supervisor/child_process.h"
#include "launcher/supervisor/file_poller.h"
#include "launcher/supervisor/health.h"
#include "launcher/supervisor/probe_worker.h"
#include "launcher/supervisor/revision.h"
#include "launcher/supervisor/storage_wait.h"
#include "launcher/supervisor/supervisor.h"
#include "lib/base/backoff.h"
#include "lib/net/line_request.h"
#include "lib/net/server.h"

/* Looks after one role, through all the processes that fill it. */
struct keeper {
    struct supervisor *supervisor;
    enum role role;
    struct child_state *state;
    struct child child;
    struct health health;
    struct http_peer peer;
    struct arena peer_arena;
    int slot; /* which private address its process has, behind the front door */
    struct event *deadline;
    struct backoff backoff; /* its failures are those of the present crash loop */
    int64_t rest_ms;        /* after the process that is condemned has ended */
    int64_t ready_since_ms;
    uint64_t restarts;
    char *last_failure;
};

enum reload_result {
    RELOAD_APPLIED,
    RELOAD_UNCHANGED,
    RELOAD_REFUSED,
    RELOAD_ROLLED_BACK,
    RELOAD_RESULTS,
};

struct reload {
    bool is_wanted;
    struct scout scout;
    struct revision *next;     /* takes over at the switch */
    struct revision *fallback; /* the last good one, while the current one is on trial */
    struct revision *spare;    /* of the spare kube-apiserver */
    bool is_drained;
    bool is_going_back; /* `next` is the last good one */
    bool is_superseded; /* a later config was refused while this one was on trial */
    uint64_t begun;
    uint64_t counts[RELOAD_RESULTS];
    time_t ended; /* 0 if none has */
    enum reload_result result;
    char *reason; /* why it failed, or NULL */
};

struct door {
    struct runtime folder;
    struct lookout lookout;
    char *digest; /* of the files there */
    int slot;     /* where requests are meant to go */
    uint64_t authorities_hash;
    bool is_steered;
    bool has_failed_reload;
    int64_t reload_at_ms; /* 0 unless HAProxy has files to load */
    int64_t rescue_until_ms;
    struct event *timer; /* NULL if there is no door */

    /* One round of steering the workers. */
    struct line_request line_request;
    struct arena round_arena;
    struct texts workers;
    size_t steered;  /* how many of them have been asked */
    bool has_missed; /* one did not answer */
    bool rescues;
    int64_t old_load;
};

/* What systemd has been told. */
struct bulletin {
    struct event *timer;
    char *status;
    uint64_t reloads;
    int64_t deadline_ms; /* for all to be ready after a reload */
    bool is_ready;
    bool has_been_ready;
    bool is_stopping;
};

struct supervisor {
    const struct run_settings *settings;
    struct supervision *given;
    struct revision *current;
    struct secrets secrets;
    struct arena arena;

    struct lifecycle state;
    struct keeper *keepers[ROLE_COUNT]; /* two of which may change places */
    struct http_peer hook_peer;         /* a copy of kube-apiserver's, which stays where it is */
    struct door door;
    struct storage_wait storage_wait;
    struct runner *runner;
    struct reload reload;
    struct bulletin bulletin;
    struct expiry expiry;

    struct event_base *loop;
    struct event *signals;
    struct event *delay_end;
    struct http_client *http;
    struct server *public_status;
    struct server *local_status;

    int64_t unready_since_ms;
    bool has_been_ready;
    bool asked_to_stop;
    int exit_status;
    char *failure;
};

/* supervisor.c: the loop, the signals and the steps. Only the first failure is kept. */
void supervisor_advance(struct supervisor *supervisor);
void supervisor_fail(struct supervisor *supervisor, int exit_status, const char *reason);
void supervisor_note_unready(struct supervisor *supervisor);
void supervisor_set_hook_inputs(struct supervisor *supervisor);

/* keeper.c: starts, stops and restarts one child. */
void keeper_open(struct supervisor *supervisor, enum role role);
void keeper_enlist(struct keeper *keeper); /* for the current revision, while it has no process */
void keeper_take(struct keeper *keeper, enum action action);
void keeper_set_deadline(struct keeper *keeper, int64_t span_ms);
void keeper_reread_peer(struct keeper *keeper);
void keeper_note_exit(struct keeper *keeper, int status);
void keeper_swap(struct keeper *spare, struct keeper *server); /* each takes the other's role */
enum role keeper_program(const struct keeper *keeper);         /* the spare's is kube-apiserver */
struct revision *keeper_revision(const struct keeper *keeper);
void keeper_close(struct keeper *keeper);

/* fault.c: `exit_status` is what `--restart never` passes on. `fault_explain` ties the child's
 * complaint to the config. */
void fault_note(struct keeper *keeper, int exit_status, const char *reason);
void fault_explain(struct keeper *keeper, int exit_status, const char *what, const char *complaint);

/* reload.c: from SIGHUP to a new revision, or back to the old one. */
void reload_ask(struct supervisor *supervisor);
void reload_consider(struct supervisor *supervisor);
void reload_note_scout_exit(struct supervisor *supervisor);
void reload_switch(struct supervisor *supervisor);
void reload_go_back(struct supervisor *supervisor, const char *reason);
void reload_take_over(struct supervisor *supervisor,
                      struct revision *revision); /* as the hooks run */
void reload_record(struct reload *reload, enum reload_result result, const char *reason);
bool reload_is_under_way(const struct reload *reload);
const char *reload_result_name(enum reload_result result);
void reload_close(struct reload *reload);

/* replacement.c: a reload with the new server beside the old one. */
bool replacement_is_possible(const struct supervisor *supervisor);
void replacement_begin(struct supervisor *supervisor, struct revision *revision);
void replacement_fail(struct supervisor *supervisor, const char *reason);
void replacement_flip(struct supervisor *supervisor);
void replacement_note_drained(struct supervisor *supervisor);
void replacement_end(struct supervisor *supervisor);

/* door.c: HAProxy's command line and files. */
bool door_open(struct supervisor *supervisor, struct error *err);
struct command_line door_command(struct arena *arena, const struct supervisor *supervisor);
struct http_peer door_peer(struct arena *arena, const struct door *door);
void door_refresh(struct supervisor *supervisor);
void door_on_source_changed(void *supervisor);
void door_close(struct supervisor *supervisor);

/* steering.c: HAProxy's workers. With `rescues`, requests that wait for a server go there too. */
void steering_open(struct supervisor *supervisor);
void steering_restart(struct supervisor *supervisor);
void steering_point(struct supervisor *supervisor, int slot, bool rescues);

/* bulletin.c: keeps systemd informed. */
void bulletin_open(struct supervisor *supervisor);
void bulletin_update(struct supervisor *supervisor);
void bulletin_close(struct bulletin *bulletin);

/* snapshot.c: how things stand, in one line or as an object. The caller owns each. */
char *snapshot_summary(const struct supervisor *supervisor);
json_t *snapshot_take_brief(const struct supervisor *supervisor);
json_t *snapshot_take(struct supervisor *supervisor);
const char *snapshot_problem(const struct keeper *keeper); /* borrowed; NULL if all is well */

/* metrics.c: in Prometheus's text format. */
void metrics_format(struct supervisor *supervisor, struct buffer *text);

/* routes.c: the server_handlers of --status-address and of the state folder's socket. */
void routes_serve_public(const struct server_request *request, struct server_response *response,
                         void *context);
void routes_serve_local(const struct server_request *request, struct server_response *response,
                        void *context);

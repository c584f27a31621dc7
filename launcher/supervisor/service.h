/* Looks after one child, through all the processes that it has in turn. It takes the steps that it
 * is told to, and decides none. */
#pragma once

#include "launcher/supervisor/lifecycle.h"
#include "launcher/supervisor/revision.h"

enum {
    SERVICE_START_TIMEOUT_MS = 5 * 60 * 1000
};

struct service;

/* What these point to is borrowed for the life of the service. */
struct service_settings {
    struct event_base *loop;
    struct http_client *http;
    int64_t liveness_timeout_ms;
    const struct runtime *door_folder; /* or NULL */
    const char *etcd_version;          /* of an external one, as far as that is known */
    /* It is not called again for a process that has been marked as failed. `exit_status` is what
     * a shell would give. */
    void (*on_failure)(struct service *service, int exit_status, const char *reason, void *context);
    /* A probe or a timer has changed its state. */
    void (*on_change)(void *context);
    void *context;
};

/* How it stands. The texts are borrowed until the loop next runs. */
struct service_status {
    struct child_state state;
    bool is_prepared; /* it can be started */
    bool in_delay;    /* it has had SIGTERM, and serves on for now */
    bool is_proven;
    bool is_hopeless; /* its last process refused the config as it started */
    bool is_broken;   /* it is not ready, and is not merely starting */
    int slot;
    pid_t pid;
    const char *problem; /* what its last probe ran into; "" if that passed */
    uint64_t restarts;
    const char *last_failure; /* or NULL */
};

/* It starts unused. */
struct service *service_new(enum role program, const struct service_settings *settings);
void service_free(struct service *service);

struct service_status service_status(const struct service *service);

/* Retains the revision, which may be NULL, for its next process. The second is for a service with
 * no process: it forgets its failures, and is down or unused as that revision says. */
void service_set_revision(struct service *service, struct revision *revision);
void service_reset(struct service *service);

/* Keeps `*copy` equal to how its process is reached, until it is called with NULL. */
void service_share_peer(struct service *service, struct http_peer *copy);
void service_reread_peer(struct service *service);

/* Has the files that its start needs read in the background. The first only marks it as preparing,
 * for a caller that has more to do before that. A new revision ends either. */
void service_hold(struct service *service);
void service_prepare(struct service *service, int slot);

/* The steps of the lifecycle. Unless it `is_graceful`, a stop gets only a moment. */
void service_start(struct service *service);
void service_fail_to_start(struct service *service, const char *reason);
void service_end_backoff(struct service *service);
void service_give_up(struct service *service, const char *what);
void service_terminate(struct service *service, bool is_graceful);
void service_kill(struct service *service);
void service_abandon(struct service *service);

/* Has its processes asked at these paths, instead of those of its type. */
void service_set_probe(struct service *service, const struct probe_paths *paths);

void service_set_deadline(struct service *service, int64_t span_ms);
void service_set_outdated(struct service *service, bool is_outdated);

/* While it is busy with what we asked of it, its silence is no failure. */
void service_set_busy(struct service *service, bool is_busy);

/* `status` is waitpid's. */
void service_note_exit(struct service *service, int status);

/* A child that it needs has ended. */
void service_note_loss(struct service *service, const char *name);

/* Its process is to end. The second also counts the failure, returns how many there have been in a
 * row, and sets how long it then stays down. */
void service_mark_failed(struct service *service);
int service_count_failure(struct service *service, const char *reason, int64_t *backoff_ms);
void service_count_restart(struct service *service);

/* For one that takes another's place: it takes over the record of restarts. */
void service_succeed(struct service *service, const struct service *predecessor);

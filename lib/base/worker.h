/* Runs a job that may block, such as any call on a file, away from the loop, which then collects
 * the result. Only the loop's thread may call these functions.
 *
 * A thread cannot be killed. One that is cancelled or given up on is left to end by itself, and the
 * worker keeps its job until then. So `run` may touch only the job, its `input`, and what lasts
 * until `worker_finish`.
 * A fork waits until every thread has ended or is stuck.
 *
 * The loop itself uses only these files, and a test traces its system calls to keep that true:
 *   - the runtime folder
 *   - /proc, /dev/null, /etc/localtime, files in memory, and davit's own program and libraries
 *   - the lock on the data folder, which it lets go when davit stops or etcd cannot start
 *   - in a test cluster, the cluster's folder and the saved seeds */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <event2/event.h>
#include <jansson.h>

enum {
    WORKER_STALL_MS = 10000 /* a FILE_CALL that takes so long is stuck */
};

enum worker_kind {
    WORKER_THREAD,        /* which has no descriptors of ours but the standard streams */
    WORKER_SHARED_THREAD, /* which has them all */
    WORKER_PROCESS,       /* which must not log, and of whose job only `json` comes back */
};

struct worker_job {
    const char *name; /* what it does, as in "reading the config"; a constant */
    enum worker_kind kind;
    bool (*run)(struct worker_job *job, struct error *err);
    /* `failure` is NULL after a success. `job` is NULL if it did not run to its end. */
    void (*on_done)(struct worker_job *job, const char *failure, void *context);
    void *context;
    int stall_ms;   /* it is given up on after so long in one FILE_CALL; 0 for a warning instead */
    int timeout_ms; /* and after so long in all; 0 for never */

    const void *input; /* borrowed and only read; see `worker_retire` */
    /* The rest is the worker's, and may be left empty. */
    struct arena arena;
    json_t *json;
    void *data;                  /* in the arena */
    void (*release)(void *data); /* frees what that holds outside the arena */
};

struct worker;

/* Cancels the worker in `*slot`, which then holds the new one until just before `on_done`. The job
 * fails without running if several of its name have been left behind and are still stuck. */
void worker_start(struct event_base *loop, const struct worker_job *job, struct worker **slot);

/* The same for a caller that has no loop. Blocks until `on_done` has been called. */
void worker_run(const struct worker_job *job);

/* Ends the worker in `*slot`, if there is one, without a callback. */
void worker_cancel(struct worker **slot);

/* Whether it is worth waiting for: it is there, and not stuck. */
bool worker_is_moving(const struct worker *worker);

/* Calls `release` now, or else once no job has `input`. */
void worker_retire(const void *input, void (*release)(void *owner), void *owner);

/* Gives the threads that have been left behind a moment to end. If this returns false, some still
 * run, and the process must leave by `_exit` and free nothing more. */
bool worker_finish(void);

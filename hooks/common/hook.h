/* What a hook is, what it owns, and how its health is kept.
 *
 * A hook is a `reconcile` function that may be repeated at will, written as task.h describes. It is
 * run at the start, after each `hook_wake`, and with backoff after a failure. The hook is ready
 * once a run has succeeded and its informers are current. */
#pragma once

#include "hooks/common/context.h"
#include "hooks/common/queue.h"
#include "lib/base/buffer.h"

struct hook_type {
    const char *name;
    enum hook_stage after;                      /* what it waits for before it starts */
    bool (*is_wanted)(const struct plan *plan); /* NULL if it always is; else it can be off */
    /* NULL unless it may answer on the webhook. Such a hook starts even when it is off or skipped,
     * to take down what an earlier run put up. */
    bool (*wants_webhook)(const struct plan *plan);
    /* NULL, or whether it does that when it is not wanted. A skipped one never does. */
    bool (*cleans_up)(const struct plan *plan);
    bool adds_kinds;   /* the manifests and the controllers wait for it, unless it is failing */
    bool is_internal;  /* it cannot be skipped, and is shown only while it is not ready */
    const char *crds;  /* YAML for `crd_await_offers`, or NULL; they wait for that step too */
    size_t state_size; /* of `hook->state`, which starts zeroed and is each run's context */

    /* Any of these may be NULL. */
    bool (*reconcile)(struct task *task);
    void (*start)(struct hook *hook);
    void (*renew)(struct hook *hook); /* it runs on with new inputs */
    /* davit is about to stop kube-apiserver for good. True if the hook has something to give back
     * first, and will call `hook_note_retired`. */
    bool (*retire)(struct hook *hook);
    void (*add_metrics)(const struct hook *hook, struct buffer *text);
};

/* Something without which the hook is not ready, such as an informer. */
struct hook_need {
    bool is_met;
    const char *failure;
    struct hook_need *next;
};

struct hook {
    const struct hook_type *type;
    struct hook_context *context;
    bool is_off;
    bool cleans_up;     /* so it starts though it is off */
    bool has_webhook;   /* it wants it, and is not skipped */
    void *state;        /* NULL until it starts */
    struct arena arena; /* which lasts until it stops */

    /* Only the runner and this folder change the rest. */
    struct queue_type run_type;
    struct queue *runs_due;
    struct hook_resource *resources;
    struct hook_need *needs;
    struct queue *offers;
    bool has_offered;
    bool is_retiring;
    bool has_succeeded;
    bool is_run_outdated; /* it began before `hook_unsettle`, so its success does not count */
    char *failure;        /* of the last run */
    enum hook_health health;
    char *reason;    /* why it is failing */
    json_t *notices; /* what is wrong with single objects, by subject */
    uint64_t runs;
    uint64_t failures;
};

/* Asks for a run, at the latest after this delay. */
void hook_wake(struct hook *hook, int64_t delay_ms);

/* The same, at once, and the hook is not ready until a run succeeds. */
void hook_unsettle(struct hook *hook);

void hook_note_retired(struct hook *hook);

/* Ends the run, and davit with it. For what no retry can mend. Returns false. */
bool hook_refuse(struct task *run, const char *reason);

/* The hook of this name, which must exist. */
struct hook *hook_find(const struct hook_context *context, const char *name);

/* Reports a bad object, which does not hold up readiness. It is logged once, and stays on show
 * until it is replaced, or withdrawn by a NULL `problem`. */
void hook_notice(struct hook *hook, const char *subject, const char *problem);

/* Withdraws every notice whose subject, made printable, is not a key of `subjects`. */
void hook_keep_notices(struct hook *hook, const json_t *subjects);

/* Each returns what it is given, which is released when the hook stops, the newest first. */
void *hook_own(struct hook *hook, void *resource, void (*release)(void *resource));
json_t *hook_own_json(struct hook *hook, json_t *value);

/* Releases it now, unless that has been done. Accepts NULL. */
void hook_release(struct hook *hook, const void *resource);

/* A queue that the hook owns. A run waits for the first kind with `hook_await_queue`. The second
 * kind holds up nothing: a failure there is a notice about the task's subject. */
struct queue *hook_queue(struct hook *hook, const struct queue_type *type, void *context);
struct queue *hook_background_queue(struct hook *hook, const struct queue_type *type,
                                    void *context);

/* A step of a run, which is done when the queue is. It fails as soon as one of its tasks does. */
bool hook_await_queue(struct task *run, struct queue *queue);

/* How far the hooks have come, and whether the controllers have yet to do their first work. */
enum hook_stage hook_stage(const struct hook_context *context);
bool hook_controllers_are_awaited(const struct hook_context *context);

/* For the runner and the informers, which go last so that the rest can ask them until the end. */
void *hook_own_last(struct hook *hook, void *resource, void (*release)(void *resource));
void hook_start(struct hook *hook);
void hook_stop(struct hook *hook);
void hook_update_health(struct hook *hook);

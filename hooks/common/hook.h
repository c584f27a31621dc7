/* What a hook is, and what the runner does for it.
 *
 * A hook is a `run` that brings something into line and may be repeated at will. The runner calls
 * it at the start, after each `hook_wake`, and with backoff after a failure; never two at a time.
 * A run may span many requests, and ends with exactly one of hook_succeed, hook_repeat,
 * hook_pause or hook_fail. */
#pragma once

#include "hooks/common/context.h"
#include "lib/base/backoff.h"
#include "lib/base/buffer.h"
#include "lib/kube/watch.h"

struct hook_type {
    const char *name;
    bool is_early; /* it needs only etcd, and kube-apiserver waits for it */
    bool (*is_wanted)(const struct plan *plan); /* NULL if it always is; else it can be off */
    /* NULL unless it may answer on the webhook. Such a hook starts before the server is ready, as
     * writes can fail until it has run. It starts even when it is off or skipped, to take down what
     * an earlier run put up. */
    bool (*wants_webhook)(const struct plan *plan);
    bool guards_manifests;  /* while it is on, they wait until it is ready, even if it fails */
    bool awaits_companions; /* which may themselves wait for the other hooks */
    size_t state_size;      /* of `hook->state`, which starts zeroed */
    void (*start)(struct hook *hook); /* these two may be NULL */
    void (*stop)(struct hook *hook);
    void (*run)(struct hook *hook);
    void (*renew)(struct hook *hook); /* it runs on with new inputs; may be NULL */
    /* davit is about to stop kube-apiserver for good. True if the hook has something to give back
     * first, and will call `hook_note_retired`. May be NULL. */
    bool (*retire)(struct hook *hook);
    void (*add_metrics)(const struct hook *hook, struct buffer *text); /* may be NULL */
};

struct hook {
    const struct hook_type *type;
    struct hook_context *context;
    bool is_off;
    bool has_webhook; /* it wants it, and is not skipped */
    void *state;      /* NULL until it starts */

    /* Only the runner changes the rest. */
    struct event *timer;
    struct api_call call;
    struct hook_watch *watches;
    struct backoff backoff;
    int64_t due_ms; /* when the next run is wanted; 0 if none is */
    int repeats;    /* runs in a row that started over */
    bool is_running;
    bool is_retiring;
    bool has_succeeded;
    char *failure; /* of the last run */
    enum hook_health health;
    char *reason;    /* why it is failing */
    json_t *notices; /* what is wrong with single objects, by subject */
    uint64_t runs;
    uint64_t failures;
};

/* How a run goes on after a step that has not ended it. */
struct hook_step {
    void (*take)(void *context);
    void *context;
};

/* The step that ends the run with success. */
struct hook_step hook_last_step(struct hook *hook);

void hook_succeed(struct hook *hook);
/* Someone else changed an object first, or something is not there yet. The run starts over, which
 * is no failure unless it goes on for about a minute. */
void hook_repeat(struct hook *hook);
/* The same, but it is something else that will wake the hook. */
void hook_pause(struct hook *hook);
void hook_fail(struct hook *hook, const char *format, ...) PRINTF_LIKE(2, 3);

void hook_note_retired(struct hook *hook);

/* Asks for a run, at the latest after this delay. */
void hook_wake(struct hook *hook, int64_t delay_ms);

/* The same, at once, and the hook is not ready until a run succeeds. */
void hook_unsettle(struct hook *hook);

/* Reports a bad object, which does not hold up readiness. It is logged once, and stays on show
 * until it is replaced, or withdrawn by a NULL `problem`. */
void hook_notice(struct hook *hook, const char *subject, const char *problem);

/* Withdraws every notice whose subject, made printable, is not a key of `subjects`. */
void hook_keep_notices(struct hook *hook, const json_t *subjects);

/* Sends a request whose reply gets the hook as its context, unless it names another. One at a time.
 */
void hook_send(struct hook *hook, struct api_request request);

/* Creates the object in `collection`, or replaces it if it has a resourceVersion. */
void hook_store(struct hook *hook, const char *collection, const json_t *object,
                void (*on_reply)(const struct api_reply *reply, void *hook));

/* Whether a failed write is the object's own fault, and not the server's or davit's. */
bool hook_is_bad_object(const struct api_reply *reply);

/* These start a watch that ends with the hook, which is not ready without it
 * unless it is off. The spec's
 * `on_health` is not used. */
const struct hook_watch *hook_watch(struct hook *hook, struct watch_spec spec);
void hook_wake_on_change(struct hook *hook, const char *collection, const char *name);
const struct hook_watch *
hook_watch_namespaces(struct hook *hook,
                      void (*on_change)(const char *name, json_t *metadata, void *context),
                      void *context); /* through the shared cache; `on_change` may be NULL */

/* The same for a watch that the hook can do without. */
void hook_watch_optional(struct hook *hook, struct watch_spec spec);

/* Whether it has told of everything, and is not failing. Accepts NULL. */
bool hook_watch_is_current(const struct hook_watch *watch);
const char *hook_watch_failure(const struct hook_watch *watch); /* or NULL */

/* Whether it has watches, and each that it needs has told it of everything and is not failing. */
bool hook_is_synced(const struct hook *hook);

/* Whether a write could still fail for want of a hook that answers on the webhook. */
bool hook_webhooks_are_pending(const struct hook_context *context);

/* Whether the controllers have yet to do their first work. */
bool hook_companions_are_awaited(const struct hook_context *context);

/* For the runner. */
void hook_start(struct hook *hook);
void hook_stop(struct hook *hook);

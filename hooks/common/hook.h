/* What a hook is, and what the runner does for it.
 *
 * A hook is a `run` that brings something into line and may be repeated at will. The runner calls
 * it at the start, after each `hook_wake`, and with backoff after a failure; never two at a time.
 * A run may span many requests, and ends with exactly one of hook_succeed, hook_repeat or
 * hook_fail. */
#pragma once

#include "flags/plan.h"
#include "lib/base/backoff.h"
#include "lib/base/buffer.h"
#include "lib/kube/manifest.h"
#include "lib/kube/watch.h"

/* All that hooks share. It outlives them. */
struct hook_context {
    struct event_base *loop;
    struct api api;
    const struct plan *plan;
    const struct manifests *manifests;
    const struct manifests *apiservices;
    int webhook_port;
    const char *webhook_client; /* the certificate that kube-apiserver shows to the webhook */
    const struct hook *guard;   /* the hook that guards writes */
    bool is_warming;            /* kube-apiserver answers, but is not ready */
    bool is_leaving;            /* it has been told to stop; in both cases a failure is no news */
    char *console_url;  /* owned; the console hook writes it, and it is NULL while there is none */
    char *console_host; /* likewise, of its Service */
    int console_port;
    struct event *console_changed; /* fired when these change, unless it is NULL */
};

/* Which hooks have been started. */
enum hook_stage {
    HOOKS_NONE,
    HOOKS_EARLY,   /* those that kube-apiserver waits for */
    HOOKS_SERVING, /* and the one that guards writes, so that it is there when the server is ready
                    */
    HOOKS_ALL,
};

struct hook;

struct hook_type {
    const char *name;
    bool is_early; /* it needs only etcd, and kube-apiserver waits for it */
    /* Writes can fail until it has run, so others wait for it. Even when skipped it is started, to
     * take down what an earlier run put up. */
    bool guards_writes;
    size_t state_size;                /* of `hook->state`, which starts zeroed */
    void (*start)(struct hook *hook); /* these two may be NULL */
    void (*stop)(struct hook *hook);
    void (*run)(struct hook *hook);
    void (*add_metrics)(const struct hook *hook, struct buffer *text); /* may be NULL */
};

enum hook_health {
    HOOK_PENDING,
    HOOK_READY,
    HOOK_FAILING,
};

/* The hook fills the first part. */
struct hook_watch {
    struct watch_spec spec; /* without on_health and context */
    bool is_required;       /* the hook is not ready without it */

    struct hook *hook;
    struct watch *watch;
    bool has_synced;
    char *failure;
    struct hook_watch *next;
};

struct hook {
    const struct hook_type *type;
    struct hook_context *context;
    bool is_skipped;
    void *state; /* NULL until it starts */

    /* Only the runner changes the rest. */
    struct event *changed; /* borrowed; fired when `health` changes */
    struct event *timer;
    struct api_call call;
    struct hook_watch *watches;
    struct backoff backoff;
    int64_t due_ms; /* when the next run is wanted; 0 if none is */
    int repeats;    /* runs in a row that started over */
    bool is_running;
    bool has_succeeded;
    char *failure; /* of the last run */
    enum hook_health health;
    char *reason;    /* why it is failing */
    json_t *notices; /* what is wrong with single objects, by subject */
    uint64_t runs;
    uint64_t failures;
};

void hook_succeed(struct hook *hook);
/* Someone else changed an object first, or something is not there yet. The run starts over, which
 * is no failure unless it goes on for about a minute. */
void hook_repeat(struct hook *hook);
void hook_fail(struct hook *hook, const char *format, ...) PRINTF_LIKE(2, 3);

/* Asks for a run, at the latest after this delay. */
void hook_wake(struct hook *hook, int64_t delay_ms);

/* Reports a bad object, which does not hold up readiness. It is logged once, and stays on show
 * until it is replaced, or withdrawn by a NULL `problem`. */
void hook_notice(struct hook *hook, const char *subject, const char *problem);

/* Puts on show what could not be read, which was logged at the time. */
void hook_show_problems(struct hook *hook, const struct manifests *manifests);

/* Withdraws every notice whose subject, made printable, is not a key of `subjects`. */
void hook_keep_notices(struct hook *hook, const json_t *subjects);

/* Sends a request whose reply gets the hook as its context. One at a time. */
void hook_send(struct hook *hook, struct api_request request);

/* Creates the object in `collection`, or replaces it if it has a resourceVersion. */
void hook_store(struct hook *hook, const char *collection, const json_t *object,
                void (*on_reply)(const struct api_reply *reply, void *hook));

/* Whether a failed write is the object's own fault, and not the server's or davit's. */
bool hook_is_bad_object(const struct api_reply *reply);

/* Starts a watch that lives in the hook's state, and ends with the hook. Its callbacks get the
 * hook_watch as their context. */
void hook_watch(struct hook *hook, struct hook_watch *watch);

/* Appends the two lines that go before a metric's samples. */
void hook_describe_metric(struct buffer *text, const char *name, const char *type,
                          const char *help);

/* Why it is not ready, or NULL. */
const char *hook_problem(const struct hook *hook);

/* A skipped hook is shown only until it has taken down what it once put up. */
bool hook_is_shown(const struct hook *hook);

/* For the runner. */
void hook_start(struct hook *hook);
void hook_stop(struct hook *hook);

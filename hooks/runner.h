/* The table of hooks, the set of them that one davit runs, and what they share. */
#pragma once

#include "hooks/common/context.h"
#include "lib/base/buffer.h"
#include "lib/base/digest.h"
#include "lib/net/tls.h"

/* What these point to is borrowed for the life of the runner. */
struct runner_settings {
    struct event_base *loop;
    struct api api;
    const struct texts *skipped;
    struct server_tls webhook_tls; /* without the identity that replicas share */
    void (*on_health_change)(void *context);
    void (*on_console_change)(void *context);
    void *context;
};

/* How one hook stands. What it points to is borrowed until the loop next runs. */
struct hook_status {
    const char *name;
    bool is_shown;       /* if it is off or skipped, only until it has taken down what it put up */
    const char *why_off; /* or NULL */
    enum hook_health health;
    const char *problem; /* why it is not ready, or NULL */
    json_t *notices;     /* what is wrong with single objects, by subject; may be NULL */
    uint64_t runs;
    uint64_t failures;
};

struct hook_statuses {
    struct hook_status *items;
    size_t count;
};

struct runner;

struct texts runner_hook_names(struct arena *arena);

/* Whether any hook that would run needs the webhook's port. */
bool runner_needs_webhook(const struct plan *plan, const struct texts *skipped);

/* Adds all that hooks take from the inputs, so that a reload can tell whether to renew them. */
void runner_digest_inputs(const struct hook_inputs *inputs, struct digest *digest);

struct runner *runner_new(const struct runner_settings *settings);

/* Binds the webhook's port, and starts again the hooks that are running, but for those that use the
 * webhook and can carry on. What the last inputs pointed to may be freed afterwards. */
void runner_set_inputs(struct runner *runner, const struct hook_inputs *inputs);

/* Starts the hooks that wait for this stage. After AFTER_READY, the runner goes on by itself. */
void runner_start(struct runner *runner, enum hook_stage stage);

/* Before a last stop: hooks give back what they hold, which takes a second at most. */
void runner_retire(struct runner *runner);
bool runner_is_retiring(const struct runner *runner);

/* kube-apiserver has been told to stop, so from now on a failure is no news. */
void runner_note_stopping(struct runner *runner);

/* They can be started again. The webhook's port stays. */
void runner_stop(struct runner *runner);

enum hook_stage runner_stage(const struct runner *runner);
enum hook_health runner_health(const struct runner *runner); /* the worst, up to AFTER_READY */
const char *runner_refusal(const struct runner *runner);     /* why davit must stop, or NULL */
const struct console_location *runner_console(const struct runner *runner);
const uint64_t *runner_simulated_pods(const struct runner *runner); /* how many, as it grows */
struct hook_statuses runner_status(struct arena *arena, const struct runner *runner);

/* Appends the metrics that single hooks have of their own. */
void runner_add_metrics(const struct runner *runner, struct buffer *text);

/* Accepts NULL. */
void runner_free(struct runner *runner);

/* The hooks that wait for the controllers' work start over. */
void runner_note_new_companion(struct runner *runner);

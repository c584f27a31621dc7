/* Runs a job that may block in a forked copy of this process, so that the loop goes on meanwhile.
 * The caller reaps the process, with its other children. */
#pragma once

#include "lib/base/error.h"

#include <event2/event.h>
#include <jansson.h>

struct worker_job {
    /* Runs in the copy, and returns a new object. It must not log. */
    json_t *(*run)(const void *input);
    const void *input;
    int timeout_ms;
    /* `result` is borrowed, and NULL if the job was killed or took too long. */
    void (*on_done)(json_t *result, void *context);
    void *context;
};

struct worker;

/* `*slot` holds the worker until just before `on_done`, and is NULL from then on. */
bool worker_start(struct event_base *loop, const struct worker_job *job, struct worker **slot,
                  struct error *err);

/* Kills the worker in `*slot`, if there is one, without a callback. */
void worker_cancel(struct worker **slot);

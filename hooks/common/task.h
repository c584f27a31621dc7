/* One attempt to bring one thing into line, written as a plain function with no callbacks.
 *
 * That function is a row of steps. A step that needs the server sends its request and returns
 * false, and so does the function. When the reply is there, the function runs again from the top,
 * and the step now returns what the task has remembered. So whatever stands between the steps must
 * be safe to repeat. The function returns true when all is done. */
#pragma once

#include "lib/base/map.h"
#include "lib/kube/api.h"

enum task_outcome {
    TASK_DONE,
    TASK_WAITING, /* it is not over, and goes on at `task_resume` */
    TASK_REPEAT,
    TASK_PAUSED,
    TASK_FAILED,
};

/* A queue makes and frees it. All that a task hands out lasts as long as the task. */
struct task {
    struct hook *hook;
    const char *key;
    void *context;
    int repeats;   /* how many tasks in a row for this key have had to start over */
    bool is_retry; /* it follows a failure or a `task_again` */
    struct arena arena;
    const char *subject; /* the object that the last step was about, for messages; or NULL */
    bool has_worked;     /* it counts against its queue's rate, as every request does */

    /* Only the functions of this folder change the rest. */
    bool (*reconcile)(struct task *task);
    enum task_outcome outcome;
    const char *reason;
    int64_t again_at_ms; /* 0 if it has not asked for another task */
    struct api api;
    struct api_call call;
    const char *asking; /* the name of the step that the call is for */
    struct map replies; /* by the name of the step */
    struct event *resume;
};

/* These end the task, and return false. After a failure the key is tried again with backoff. A
 * repeat is for a lost race, or something that is not there yet: it is a quick new start, and no
 * failure unless it goes on for about a minute. After a pause, something else must add the key. */
bool task_fail(struct task *task, const char *format, ...) PRINTF_LIKE(2, 3);
bool task_repeat(struct task *task, const char *reason);
bool task_pause(struct task *task);

/* Asks for another task for this key, at the latest after this delay. */
void task_again(struct task *task, int64_t delay_ms);

/* For work that is not a request. The first returns false, and the second has the function run
 * again, unless the task waits for a reply. */
bool task_suspend(struct task *task);
void task_resume(struct task *task);

/* True the first time that the task passes the step of this name. */
bool task_once(struct task *task, const char *step);

/* Steps that return the reply, whatever it is, or NULL until it is there. A task sends one request
 * for each name of a step, and that of the second is its path. */
const struct api_reply *task_request(struct task *task, const char *step,
                                     struct api_request request);
const struct api_reply *task_get(struct task *task, const char *path);

/* A step that reads an object afresh, or fails the task. `*object` is NULL if there is none. */
bool task_read(struct task *task, const char *path, const json_t **object);

/* For a step that can do without a request. The first returns NULL if there is no such reply. */
const struct api_reply *task_recall(const struct task *task, const char *step);
const struct api_reply *task_remember(struct task *task, const char *step,
                                      const struct api_reply *reply);

/* "subject: reason" if it has failed, or else NULL. */
const char *task_failure(struct task *task);

/* For the queue. Accepts NULL. */
void task_free(struct task *task);

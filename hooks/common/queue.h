/* Keys that need work, without duplicates and in the order of their arrival. It runs a task for
 * each, never two for one key, and keeps a backoff for each key. A *retry*, which follows a failure
 * or a `task_again`, gives way to all other keys. */
#pragma once

#include "hooks/common/task.h"

struct queue;

struct queue_type {
    bool (*reconcile)(struct task *task);
    int parallel; /* how many tasks may run at once; 0 is one */
    /* Limits on tasks that do any work: from the start of one to the next, and from the end of one
     * to the next for the same key. */
    int gap_ms;
    int key_gap_ms;
};

struct queue_owner {
    struct event_base *loop;
    struct api api;
    struct hook *hook; /* these two are for the tasks */
    void *context;
    /* Before the queue acts on the task's outcome, which this may change. */
    void (*on_end)(struct task *task);
    /* After that, if the queue has a failure or is no longer busy. May be NULL. */
    void (*on_settled)(struct hook *hook, struct queue *queue);
};

/* Borrows the type. Freeing it cancels its tasks. */
struct queue *queue_new(const struct queue_type *type, struct queue_owner owner);
void queue_free(void *value); /* a queue, as a hook owns it */

/* Asks for a task after this delay. If one is due already, as after a failure, the first leaves its
 * time as it is, and the second takes the earlier of the two. */
void queue_add(struct queue *queue, const char *key, int64_t delay_ms);
void queue_hasten(struct queue *queue, const char *key, int64_t delay_ms);

/* Whether any task is running, waits for its turn, or is to be repeated. Retries do not count, as
 * they may go on for ever. */
bool queue_is_busy(const struct queue *queue);

/* Why the last task of some key failed, or NULL. It keeps to one key while that fails. */
const char *queue_failure(struct queue *queue);

/* The task that is running for this key, or NULL. */
struct task *queue_task(const struct queue *queue, const char *key);

#include "hooks/common/queue.h"

#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/timer.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    REPEAT_STEP_MS = 10, /* the first repeat is at once, and each later one waits this much more */
    MAX_REPEAT_DELAY_MS = 50,
    /* So that many keys do not overload a server that fails or refuses them all. */
    FAILURE_GAP_MS = 1000,
    RETRY_GAP_MS = 10,
    MAX_STARTS = 200, /* before the loop gets a turn */
};

/* A key that is running, ready, or waiting for its timer. */
struct entry {
    struct queue *queue;
    char *key;
    struct task *task;
    bool is_ready;
    bool is_retry; /* it is due only because its last task failed, or asked for another */
    bool is_repeating;
    bool is_busy; /* and so it is in the queue's count */
    struct event *timer;
    int64_t due_ms; /* 0 if no further task is wanted */
    int64_t not_before_ms;
    int repeats;
    struct backoff backoff;
    char *failure;
    struct entry *prev;
    struct entry *next;
};

/* The keys that are ready, of one kind. */
struct lane {
    struct entry *ready;
    int64_t not_before_ms;
};

struct queue {
    const struct queue_type *type;
    struct queue_owner owner;
    struct map entries;   /* by key */
    struct lane lanes[2]; /* by `is_retry` */
    int running;
    int busy;
    int failing;
    const struct entry *blamed; /* whose failure was last reported */
    struct event *timer;
};

static void free_entry(void *value)
{
    struct entry *entry = value;
    task_free(entry->task);
    timer_free(&entry->timer);
    free(entry->failure);
    free(entry->key);
    free(entry);
}

static void set_failure(struct entry *entry, const char *failure)
{
    struct queue *queue = entry->queue;
    queue->failing += (failure != NULL) - (entry->failure != NULL);
    memory_set_text(&entry->failure, failure);
    if (!failure && queue->blamed == entry)
        queue->blamed = NULL;
}

static void count_if_busy(struct entry *entry)
{
    bool is_busy = !entry->is_retry && (entry->task || entry->is_ready || entry->is_repeating);
    entry->queue->busy += is_busy - entry->is_busy;
    entry->is_busy = is_busy;
}

static void leave_lane(struct entry *entry)
{
    if (entry->is_ready)
        DL_DELETE(entry->queue->lanes[entry->is_retry].ready, entry);
    entry->is_ready = false;
}

static void on_entry_timer(evutil_socket_t fd, short what, void *entry);

static void schedule(struct entry *entry)
{
    struct queue *queue = entry->queue;
    int64_t wait_ms = MAX(entry->due_ms, entry->not_before_ms) - clock_now_ms();
    count_if_busy(entry);
    if (entry->task || entry->is_ready)
        return;
    if (wait_ms > 0) {
        if (!entry->timer)
            entry->timer = memory_check(evtimer_new(queue->owner.loop, on_entry_timer, entry));
        timer_set(entry->timer, wait_ms);
    } else if (entry->due_ms != 0) {
        timer_free(&entry->timer);
        entry->is_ready = true;
        DL_APPEND(queue->lanes[entry->is_retry].ready, entry);
        count_if_busy(entry);
        timer_set(queue->timer, 0);
    } else {
        free_entry(map_remove(&queue->entries, entry->key));
    }
}

static void on_entry_timer(evutil_socket_t fd, short what, void *entry)
{
    (void)fd;
    (void)what;
    schedule(entry);
}

static void want_by(struct entry *entry, int64_t at_ms)
{
    if (at_ms != 0 && (entry->due_ms == 0 || at_ms < entry->due_ms))
        entry->due_ms = at_ms;
}

static void hold(struct lane *lane, int64_t delay_ms)
{
    lane->not_before_ms = MAX(lane->not_before_ms, clock_now_ms() + delay_ms);
}

static void take_outcome(struct entry *entry, struct task *task)
{
    struct queue *queue = entry->queue;
    struct lane *lane = &queue->lanes[task->is_retry];
    int64_t now_ms = clock_now_ms();
    entry->is_repeating = task->outcome == TASK_REPEAT;
    if (!entry->is_repeating) {
        entry->is_retry = entry->due_ms == 0;
        set_failure(entry, task_failure(task));
    }
    if (entry->is_repeating) {
        want_by(entry, now_ms + MIN((int64_t)task->repeats * REPEAT_STEP_MS, MAX_REPEAT_DELAY_MS));
        entry->repeats = task->repeats + 1;
    } else if (task->outcome == TASK_FAILED) {
        want_by(entry, now_ms + backoff_next_ms(&entry->backoff));
    } else {
        entry->repeats = entry->backoff.failures = 0;
    }
    if (lane->ready && (task->outcome == TASK_FAILED || task->is_retry))
        hold(lane, task->outcome == TASK_FAILED ? FAILURE_GAP_MS : RETRY_GAP_MS);
    want_by(entry, task->again_at_ms);
    if (task->has_worked)
        entry->not_before_ms = now_ms + queue->type->key_gap_ms;
}

static void advance(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct entry *entry = context;
    struct queue *queue = entry->queue;
    struct task *task = entry->task;
    bool had_worked = task->has_worked;
    task->outcome = TASK_DONE;
    task->subject = NULL;
    bool is_done = task->reconcile(task);
    assert(is_done == (task->outcome == TASK_DONE));
    for (size_t i = 0; i < COUNT_OF(queue->lanes) && task->has_worked && !had_worked; i++)
        hold(&queue->lanes[i], queue->type->gap_ms);
    if (task->outcome == TASK_WAITING)
        return;
    queue->owner.on_end(task);
    take_outcome(entry, task);
    task_free(STEAL(entry->task));
    queue->running--;
    timer_set(queue->timer, 0);
    schedule(entry);
    if (queue->owner.on_settled && (queue->failing > 0 || !queue_is_busy(queue)))
        queue->owner.on_settled(queue->owner.hook, queue);
}

static void start(struct queue *queue, struct entry *entry)
{
    leave_lane(entry);
    queue->running++;
    entry->due_ms = 0;
    entry->task = memory_alloc(sizeof *entry->task);
    *entry->task = (struct task){
        .hook = queue->owner.hook,
        .key = entry->key,
        .context = queue->owner.context,
        .repeats = entry->repeats,
        .is_retry = entry->is_retry,
        .reconcile = queue->type->reconcile,
        .api = queue->owner.api,
        .resume = memory_check(event_new(queue->owner.loop, -1, 0, advance, entry)),
    };
    advance(-1, 0, entry);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct queue *queue = context;
    for (int starts = 0; queue->running < MAX(queue->type->parallel, 1); starts++) {
        const struct lane *lane = &queue->lanes[queue->lanes[0].ready ? 0 : 1];
        int64_t wait_ms = lane->not_before_ms - clock_now_ms();
        if (!lane->ready)
            return;
        if (wait_ms > 0 || starts == MAX_STARTS) {
            timer_set(queue->timer, wait_ms);
            return;
        }
        start(queue, lane->ready);
    }
}

void queue_hasten(struct queue *queue, const char *key, int64_t delay_ms)
{
    struct entry *entry = map_get(&queue->entries, key);
    if (!entry) {
        entry = memory_alloc(sizeof *entry);
        *entry = (struct entry){.queue = queue,
                                .key = memory_copy_text(key),
                                .backoff = {.first_ms = 100, .max_ms = 5000}};
        map_add(&queue->entries, key, entry);
    }
    if (entry->is_retry)
        leave_lane(entry);
    entry->is_retry = false;
    want_by(entry, clock_now_ms() + delay_ms);
    schedule(entry);
}

void queue_add(struct queue *queue, const char *key, int64_t delay_ms)
{
    const struct entry *entry = map_get(&queue->entries, key);
    if (!entry || entry->due_ms == 0)
        queue_hasten(queue, key, delay_ms);
}

bool queue_is_busy(const struct queue *queue)
{
    return queue->busy > 0;
}

const char *queue_failure(struct queue *queue)
{
    for (void *cursor = NULL; queue->failing > 0 && !queue->blamed;) {
        const struct entry *entry = map_next(&queue->entries, &cursor);
        queue->blamed = entry->failure ? entry : NULL;
    }
    return queue->blamed ? queue->blamed->failure : NULL;
}

struct task *queue_task(const struct queue *queue, const char *key)
{
    const struct entry *entry = map_get(&queue->entries, key);
    return entry ? entry->task : NULL;
}

struct queue *queue_new(const struct queue_type *type, struct queue_owner owner)
{
    struct queue *queue = memory_alloc(sizeof *queue);
    *queue = (struct queue){.type = type,
                            .owner = owner,
                            .timer = memory_check(evtimer_new(owner.loop, on_timer, queue))};
    return queue;
}

void queue_free(void *value)
{
    struct queue *queue = value;
    map_clear(&queue->entries, free_entry);
    event_free(queue->timer);
    free(queue);
}

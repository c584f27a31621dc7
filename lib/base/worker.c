#include "lib/base/worker.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define REMEDY "check the disk or the file server that holds it"

enum {
    MAX_STUCK_PER_NAME = 3, /* more than one, as the next job may be given other files */
    MAX_THREAD_MS = 120000, /* one that has run for so long is stuck too */
    CHECK_MS = 1000,
    FORK_RETRY_MS = 10,
    FINISH_MS = 3000,
};

struct worker {
    struct worker *next;
    struct worker_job job;
    struct worker **slot; /* NULL once it has been left behind */
    struct file_trace *trace;
    int64_t begun_ms;
    bool is_running;
    bool has_warned;
    bool has_succeeded;
    struct error err;

    pthread_t thread;
    struct process process;
    int ends[2]; /* of the pipe on which it says that it has ended */
    struct buffer output;
    struct event *reader;
    struct event *timer;

    void (*release_input)(void *owner);
    void *input_owner;
};

static struct worker *workers;

static int64_t stalled_ms(const struct worker *worker)
{
    int64_t since_ms = worker->trace->since_ms;
    return since_ms ? clock_now_ms() - since_ms : 0;
}

static bool has_thread(const struct worker *worker)
{
    return worker->is_running && worker->job.kind != WORKER_PROCESS;
}

bool worker_is_moving(const struct worker *worker)
{
    return worker && stalled_ms(worker) < WORKER_STALL_MS &&
           !(has_thread(worker) && clock_now_ms() - worker->begun_ms > MAX_THREAD_MS);
}

void worker_retire(const void *input, void (*release)(void *owner), void *owner)
{
    for (struct worker *worker = workers; worker && input; worker = worker->next) {
        if (worker->job.input == input) {
            worker->release_input = release;
            worker->input_owner = owner;
            return;
        }
    }
    release(owner);
}

static bool has_ended(struct worker *worker)
{
    struct pollfd end = {.fd = worker->ends[0]};
    if (has_thread(worker))
        worker->is_running = pthread_tryjoin_np(worker->thread, NULL) != 0;
    else if (worker->is_running)
        worker->is_running = poll(&end, 1, 0) <= 0;
    return !worker->is_running;
}

static void destroy(struct worker *worker)
{
    struct worker **link = &workers;
    while (*link != worker)
        link = &(*link)->next;
    *link = worker->next;
    if (worker->job.release)
        worker->job.release(worker->job.data);
    if (worker->release_input)
        worker_retire(worker->job.input, worker->release_input, worker->input_owner);
    json_decref(worker->job.json);
    arena_clear(&worker->job.arena);
    buffer_clear(&worker->output);
    file_close(&worker->ends[0]);
    file_close(&worker->ends[1]);
    munmap(worker->trace, sizeof *worker->trace);
    free(worker);
}

/* Frees those that were left behind and have ended since. */
static void sweep(void)
{
    for (struct worker *worker = workers, *next = NULL; worker; worker = next) {
        next = worker->next;
        if (!worker->slot && worker->is_running && has_ended(worker))
            destroy(worker);
    }
}

static bool has_moving_thread(void)
{
    sweep();
    for (const struct worker *worker = workers; worker; worker = worker->next)
        if (has_thread(worker) && worker_is_moving(worker))
            return true;
    return false;
}

static void detach(struct worker *worker)
{
    *STEAL(worker->slot) = NULL;
    timer_free(&worker->reader);
    timer_free(&worker->timer);
    process_forget(&worker->process);
}

void worker_cancel(struct worker **slot)
{
    struct worker *worker = *slot;
    if (!worker)
        return;
    detach(worker);
    if (has_ended(worker))
        destroy(worker);
}

static void give_up(struct worker *worker, const char *failure)
{
    __typeof__(worker->job.on_done) on_done = worker->job.on_done;
    void *context = worker->job.context;
    worker_cancel(worker->slot);
    on_done(NULL, failure, context);
}

/* Without our descriptors, a program that the job starts holds none of our sockets or locks. And
 * the job's own files are not in a fork of the loop, which would hang as it closed them. */
static void *run_thread(void *context)
{
    struct worker *worker = context;
    unsigned writer = (unsigned)worker->ends[1];
    if (worker->job.kind == WORKER_THREAD && close_range(writer + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0)
        close_range(STDERR_FILENO + 1, writer - 1, 0);
    file_trace_calls(worker->trace);
    worker->has_succeeded = worker->job.run(&worker->job, &worker->err);
    (void)file_write_all(worker->ends[1], "", 1);
    return NULL;
}

static void run_process(const void *context)
{
    const struct worker *worker = context;
    struct worker_job job = worker->job;
    struct error err;
    file_trace_calls(worker->trace);
    json_auto_t *result = job.run(&job, &err)
                              ? json_pack("{s:O*}", "json", job.json)
                              : json_pack("{s:o}", "failure", json_printable(err.text));
    json_dumpfd(result, STDOUT_FILENO, JSON_COMPACT);
}

static void take_output(struct worker *worker)
{
    json_auto_t *result = json_loads(buffer_text(&worker->output), 0, NULL);
    json_decref(worker->job.json);
    worker->job.json = json_incref(json_object_get(result, "json"));
    worker->has_succeeded = result && !json_at(result, "failure");
    error_write(&worker->err, "%s",
                result ? json_text_at(result, "failure") : "its process was killed");
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct worker *worker = context;
    char chunk[16384];
    ssize_t length = read(fd, chunk, sizeof chunk);
    if (has_thread(worker)) {
        pthread_join(worker->thread, NULL);
    } else if (length > 0) {
        buffer_add(&worker->output, chunk, (size_t)length);
        return;
    } else {
        take_output(worker);
    }
    worker->is_running = false;
    detach(worker);
    worker->job.on_done(&worker->job, worker->has_succeeded ? NULL : worker->err.text,
                        worker->job.context);
    destroy(worker);
}

/* A process that has been left behind has had SIGKILL, so it is stuck if it is still there. */
static bool check_not_piling_up(const char *name, struct error *err)
{
    int count = 0;
    sweep();
    for (const struct worker *other = workers; other; other = other->next)
        if (!other->slot && other->is_running && text_equal(other->job.name, name) &&
            !(has_thread(other) && worker_is_moving(other)) && ++count == MAX_STUCK_PER_NAME)
            return error_set(err, "%s: %d earlier tries are still stuck, one on %s; " REMEDY, name,
                             count, other->trace->path);
    return true;
}

static bool launch(struct worker *worker, struct error *err)
{
    if (!check_not_piling_up(worker->job.name, err))
        return false;
    if (pipe2(worker->ends, O_CLOEXEC) != 0)
        return error_system(err, "%s", worker->job.name);
    if (worker->job.kind == WORKER_PROCESS) {
        if (!process_fork(run_process, worker, worker->ends[1], &worker->process, err))
            return false;
        file_close(&worker->ends[1]);
    } else if ((errno = pthread_create(&worker->thread, NULL, run_thread, worker)) != 0) {
        return error_system(err, "%s: start a thread", worker->job.name);
    }
    worker->is_running = true;
    worker->reader = memory_check(event_new(event_get_base(worker->timer), worker->ends[0],
                                            EV_READ | EV_PERSIST, on_readable, worker));
    event_add(worker->reader, NULL);
    return true;
}

static bool check_progress(struct worker *worker, struct error *err)
{
    const struct worker_job *job = &worker->job;
    int stall_ms = job->stall_ms ? job->stall_ms : WORKER_STALL_MS;
    if (job->timeout_ms && clock_now_ms() - worker->begun_ms >= job->timeout_ms)
        return error_set(err, "%s took over %d s; the last file that it used is %s", job->name,
                         job->timeout_ms / 1000, worker->trace->path);
    if (stalled_ms(worker) < stall_ms || worker->has_warned)
        return true;
    error_write(err, "%s: %s has not answered for %d s; " REMEDY, job->name, worker->trace->path,
                stall_ms / 1000);
    if (job->stall_ms)
        return false;
    log_warning("%s", err->text);
    worker->has_warned = true;
    return true;
}

/* A fork must not copy a library's lock while a thread holds it. So it waits until each thread has
 * ended, or is stuck in the kernel, where it holds none. */
static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct worker *worker = context;
    struct error err;
    bool must_wait =
        !worker->is_running && worker->job.kind == WORKER_PROCESS && has_moving_thread();
    timer_set(worker->timer, must_wait ? FORK_RETRY_MS : CHECK_MS);
    if (!must_wait && !(worker->is_running ? check_progress(worker, &err) : launch(worker, &err)))
        give_up(worker, err.text);
}

void worker_start(struct event_base *loop, const struct worker_job *job, struct worker **slot)
{
    worker_cancel(slot);
    mallopt(M_ARENA_MAX, 1); /* or what a thread has freed would be kept from the loop */
    void *trace = mmap(NULL, sizeof(struct file_trace), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct worker *worker = *slot = memory_alloc(sizeof *worker);
    *worker = (struct worker){.next = workers,
                              .job = *job,
                              .slot = slot,
                              .trace = memory_check(trace == MAP_FAILED ? NULL : trace),
                              .begun_ms = clock_now_ms(),
                              .ends = {-1, -1},
                              .timer = memory_check(evtimer_new(loop, on_timer, worker))};
    workers = worker;
    event_active(worker->timer, EV_TIMEOUT, 0);
}

void worker_run(const struct worker_job *job)
{
    struct event_base *loop = memory_check(event_base_new());
    struct worker *worker = NULL;
    worker_start(loop, job, &worker);
    event_base_dispatch(loop);
    event_base_free(loop);
}

bool worker_finish(void)
{
    int64_t deadline_ms = clock_now_ms() + FINISH_MS;
    while (has_moving_thread() && clock_now_ms() < deadline_ms)
        poll(NULL, 0, 1);
    for (const struct worker *worker = workers; worker; worker = worker->next)
        if (has_thread(worker))
            return false;
    return true;
}

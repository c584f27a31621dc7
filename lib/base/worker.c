#include "lib/base/worker.h"

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/timer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct worker {
    struct worker_job job;
    struct worker **slot;
    struct process process;
    struct event *reader;
    struct event *deadline;
    struct buffer output;
};

static void run(const void *context)
{
    const struct worker_job *job = context;
    json_auto_t *result = job->run(job->input);
    json_dumpfd(result, STDOUT_FILENO, JSON_COMPACT);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct worker *worker = context;
    char chunk[65536];
    ssize_t length = what & EV_READ ? read(fd, chunk, sizeof chunk) : 0;
    if (length > 0) {
        buffer_add(&worker->output, chunk, (size_t)length);
        return;
    }
    json_auto_t *result = json_loads(buffer_text(&worker->output), 0, NULL);
    struct worker_job job = worker->job;
    worker_cancel(worker->slot);
    job.on_done(result, job.context);
}

bool worker_start(struct event_base *loop, const struct worker_job *job, struct worker **slot,
                  struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(err, "start a process");
    AUTO_CLOSE int writer = ends[1];
    struct process process;
    if (!process_fork(run, job, writer, &process, err)) {
        file_close(&ends[0]);
        return false;
    }
    struct worker *worker = *slot = memory_alloc(sizeof *worker);
    *worker = (struct worker){
        .job = *job,
        .slot = slot,
        .process = process,
        .reader = memory_check(event_new(loop, ends[0], EV_READ | EV_PERSIST, on_event, worker)),
        .deadline = memory_check(evtimer_new(loop, on_event, worker)),
    };
    event_add(worker->reader, NULL);
    timer_set(worker->deadline, job->timeout_ms);
    return true;
}

void worker_cancel(struct worker **slot)
{
    struct worker *worker = STEAL(*slot);
    if (!worker)
        return;
    int fd = event_get_fd(worker->reader);
    process_forget(&worker->process);
    event_free(worker->reader);
    event_free(worker->deadline);
    file_close(&fd);
    buffer_clear(&worker->output);
    free(worker);
}

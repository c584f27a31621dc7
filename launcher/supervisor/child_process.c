#include "launcher/supervisor/child_process.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/kube/line_priority.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 65536, /* what a pipe holds */
    MAX_LINE_BYTES = 1 << 20,
};

struct child_process {
    struct child_output output;
    const char *diagnosis;
    struct process process;
    struct event *reader;
    struct buffer partial_line;
    struct fatal_line line;
};

static bool relay(const char *line, void *context)
{
    struct child_process *child = context;
    const char *diagnosis = child->output.diagnose ? child->output.diagnose(line) : NULL;
    log_relay(child->output.name, line_priority(line), line);
    if (diagnosis && diagnosis != child->diagnosis) {
        log_warning("%s: %s", child->output.name, diagnosis);
        child->diagnosis = diagnosis;
    }
    fatal_line_scan(&child->line, line);
    return true;
}

static void relay_lines(struct child_process *child, bool at_end)
{
    struct buffer *pending = &child->partial_line;
    buffer_take_lines(pending, relay, child);
    if (pending->length > (at_end ? 0 : MAX_LINE_BYTES)) {
        relay(pending->data, child);
        buffer_clear(pending);
    }
}

static void read_once(struct child_process *child)
{
    char chunk[CHUNK_BYTES];
    ssize_t length = read(event_get_fd(child->reader), chunk, sizeof chunk);
    if (length > 0) {
        buffer_add(&child->partial_line, chunk, (size_t)length);
        relay_lines(child, false);
    } else if (length == 0 || (errno != EAGAIN && errno != EINTR)) {
        event_del(child->reader);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *child)
{
    (void)fd;
    (void)what;
    read_once(child);
}

bool child_process_start(struct event_base *loop, const struct command_line *command,
                         struct child_output output, struct child_process **child,
                         struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(err, "start %s", command->program);
    AUTO_CLOSE int writer = ends[1];
    struct process process;
    if (!process_start(command, output.is_shared ? STDOUT_FILENO : writer, writer, &process, err)) {
        file_close(&ends[0]);
        return false;
    }
    evutil_make_socket_nonblocking(ends[0]);
    struct child_process *made = *child = memory_alloc(sizeof *made);
    made->output = output;
    made->process = process;
    made->reader = memory_check(event_new(loop, ends[0], EV_READ | EV_PERSIST, on_readable, made));
    event_add(made->reader, NULL);
    return true;
}

const char *child_process_diagnosis(const struct child_process *child)
{
    return child ? child->diagnosis : NULL;
}

pid_t child_process_pid(const struct child_process *child)
{
    return child ? child->process.pid : 0;
}

void child_process_terminate(const struct child_process *child)
{
    /* Not the group: a wrapper that passes the signal on would make it two, which means "now". */
    kill(child->process.pid, SIGTERM);
    kill(-child->process.pid, SIGCONT);
}

void child_process_kill(const struct child_process *child)
{
    kill(-child->process.pid, SIGKILL);
}

void child_process_release(struct child_process **child, struct fatal_line *line)
{
    struct child_process *ended = STEAL(*child);
    if (!ended)
        return;
    process_forget(&ended->process);
    read_once(ended);
    relay_lines(ended, true);
    if (line)
        *line = ended->line;
    int fd = event_get_fd(ended->reader);
    event_free(ended->reader);
    file_close(&fd);
    buffer_clear(&ended->partial_line);
    free(ended);
}

#include "launcher/supervisor/child_process.h"

#include "lib/base/file.h"
#include "lib/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 65536, /* what a pipe holds */
    MAX_LINE_BYTES = 1 << 20,
};

static bool relay(const char *line, void *context)
{
    struct child *child = context;
    log_relay(child->name, line);
    fatal_line_scan(&child->words, line);
    return true;
}

static void relay_lines(struct child *child, bool at_end)
{
    struct buffer *pending = &child->partial_line;
    buffer_take_lines(pending, relay, child);
    if (pending->length > (at_end ? 0 : MAX_LINE_BYTES)) {
        relay(pending->data, child);
        buffer_clear(pending);
    }
}

static void read_once(struct child *child)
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

bool child_start(struct child *child, struct event_base *loop, const struct command_line *command,
                 struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(err, "start %s", command->program);
    AUTO_CLOSE int writer = ends[1];
    if (!process_start(command, child->shares_output ? STDOUT_FILENO : writer, writer,
                       &child->process, err)) {
        file_close(&ends[0]);
        return false;
    }
    evutil_make_socket_nonblocking(ends[0]);
    child->words = (struct fatal_line){0};
    child->reader =
        memory_check(event_new(loop, ends[0], EV_READ | EV_PERSIST, on_readable, child));
    event_add(child->reader, NULL);
    return true;
}

void child_terminate(const struct child *child)
{
    /* Not the group: a wrapper that passes the signal on would make it two, which means "now". */
    if (child->process.pid <= 0)
        return;
    kill(child->process.pid, SIGTERM);
    kill(-child->process.pid, SIGCONT);
}

void child_kill(const struct child *child)
{
    if (child->process.pid > 0)
        kill(-child->process.pid, SIGKILL);
}

void child_release(struct child *child)
{
    process_forget(&child->process);
    if (!child->reader)
        return;
    read_once(child);
    relay_lines(child, true);
    int fd = event_get_fd(child->reader);
    event_free(STEAL(child->reader));
    file_close(&fd);
    buffer_clear(&child->partial_line);
}

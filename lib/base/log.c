#include "lib/base/log.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

enum {
    MAX_BACKLOG_BYTES = 8 << 20,
    FINAL_TIMEOUT_MS = 2000,
};

static struct {
    struct event *writable; /* set while there is a loop */
    struct evbuffer *backlog;
    size_t lost_lines;
    bool is_abandoned; /* nobody was reading when the loop ended */
    bool is_json;
    void (*listener)(const char *level, const char *message, void *context);
    void *listener_context;
} output;

void log_set_listener(void (*listener)(const char *level, const char *message, void *context),
                      void *context)
{
    output.listener = listener;
    output.listener_context = context;
}

void log_use_json(void)
{
    output.is_json = true;
}

/* systemd names the stream that it gave us, so that one which has been redirected is told apart. */
static bool is_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    AUTO_FREE char *own =
        memory_format("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return text_equal(stream, own);
}

/* `level` is NULL for another program's line. */
static char *format_text(const char *program, const char *level, const char *message)
{
    if (output.is_json) {
        json_auto_t *entry =
            json_pack("{s:s, s:s, s:s*, s:o}", "time", clock_date_now().text, "source", program,
                      "level", level, "message", json_printable(message));
        AUTO_FREE char *text = json_dumps(entry, JSON_COMPACT);
        return memory_format("%s\n", text);
    }
    AUTO_FREE char *printable = text_printable(message);
    bool shows_level = level && !text_equal(level, "info");
    return memory_format("%s: %s%s%s\n", program, shows_level ? level : "", shows_level ? ": " : "",
                         printable);
}

static char *format_line(const char *program, int priority, const char *level, const char *message)
{
    AUTO_FREE char *text = format_text(program, level, message);
    return is_to_journal() ? memory_format("<%d>%s", priority, text) : STEAL(text);
}

/* Standard error is shared with other processes, so it cannot be made non-blocking. But once poll
 * says so, a pipe has room for PIPE_BUF bytes. Returns whether all has been written. */
static bool drain(int timeout_ms)
{
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    for (size_t left = 0; (left = evbuffer_get_length(output.backlog)) > 0;) {
        if (poll(&stream, 1, timeout_ms) <= 0)
            return false;
        /* A log that cannot be written is no reason to stop a cluster. */
        if (evbuffer_write_atmost(output.backlog, STDERR_FILENO, PIPE_BUF) < 0 && errno != EAGAIN)
            evbuffer_drain(output.backlog, left);
    }
    return true;
}

static void note_lost_lines(void)
{
    if (output.lost_lines == 0)
        return;
    AUTO_FREE char *message =
        memory_format("%zu lines were lost, as the log was not being read", output.lost_lines);
    AUTO_FREE char *line = format_line("davit", LOG_WARNING, "warning", message);
    evbuffer_add(output.backlog, line, strlen(line));
    output.lost_lines = 0;
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    (void)context;
    if (drain(0))
        note_lost_lines();
    if (!drain(0))
        event_add(output.writable, NULL);
}

void log_attach(struct event_base *loop)
{
    output.backlog = memory_check(evbuffer_new());
    output.writable = memory_check(event_new(loop, STDERR_FILENO, EV_WRITE, on_writable, NULL));
}

void log_detach(void)
{
    if (!output.writable)
        return;
    note_lost_lines();
    output.is_abandoned = !drain(FINAL_TIMEOUT_MS);
    event_free(STEAL(output.writable));
    evbuffer_free(STEAL(output.backlog));
}

static void write_line(const char *program, int priority, const char *level, const char *message)
{
    AUTO_FREE char *line = format_line(program, priority, level, message);
    if (!output.writable) {
        if (!output.is_abandoned)
            (void)file_write_all(STDERR_FILENO, line, strlen(line));
    } else if (evbuffer_get_length(output.backlog) > MAX_BACKLOG_BYTES) {
        output.lost_lines++;
    } else {
        note_lost_lines();
        evbuffer_add(output.backlog, line, strlen(line));
        on_writable(STDERR_FILENO, EV_WRITE, NULL);
    }
}

PRINTF_LIKE(3, 0)
static void write_own(int priority, const char *level, const char *format, va_list arguments)
{
    AUTO_FREE char *message = memory_format_list(format, arguments);
    write_line("davit", priority, level, message);
    if (output.listener && priority != LOG_INFO)
        output.listener(level, message, output.listener_context);
}

void log_info(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_own(LOG_INFO, "info", format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_own(LOG_WARNING, "warning", format, arguments);
    va_end(arguments);
}

void log_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_own(LOG_ERR, "error", format, arguments);
    va_end(arguments);
}

void log_relay(const char *program, int priority, const char *line)
{
    write_line(program, priority, NULL, line);
}

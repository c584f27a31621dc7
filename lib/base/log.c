#include "lib/base/log.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

enum {
    MAX_BACKLOG_BYTES = 8 << 20,
    FILE_TIMEOUT_MS = 100,
    FINAL_TIMEOUT_MS = 2000,
};

static struct {
    pthread_mutex_t lock; /* of the next five */
    pthread_cond_t changed;
    bool has_writer;
    struct buffer backlog;
    size_t unwritten_bytes; /* of that, and of what the writer has taken from it */
    size_t lost_lines;
    pthread_t writer;
    bool is_file;
    bool is_journal;
    bool is_json;
    void (*listener)(const char *level, const char *message, void *context);
    void *listener_context;
} output = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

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
    bool is_journal = output.has_writer ? output.is_journal : is_to_journal();
    return is_journal ? memory_format("<%d>%s", priority, text) : STEAL(text);
}

static void lock(void)
{
    pthread_mutex_lock(&output.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&output.lock);
}

static void enqueue(const char *line)
{
    buffer_add_text(&output.backlog, line);
    output.unwritten_bytes += strlen(line);
    pthread_cond_broadcast(&output.changed);
}

static void note_lost_lines(void)
{
    if (output.lost_lines == 0)
        return;
    AUTO_FREE char *message =
        memory_format("%zu lines were lost, as the log was not being read", output.lost_lines);
    AUTO_FREE char *line = format_line("davit", LOG_WARNING, "warning", message);
    enqueue(line);
    output.lost_lines = 0;
}

static void write_backlog(void)
{
    AUTO_BUFFER struct buffer lines = output.backlog;
    output.backlog = (struct buffer){0};
    for (size_t done = 0; done < lines.length; done += PIPE_BUF) {
        size_t length = MIN(lines.length - done, PIPE_BUF);
        unlock();
        /* A log that cannot be written is no reason to stop a cluster. */
        (void)file_write_all(STDERR_FILENO, lines.data + done, length);
        lock();
        output.unwritten_bytes -= length;
        pthread_cond_broadcast(&output.changed);
    }
    note_lost_lines();
}

static void *run_writer(void *unused)
{
    lock();
    while (output.has_writer) {
        if (output.backlog.length > 0)
            write_backlog();
        else
            pthread_cond_wait(&output.changed, &output.lock);
    }
    unlock();
    return unused;
}

/* False if the writer stands still for so long first. */
static bool await_written(int timeout_ms)
{
    while (output.unwritten_bytes > 0) {
        int64_t end_ms = clock_now_ms() + timeout_ms;
        struct timespec end = {end_ms / 1000, end_ms % 1000 * 1000000};
        if (pthread_cond_clockwait(&output.changed, &output.lock, CLOCK_MONOTONIC, &end) != 0)
            return false;
    }
    return true;
}

void log_attach(void)
{
    struct stat status;
    output.is_file = fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    output.is_journal = is_to_journal();
    /* The writer calls libraries only under the lock, so a fork copies none of their locks. */
    pthread_atfork(lock, unlock, unlock);
    lock();
    output.has_writer = pthread_create(&output.writer, NULL, run_writer, NULL) == 0;
    unlock();
}

void log_detach(void)
{
    lock();
    bool must_join = output.has_writer && await_written(FINAL_TIMEOUT_MS);
    if (must_join)
        output.has_writer = false;
    pthread_cond_broadcast(&output.changed);
    unlock();
    if (must_join)
        pthread_join(output.writer, NULL);
}

static void write_line(const char *program, int priority, const char *level, const char *message)
{
    lock();
    AUTO_FREE char *line = format_line(program, priority, level, message);
    bool is_behind = output.unwritten_bytes > 0;
    if (!output.has_writer) {
        (void)file_write_all(STDERR_FILENO, line, strlen(line));
    } else if (output.unwritten_bytes > MAX_BACKLOG_BYTES) {
        output.lost_lines++;
    } else {
        note_lost_lines();
        enqueue(line);
    }
    /* Whoever is told of an event can then find it in the file. */
    if (output.is_file && !is_behind)
        await_written(FILE_TIMEOUT_MS);
    unlock();
}

PRINTF_LIKE(3, 0)
static void write_own(int priority, const char *level, const char *format, va_list arguments)
{
    AUTO_FREE char *message = memory_format_list(format, arguments);
    write_line("davit", priority, level, message);
    /* A worker's thread does not have the descriptors that the listener writes to. */
    if (output.listener && priority != LOG_INFO && gettid() == getpid())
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

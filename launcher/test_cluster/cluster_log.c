#include "launcher/test_cluster/cluster_log.h"

#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/kube/line_priority.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EVENT_VERSION = 1,
    END_BYTES = 256 << 10,
    CHILD_LINES = 10,
};

static struct cluster_log open_files(const char *folder, int flags)
{
    AUTO_FREE char *text = memory_format("%s/log", folder);
    AUTO_FREE char *events = memory_format("%s/events.jsonl", folder);
    return (struct cluster_log){open(text, flags | O_CLOEXEC, 0600),
                                open(events, flags | O_CLOEXEC, 0600)};
}

bool cluster_log_create(const char *folder, struct cluster_log *log)
{
    *log = open_files(folder, O_WRONLY | O_CREAT | O_APPEND);
    return log->text >= 0 && log->events >= 0;
}

struct cluster_log cluster_log_open(const char *folder)
{
    return open_files(folder, O_RDONLY);
}

void cluster_log_close(struct cluster_log *log)
{
    file_close(&log->text);
    file_close(&log->events);
}

bool cluster_log_copy_rest(const struct cluster_log *log, int fd, const char *name,
                           struct error *err)
{
    char chunk[65536];
    ssize_t length = 0;
    while ((length = read(log->text, chunk, sizeof chunk)) > 0)
        if (!file_write_all(fd, chunk, (size_t)length))
            return error_system(err, "write %s", name);
    return length == 0 || error_system(err, "read the cluster's log");
}

static void record(const struct cluster_log *log, json_t *event)
{
    json_object_set_new(event, "version", json_integer(EVENT_VERSION));
    AUTO_FREE char *text = json_dumps(event, JSON_COMPACT);
    AUTO_FREE char *line = memory_format("%s\n", text);
    (void)file_write_all(log->events, line, strlen(line)); /* a full disk stops no cluster */
}

static void on_problem(const char *level, const char *message, void *log)
{
    json_auto_t *event =
        json_pack("{s:s, s:o}", "level", level, "message", json_printable(message));
    record(log, event);
}

void cluster_log_record_problems(struct cluster_log *log)
{
    log_set_listener(on_problem, log);
}

void cluster_log_record_child(const struct cluster_log *log, const char *name)
{
    json_auto_t *event = json_pack("{s:s}", "child", name);
    record(log, event);
}

/* Findings come first and failures last, so the middle of a long file is left out. */
static struct texts read_lines(struct arena *arena, int fd)
{
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    size_t head = MIN(size, END_BYTES);
    size_t tail = MIN(size - head, END_BYTES);
    char *text = arena_alloc(arena, head + tail + 2);
    size_t gap = size > head + tail;
    memset(text + head, '\n', gap);
    if (pread(fd, text, head, 0) < 0 ||
        pread(fd, text + head + gap, tail, (off_t)(size - tail)) < 0)
        return (struct texts){0};
    return texts_split(arena, text, "\n");
}

/* A new array. A line that was cut short is left out. */
static json_t *read_events(const struct cluster_log *log)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts lines = read_lines(&arena, log->events);
    json_t *events = json_array();
    FOR_EACH(line, &lines) {
        json_auto_t *event = json_loads(*line, 0, NULL);
        if (json_integer_value(json_at(event, "version")) == EVENT_VERSION)
            json_array_append(events, event);
    }
    return events;
}

static bool is_error(const json_t *event)
{
    return text_equal(json_text_at(event, "level"), "error");
}

bool cluster_log_has_error(const struct cluster_log *log)
{
    json_auto_t *events = read_events(log);
    for (size_t i = 0; i < json_array_size(events); i++)
        if (is_error(json_array_get(events, i)))
            return true;
    return false;
}

void cluster_log_repeat_problems(const struct cluster_log *log)
{
    json_auto_t *events = read_events(log);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        if (is_error(event))
            log_error("%s", json_text_at(event, "message"));
        else if (json_at(event, "level"))
            log_warning("%s", json_text_at(event, "message"));
    }
}

static void repeat_last_lines(const struct cluster_log *log, const char *child)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts lines = read_lines(&arena, log->text);
    struct texts said = {0};
    FOR_EACH(line, &lines) {
        const char *words = text_after(text_after(*line, child), ": ");
        if (words)
            texts_add(&arena, &said, words);
    }
    for (size_t i = said.count - MIN(said.count, CHILD_LINES); i < said.count; i++)
        log_relay(child, line_priority(said.items[i]), said.items[i]);
}

void cluster_log_repeat_failure(const struct cluster_log *log)
{
    json_auto_t *events = read_events(log);
    const json_t *child = NULL;
    /* The last to be started, as the one before it had got ready. */
    for (size_t i = json_array_size(events); i > 0 && !child; i--)
        child = json_at(json_array_get(events, i - 1), "child");
    if (json_is_string(child))
        repeat_last_lines(log, json_string_value(child));
    cluster_log_repeat_problems(log);
}

const char *cluster_log_last_error(struct arena *arena, const char *folder)
{
    AUTO_CLUSTER_LOG struct cluster_log log = cluster_log_open(folder);
    json_auto_t *events = read_events(&log);
    const json_t *last = json_array_get(events, json_array_size(events) - 1);
    return is_error(last) ? arena_format(arena, "%s", json_text_at(last, "message"))
                          : "it was killed, or the machine was restarted";
}

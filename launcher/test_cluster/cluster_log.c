#include "launcher/test_cluster/cluster_log.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define WARNING_MARK "davit: warning: "
#define ERROR_MARK "davit: error: "

enum {
    END_BYTES = 256 << 10,
    CHILD_LINES = 10,
};

/* Findings come first and failures last, so the middle of a long log is left out. */
static struct texts read_lines(struct arena *arena, int log)
{
    struct stat status;
    size_t size = fstat(log, &status) == 0 ? (size_t)status.st_size : 0;
    size_t head = MIN(size, END_BYTES);
    size_t tail = MIN(size - head, END_BYTES);
    char *text = arena_alloc(arena, head + tail + 2);
    size_t gap = size > head + tail;
    memset(text + head, '\n', gap);
    if (pread(log, text, head, 0) < 0 ||
        pread(log, text + head + gap, tail, (off_t)(size - tail)) < 0)
        return (struct texts){0};
    return texts_split(arena, text, "\n");
}

bool cluster_log_has_error(int log)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts lines = read_lines(&arena, log);
    FOR_EACH(line, &lines)
        if (text_after(*line, ERROR_MARK))
            return true;
    return false;
}

static void repeat_own(const struct texts *lines)
{
    FOR_EACH(line, lines) {
        if (text_after(*line, WARNING_MARK) && !text_after(*line, WARNING_MARK "killing "))
            log_warning("%s", text_after(*line, WARNING_MARK));
        if (text_after(*line, ERROR_MARK))
            log_error("%s", text_after(*line, ERROR_MARK));
    }
}

void cluster_log_repeat_warnings(int log)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts lines = read_lines(&arena, log);
    repeat_own(&lines);
}

void cluster_log_repeat_failure(int log)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts lines = read_lines(&arena, log);
    /* Those of the child that was started last, as the one before it had got ready. */
    const char *child = "";
    struct texts said = {0};
    FOR_EACH(line, &lines) {
        const char *started = text_after(*line, "davit: started ");
        if (started) {
            child = arena_slice(&arena, started, strcspn(started, " "));
            said = (struct texts){0};
        }
        const char *words = *child ? text_after(text_after(*line, child), ": ") : NULL;
        if (words)
            texts_add(&arena, &said, words);
    }
    for (size_t i = said.count - MIN(said.count, CHILD_LINES); i < said.count; i++)
        log_relay(child, said.items[i]);
    repeat_own(&lines);
}

const char *cluster_log_last_error(struct arena *arena, const struct cluster *cluster)
{
    AUTO_CLOSE int log = open(cluster_file(arena, cluster, CLUSTER_LOG), O_RDONLY | O_CLOEXEC);
    struct texts lines = read_lines(arena, log);
    const char *error =
        lines.count > 0 ? text_after(lines.items[lines.count - 1], ERROR_MARK) : NULL;
    return error ? error : "it was killed, or the machine was restarted";
}

#include "lib/net/line_request.h"

#include "lib/base/file.h"
#include "lib/base/timer.h"
#include "lib/net/local.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 5000
};

struct line_request {
    struct line_request **slot;
    struct event *reader;
    struct buffer answer;
    void (*on_answer)(const char *answer, void *context);
    void *context;
};

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct line_request *request = context;
    char chunk[4096];
    ssize_t length = what & EV_READ ? read(fd, chunk, sizeof chunk) : -1;
    if (length > 0 && request->answer.length < FILE_MAX_BYTES) {
        buffer_add(&request->answer, chunk, (size_t)length);
        return;
    }
    /* A peer that closes without having read all that we sent resets the connection. */
    bool is_whole = length == 0 || (length < 0 && what & EV_READ && errno == ECONNRESET);
    AUTO_FREE char *answer = buffer_steal(&request->answer);
    struct line_request ended = *request;
    line_request_cancel(request->slot);
    ended.on_answer(is_whole ? answer : NULL, ended.context);
}

bool line_request_send(struct event_base *loop, const char *path, const char *line,
                       void (*on_answer)(const char *answer, void *context), void *context,
                       struct line_request **slot)
{
    AUTO_FREE char *text = memory_format("%s\n", line);
    int fd = local_connect(path);
    line_request_cancel(slot);
    if (fd < 0 || send(fd, text, strlen(text), MSG_NOSIGNAL) != (ssize_t)strlen(text) ||
        shutdown(fd, SHUT_WR) != 0) {
        file_close(&fd);
        return false;
    }
    struct line_request *request = *slot = memory_alloc(sizeof *request);
    *request = (struct line_request){
        .slot = slot,
        .reader = memory_check(event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, request)),
        .on_answer = on_answer,
        .context = context,
    };
    timer_set(request->reader, TIMEOUT_MS);
    return true;
}

void line_request_cancel(struct line_request **slot)
{
    struct line_request *request = STEAL(*slot);
    if (!request)
        return;
    int fd = event_get_fd(request->reader);
    event_free(request->reader);
    file_close(&fd);
    buffer_clear(&request->answer);
    free(request);
}

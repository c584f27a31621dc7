#include "lib/net/line_request.h"

#include "lib/base/file.h"
#include "lib/base/timer.h"
#include "lib/net/local.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 5000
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
    line_request_cancel(request);
    request->on_answer(is_whole ? answer : NULL, request->context);
}

bool line_request_send(struct line_request *request, struct event_base *loop, const char *path,
                       const char *line, void (*on_answer)(const char *answer, void *context),
                       void *context)
{
    AUTO_FREE char *text = memory_format("%s\n", line);
    int fd = local_connect(path);
    line_request_cancel(request);
    if (fd < 0 || send(fd, text, strlen(text), MSG_NOSIGNAL) != (ssize_t)strlen(text) ||
        shutdown(fd, SHUT_WR) != 0) {
        file_close(&fd);
        return false;
    }
    request->on_answer = on_answer;
    request->context = context;
    request->reader = memory_check(event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, request));
    timer_set(request->reader, TIMEOUT_MS);
    return true;
}

void line_request_cancel(struct line_request *request)
{
    buffer_clear(&request->answer);
    if (!request->reader)
        return;
    int fd = event_get_fd(request->reader);
    event_free(STEAL(request->reader));
    file_close(&fd);
}

#include "lib/net/line_request.h"

#include "lib/base/file.h"
#include "lib/base/timer.h"
#include "lib/net/local.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 5000
};

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct inquiry *inquiry = context;
    char chunk[4096];
    ssize_t length = what & EV_READ ? read(fd, chunk, sizeof chunk) : -1;
    if (length > 0 && inquiry->answer.length < FILE_MAX_BYTES) {
        buffer_add(&inquiry->answer, chunk, (size_t)length);
        return;
    }
    /* A peer that closes without having read all that we sent resets the connection. */
    bool is_whole = length == 0 || (length < 0 && what & EV_READ && errno == ECONNRESET);
    AUTO_FREE char *answer = buffer_steal(&inquiry->answer);
    inquiry_cancel(inquiry);
    inquiry->on_answer(is_whole ? answer : NULL, inquiry->context);
}

bool inquiry_send(struct inquiry *inquiry, struct event_base *loop, const char *path,
                  const char *line, void (*on_answer)(const char *answer, void *context),
                  void *context)
{
    AUTO_FREE char *text = memory_format("%s\n", line);
    int fd = local_connect(path);
    inquiry_cancel(inquiry);
    if (fd < 0 || send(fd, text, strlen(text), MSG_NOSIGNAL) != (ssize_t)strlen(text) ||
        shutdown(fd, SHUT_WR) != 0) {
        file_close(&fd);
        return false;
    }
    inquiry->on_answer = on_answer;
    inquiry->context = context;
    inquiry->reader = memory_check(event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, inquiry));
    timer_set(inquiry->reader, PATIENCE_MS);
    return true;
}

void inquiry_cancel(struct inquiry *inquiry)
{
    buffer_clear(&inquiry->answer);
    if (!inquiry->reader)
        return;
    int fd = event_get_fd(inquiry->reader);
    event_free(STEAL(inquiry->reader));
    file_close(&fd);
}

/* One line to a Unix socket, and all that comes back until the other side closes it. */
#pragma once

#include "lib/base/buffer.h"

#include <event2/event.h>

/* Starts zeroed, and must not move while in use. */
struct line_request {
    struct event *reader;
    struct buffer answer;
    /* The answer is borrowed for the call, and NULL unless it is whole. */
    void (*on_answer)(const char *answer, void *context);
    void *context;
};

/* False if the line could not be sent. */
bool line_request_send(struct line_request *request, struct event_base *loop, const char *path,
                       const char *line, void (*on_answer)(const char *answer, void *context),
                       void *context);

/* Harmless if none is under way. */
void line_request_cancel(struct line_request *request);

/* One line to a Unix socket, and all that comes back until the other side closes it. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

struct line_request;

/* Cancels the request in `*slot`, and holds the new one there until just before `on_answer`. The
 * answer is borrowed for the call, and NULL unless it is whole. False if the line could not be
 * sent. */
bool line_request_send(struct event_base *loop, const char *path, const char *line,
                       void (*on_answer)(const char *answer, void *context), void *context,
                       struct line_request **slot);

/* Harmless if none is under way. */
void line_request_cancel(struct line_request **slot);

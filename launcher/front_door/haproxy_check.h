/* Has HAProxy judge a set of files in a folder of their own, and names the field that it objects
 * to. That takes some 60 ms. */
#pragma once

#include "launcher/front_door/haproxy_files.h"

#include <event2/event.h>

struct haproxy_check_request {
    struct haproxy_files files;
    const char *haproxy;
    struct runtime_base base;
};

/* Blocks, so it is not for the loop. */
bool haproxy_check_run(const struct haproxy_check_request *request, struct error *err);

struct haproxy_check;

/* The same in the background. `*slot` holds the check until just before `on_done`, whose `failure`
 * is NULL if the files are good. */
bool haproxy_check_start(struct event_base *loop, const struct haproxy_check_request *request,
                         void (*on_done)(const char *failure, void *context), void *context,
                         struct haproxy_check **slot, struct error *err);

/* Ends the check in `*slot`, if there is one, without a callback. */
void haproxy_check_cancel(struct haproxy_check **slot);

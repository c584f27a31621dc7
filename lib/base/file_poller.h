/* Notices that files have changed on disk. It looks each one up by its path once a second, which
 * sees a write, a rename and a swapped symbolic link alike, on any file system. */
#pragma once

#include "lib/base/texts.h"

#include <event2/event.h>
#include <jansson.h>

/* Adds how these files are now to an object of stamps, but for those that it has already. Call it
 * right before they are read. Blocks. */
void file_poller_stamp(json_t *stamps, struct texts paths);

struct file_poller;

/* It starts paused. The other functions accept NULL for it. */
struct file_poller *file_poller_new(struct event_base *loop, void (*on_change)(void *context),
                                    void *context);
void file_poller_free(struct file_poller *poller);

/* Watches for a change from these stamps, which it retains, or from the last ones if it is given
 * NULL. */
void file_poller_follow(struct file_poller *poller, json_t *stamps);
void file_poller_pause(struct file_poller *poller);

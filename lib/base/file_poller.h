/* Notices that files have changed on disk. It looks each one up by its path once a second, which
 * sees a write, a rename and a swapped symbolic link alike, on any file system. */
#pragma once

#include "lib/base/texts.h"

#include <event2/event.h>

struct file_poller;

struct file_poller *file_poller_new(void);

/* Takes just these files, as they are now, for read. Call it right before they are. */
void file_poller_reset(struct file_poller *poller, const struct texts *paths);

/* Adds more. One that it has already stays as it was last seen. */
void file_poller_add(struct file_poller *poller, const struct texts *paths);

void file_poller_start(struct file_poller *poller, struct event_base *loop,
                       void (*on_change)(void *context), void *context);

/* Accepts NULL. */
void file_poller_free(struct file_poller *poller);

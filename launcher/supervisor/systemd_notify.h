/* Keeps systemd informed of readiness, reloads, the stop and that the loop is alive. */
#pragma once

#include "launcher/supervisor/status.h"
#include "lib/base/notify.h"

struct systemd_notify;

/* Borrows both. NULL if there is nobody to tell, which the other two accept. */
struct systemd_notify *systemd_notify_new(struct event_base *loop, const struct notify *socket,
                                          const struct status_sources *sources);

/* Sends what has changed. */
void systemd_notify_update(struct systemd_notify *systemd);

void systemd_notify_free(struct systemd_notify *systemd);

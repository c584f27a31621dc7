/* The sending side of systemd's notification protocol, sd_notify(3). */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Zeroed, it has nobody to tell. */
struct notify {
    struct sockaddr_un address;
    socklen_t address_length;
    int64_t watchdog_ms; /* how long the manager waits for a sign of life; 0 if it does not */
};

/* Reads the manager's variables from the environment. */
bool notify_open(struct notify *notify, struct error *err);

/* Never blocks. False if the manager did not get the message. */
bool notify_send(const struct notify *notify, const char *message);

#include "lib/base/notify.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int64_t read_watchdog_ms(void)
{
    int64_t pid = getpid();
    int64_t limit_us = 0;
    text_parse_integer(getenv("WATCHDOG_PID"), &pid);
    text_parse_integer(getenv("WATCHDOG_USEC"), &limit_us);
    return pid == getpid() && limit_us > 0 ? limit_us / 1000 : 0;
}

static bool read_address(const char *name, struct notify *notify, struct error *err)
{
    size_t length = strlen(name);
    if (!strchr("/@", *name) || length >= sizeof notify->address.sun_path)
        return error_set(err, "NOTIFY_SOCKET=%s is neither a socket's path nor @NAME", name);
    notify->address.sun_family = AF_UNIX;
    memcpy(notify->address.sun_path, name, length);
    if (*name == '@')
        notify->address.sun_path[0] = '\0';
    /* An abstract name has no end mark, so the length must be exact. */
    notify->address_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    notify->watchdog_ms = read_watchdog_ms();
    return true;
}

bool notify_open(struct notify *notify, struct error *err)
{
    *notify = (struct notify){0};
    const char *name = getenv("NOTIFY_SOCKET");
    return !name || *name == '\0' || read_address(name, notify, err);
}

bool notify_send(const struct notify *notify, const char *message)
{
    if (notify->address_length == 0)
        return true;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 &&
           sendto(fd, message, strlen(message), MSG_NOSIGNAL,
                  (const struct sockaddr *)&notify->address, notify->address_length) >= 0;
}

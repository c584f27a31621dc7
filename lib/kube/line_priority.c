#include "lib/kube/line_priority.h"

#include "lib/base/memory.h"

#include <fnmatch.h>
#include <syslog.h>

#define KLOG "[01][0-9][0-3][0-9] *"
#define OLD_ETCD "2*.[0-9][0-9][0-9][0-9][0-9][0-9] "

static const struct {
    const char *pattern;
    int priority;
} marks[] = {
    {"W" KLOG, LOG_WARNING},
    {"E" KLOG, LOG_ERR},
    {"F" KLOG, LOG_CRIT},
    {"Error: *", LOG_ERR},
    {"panic: *", LOG_CRIT},
    {"fatal error: *", LOG_CRIT},
    /* With --logging-format=json, only an error lacks a verbosity. */
    {"{\"ts\":*,\"msg\":\"*\",\"v\":[0-9]*", LOG_INFO},
    {"{\"ts\":*,\"msg\":\"*", LOG_ERR},
    /* etcd from 3.5 on, and its client. */
    {"{\"level\":\"warn\"*", LOG_WARNING},
    {"{\"level\":\"error\"*", LOG_ERR},
    {"{\"level\":\"fatal\"*", LOG_CRIT},
    {"{\"level\":\"panic\"*", LOG_CRIT},
    {OLD_ETCD "W | *", LOG_WARNING},
    {OLD_ETCD "E | *", LOG_ERR},
    {OLD_ETCD "C | *", LOG_CRIT},
    {"WARNING: *", LOG_WARNING},
    /* HAProxy. */
    {"\\[WARNING\\]*", LOG_WARNING},
    {"\\[ALERT\\]*", LOG_ERR},
};

int line_priority(const char *line)
{
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (fnmatch(marks[i].pattern, line, 0) == 0)
            return marks[i].priority;
    return LOG_INFO;
}

#include "launcher/test_cluster/control_server.h"

#include "lib/base/buffer.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"

#include <errno.h>
#include <event2/listener.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

struct follower {
    struct leash *leash;
    struct event *reader;
    struct buffer heard;
    bool holds;
    struct follower *next;
};

static void end(struct leash *leash, const char *reason)
{
    log_info("%s", reason);
    leash->is_kept = false;
    kill(getpid(), SIGTERM);
}

/* The lines are few and short, so a socket is full only if its reader has long stood still. */
static void send_state(const struct follower *follower)
{
    const char *state = follower->leash->state;
    if (state)
        send(event_get_fd(follower->reader), state, strlen(state), MSG_NOSIGNAL);
}

static bool obey(const char *line, void *context)
{
    struct follower *follower = context;
    follower->holds = text_equal(line, LEASH_HOLD);
    follower->leash->is_kept |= text_equal(line, LEASH_RELEASE);
    follower->leash->idle_ms = 0;
    evtimer_del(follower->leash->idle);
    return true;
}

static void release(struct follower *follower)
{
    event_free(follower->reader);
    buffer_clear(&follower->heard);
    free(follower);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct follower *follower = context;
    char chunk[64];
    ssize_t length = read(fd, chunk, sizeof chunk);
    if (length > 0) {
        buffer_add(&follower->heard, chunk, (size_t)length);
        buffer_take_lines(&follower->heard, obey, follower);
    } else if (length == 0 || errno != EAGAIN) {
        /* An owner's descriptor stays open: its closing, at exit, tells the owner that all is gone.
         */
        if (follower->holds)
            end(follower->leash, "its owner has let go of the cluster");
        else
            close(fd);
        LL_DELETE(follower->leash->followers, follower);
        release(follower);
    }
}

static void on_connection(struct evconnlistener *listener, evutil_socket_t fd,
                          struct sockaddr *address, int length, void *context)
{
    (void)address;
    (void)length;
    struct leash *leash = context;
    struct follower *follower = memory_alloc(sizeof *follower);
    follower->leash = leash;
    follower->reader = memory_check(event_new(evconnlistener_get_base(listener), fd,
                                              EV_READ | EV_PERSIST, on_readable, follower));
    event_add(follower->reader, NULL);
    LL_PREPEND(leash->followers, follower);
    send_state(follower);
}

static void on_idle(evutil_socket_t fd, short what, void *leash)
{
    (void)fd;
    (void)what;
    end(leash, "nobody has claimed the cluster");
}

void leash_open(struct leash *leash, struct event_base *loop)
{
    leash->listener = memory_check(
        evconnlistener_new(loop, on_connection, leash, LEV_OPT_CLOSE_ON_EXEC, 0, leash->socket));
    leash->idle = memory_check(evtimer_new(loop, on_idle, leash));
}

void leash_tell(struct leash *leash, const json_t *state)
{
    AUTO_FREE char *text = json_dumps(state, JSON_COMPACT);
    AUTO_FREE char *line = memory_format("%s\n", text);
    if (text_equal(line, leash->state))
        return;
    memory_set_text(&leash->state, line);
    if (leash->idle_ms > 0 && !evtimer_pending(leash->idle, NULL) &&
        text_equal(json_text_at(state, "state"), "ready"))
        timer_set(leash->idle, leash->idle_ms);
    for (const struct follower *follower = leash->followers; follower; follower = follower->next)
        send_state(follower);
}

void leash_close(struct leash *leash)
{
    if (!leash->listener)
        return;
    for (struct follower *next = STEAL(leash->followers); next;) {
        struct follower *follower = next;
        next = follower->next;
        release(follower);
    }
    evconnlistener_free(STEAL(leash->listener));
    event_free(leash->idle);
    free(leash->state);
}

#include "lib/net/relay.h"

#include "lib/net/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <utlist.h>

enum {
    MAX_BACKLOG_BYTES = 256 << 10 /* for each direction, before the sender has to wait */
};

struct relay {
    struct evconnlistener *listener;
    union socket_address target;
    struct link *links;
};

struct link {
    struct relay *relay;
    struct bufferevent *sides[2];
    bool has_ended[2]; /* that side sends no more */
    struct link *prev;
    struct link *next;
};

static void cut(struct link *link)
{
    DL_DELETE(link->relay->links, link);
    bufferevent_free(link->sides[0]);
    bufferevent_free(link->sides[1]);
    free(link);
}

static size_t backlog_of(struct bufferevent *side)
{
    return evbuffer_get_length(bufferevent_get_output(side));
}

/* Each direction ends by itself, once all of it has been passed on. */
static void pump(struct bufferevent *unused, void *context)
{
    (void)unused;
    struct link *link = context;
    int finished = 0;
    for (int i = 0; i < 2; i++) {
        struct bufferevent *from = link->sides[i];
        struct bufferevent *to = link->sides[!i];
        bufferevent_write_buffer(to, bufferevent_get_input(from));
        if (link->has_ended[i] && backlog_of(to) == 0) {
            shutdown(bufferevent_getfd(to), SHUT_WR);
            finished++;
        }
        if (link->has_ended[i] || backlog_of(to) > MAX_BACKLOG_BYTES)
            bufferevent_disable(from, EV_READ);
        else
            bufferevent_enable(from, EV_READ);
    }
    if (finished == 2)
        cut(link);
}

static void on_event(struct bufferevent *side, short what, void *context)
{
    struct link *link = context;
    if (what & BEV_EVENT_ERROR) {
        cut(link);
        return;
    }
    if (what & BEV_EVENT_EOF)
        link->has_ended[side == link->sides[1]] = true;
    setsockopt(bufferevent_getfd(side), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    pump(side, link);
}

static void on_connection(struct evconnlistener *listener, evutil_socket_t fd,
                          struct sockaddr *address, int length, void *context)
{
    (void)address;
    (void)length;
    struct relay *relay = context;
    struct link *link = memory_alloc(sizeof *link);
    link->relay = relay;
    DL_APPEND(relay->links, link);
    for (int i = 0; i < 2; i++) {
        link->sides[i] = memory_check(bufferevent_socket_new(
            evconnlistener_get_base(listener), i == 0 ? fd : -1, BEV_OPT_CLOSE_ON_FREE));
        bufferevent_setcb(link->sides[i], pump, pump, on_event, link);
    }
    if (bufferevent_socket_connect(link->sides[1], &relay->target.any, sizeof relay->target) != 0)
        cut(link);
}

bool relay_listen(struct event_base *loop, struct address address, struct relay **relay,
                  struct error *err)
{
    struct evconnlistener *listener = NULL;
    if (!server_listen(loop, address, &listener, err))
        return false;
    *relay = memory_alloc(sizeof **relay);
    (*relay)->listener = listener;
    return true;
}

void relay_open(struct relay *relay, struct address target)
{
    (void)address_to_socket(target, &relay->target);
    evconnlistener_set_cb(relay->listener, on_connection, relay);
    evconnlistener_enable(relay->listener);
}

void relay_stop(struct relay **relay)
{
    if (!*relay)
        return;
    struct link *link = NULL;
    struct link *next = NULL;
    DL_FOREACH_SAFE((*relay)->links, link, next)
        cut(link);
    evconnlistener_free((*relay)->listener);
    free(STEAL(*relay));
}

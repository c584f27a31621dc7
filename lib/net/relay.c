#include "lib/net/relay.h"

#include "lib/base/text.h"
#include "lib/net/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    MAX_REQUEST_BYTES = 4096,
    MAX_BACKLOG_BYTES = 256 << 10, /* for each direction, before the sender has to wait */
};

struct relay {
    struct evconnlistener *listener;
    union socket_address target;
    relay_judge *judge; /* NULL if it has that one target */
    void *context;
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

static void connect_link(struct link *link, union socket_address *target)
{
    for (int i = 0; i < 2; i++)
        bufferevent_setcb(link->sides[i], pump, pump, on_event, link);
    if (bufferevent_socket_connect(link->sides[1], &target->any, sizeof *target) != 0)
        cut(link);
}

static void on_done(struct bufferevent *side, void *link)
{
    (void)side;
    cut(link);
}

static void on_early_end(struct bufferevent *side, short what, void *link)
{
    (void)what;
    on_done(side, link);
}

static const char *judge_request(const struct relay *relay, const char *request,
                                 union socket_address *target)
{
    AUTO_ARENA struct arena arena = {0};
    const char *rest = text_after(request, "CONNECT ");
    struct address address;
    if (!rest || !address_parse(&arena, arena_slice(&arena, rest, strcspn(rest, " ")), &address))
        return "this is no CONNECT";
    address = address_to_bind(address);
    const char *refusal = relay->judge(address, relay->context);
    return refusal || address_to_socket(address, target) ? refusal : "the target is no IP address";
}

static void on_request(struct bufferevent *client, void *context)
{
    struct link *link = context;
    struct evbuffer *input = bufferevent_get_input(client);
    ev_ssize_t end = evbuffer_search(input, "\r\n\r\n", 4, NULL).pos;
    char request[MAX_REQUEST_BYTES] = "";
    union socket_address target;
    if (end < 0 && evbuffer_get_length(input) < sizeof request)
        return;
    if (end >= 0 && (size_t)end + 4 < sizeof request)
        evbuffer_remove(input, request, (size_t)end + 4);
    const char *refusal = judge_request(link->relay, request, &target);
    evbuffer_add_printf(bufferevent_get_output(client), "HTTP/1.1 %d %s\r\n\r\n",
                        refusal ? 503 : 200, refusal ? refusal : "OK");
    bufferevent_disable(client, EV_READ);
    if (refusal)
        bufferevent_setcb(client, NULL, on_done, on_early_end, link);
    else
        connect_link(link, &target);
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
    for (int i = 0; i < 2; i++)
        link->sides[i] = memory_check(bufferevent_socket_new(
            evconnlistener_get_base(listener), i == 0 ? fd : -1, BEV_OPT_CLOSE_ON_FREE));
    if (!relay->judge) {
        connect_link(link, &relay->target);
        return;
    }
    bufferevent_setcb(link->sides[0], on_request, NULL, on_early_end, link);
    bufferevent_enable(link->sides[0], EV_READ);
}

struct relay *relay_serve_tunnels(struct event_base *loop, int socket, relay_judge *judge,
                                  void *context)
{
    struct relay *relay = memory_alloc(sizeof *relay);
    *relay = (struct relay){.judge = judge, .context = context};
    relay->listener = memory_check(evconnlistener_new(
        loop, on_connection, relay, LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_CLOSE_ON_FREE, 0, socket));
    return relay;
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

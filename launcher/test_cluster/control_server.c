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

struct control_server {
    struct evconnlistener *listener;
    struct connection *connections;
    struct event *idle;
    int64_t idle_ms;
    json_t *state;
    const uint64_t *simulated_pods;
    bool is_kept;
};

struct connection {
    struct control_server *server;
    struct event *reader;
    struct buffer input;
    bool holds;
    struct connection *next;
};

static void end(struct control_server *server, const char *reason)
{
    log_info("%s", reason);
    server->is_kept = false;
    kill(getpid(), SIGTERM);
}

/* The lines are few and short, so a socket is full only if its reader has long stood still. */
static void send_state(const struct connection *connection)
{
    const struct control_server *server = connection->server;
    if (!server->state)
        return;
    json_auto_t *state = json_copy(server->state);
    json_object_set_new(state, "simulatedPods", json_integer((json_int_t)*server->simulated_pods));
    AUTO_FREE char *text = json_dumps(state, JSON_COMPACT);
    AUTO_FREE char *line = memory_format("%s\n", text);
    send(event_get_fd(connection->reader), line, strlen(line), MSG_NOSIGNAL);
}

static bool handle_line(const char *line, void *context)
{
    struct connection *connection = context;
    connection->holds = text_equal(line, CONTROL_HOLD);
    connection->server->is_kept |= text_equal(line, CONTROL_RELEASE);
    connection->server->idle_ms = 0;
    evtimer_del(connection->server->idle);
    return true;
}

static void release(struct connection *connection)
{
    event_free(connection->reader);
    buffer_clear(&connection->input);
    free(connection);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct connection *connection = context;
    char chunk[64];
    ssize_t length = read(fd, chunk, sizeof chunk);
    if (length > 0) {
        buffer_add(&connection->input, chunk, (size_t)length);
        buffer_take_lines(&connection->input, handle_line, connection);
    } else if (length == 0 || errno != EAGAIN) {
        /* An owner's descriptor stays open: its closing, at exit, tells the owner that all is gone.
         */
        if (connection->holds)
            end(connection->server, "its owner has let go of the cluster");
        else
            close(fd);
        LL_DELETE(connection->server->connections, connection);
        release(connection);
    }
}

static void on_connection(struct evconnlistener *listener, evutil_socket_t fd,
                          struct sockaddr *address, int length, void *context)
{
    (void)address;
    (void)length;
    struct control_server *server = context;
    struct connection *connection = memory_alloc(sizeof *connection);
    connection->server = server;
    connection->reader = memory_check(event_new(evconnlistener_get_base(listener), fd,
                                                EV_READ | EV_PERSIST, on_readable, connection));
    event_add(connection->reader, NULL);
    LL_PREPEND(server->connections, connection);
    send_state(connection);
}

static void on_idle(evutil_socket_t fd, short what, void *server)
{
    (void)fd;
    (void)what;
    end(server, "nobody has claimed the cluster");
}

struct control_server *control_server_start(struct event_base *loop, int socket, int64_t idle_ms,
                                            const uint64_t *simulated_pods)
{
    struct control_server *server = memory_alloc(sizeof *server);
    server->idle_ms = idle_ms;
    server->simulated_pods = simulated_pods;
    server->listener = memory_check(
        evconnlistener_new(loop, on_connection, server, LEV_OPT_CLOSE_ON_EXEC, 0, socket));
    server->idle = memory_check(evtimer_new(loop, on_idle, server));
    return server;
}

void control_server_publish(struct control_server *server, const json_t *state)
{
    if (json_equal(state, server->state))
        return;
    json_decref(server->state);
    server->state = json_deep_copy(state);
    if (server->idle_ms > 0 && !evtimer_pending(server->idle, NULL) &&
        text_equal(json_text_at(state, "state"), "ready"))
        timer_set(server->idle, server->idle_ms);
    for (const struct connection *connection = server->connections; connection;
         connection = connection->next)
        send_state(connection);
}

bool control_server_is_kept(const struct control_server *server)
{
    return server->is_kept;
}

void control_server_free(struct control_server *server)
{
    for (struct connection *next = STEAL(server->connections); next;) {
        struct connection *connection = next;
        next = connection->next;
        release(connection);
    }
    evconnlistener_free(server->listener);
    event_free(server->idle);
    json_decref(server->state);
    free(server);
}

#include "lib/net/server.h"

#include "lib/net/intake.h"
#include "lib/net/local.h"

#include <assert.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdlib.h>

enum {
    MAX_HEADER_BYTES = 32768, /* browsers send the cookies of every port of a host */
    IDLE_LIMIT_S = 10,
    /* Longer than Go keeps an idle connection, or we could close one just as a request is sent. */
    TLS_IDLE_LIMIT_S = 120,
    ACCEPT_PAUSE_MS = 10,
};

struct server {
    struct evhttp *http;
    struct evconnlistener *listener; /* which `http` owns */
    SSL_CTX *tls;
    struct intake *intake; /* NULL without TLS */
    struct server_handler handler;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

void server_reply(struct server_exchange *exchange, struct server_response *response)
{
    struct evhttp_request *request = (struct evhttp_request *)exchange;
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    struct bufferevent *stream = connection ? evhttp_connection_get_bufferevent(connection) : NULL;
    if (stream && bufferevent_openssl_get_ssl(stream))
        intake_note_reply(stream);
    evhttp_add_header(headers, "Content-Type",
                      response->content_type ? response->content_type
                                             : "text/plain; charset=utf-8");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Cache-Control", "no-store");
    if (response->header)
        evhttp_add_header(headers, response->header, response->header_value);
    /* libevent 2.1 would send the body even for HEAD. */
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), buffer_text(&response->body),
                     response->body.length);
    evhttp_send_reply(request, response->status, NULL, NULL);
    buffer_clear(&response->body);
}

static void on_request(struct evhttp_request *exchange, void *context)
{
    const struct server *server = context;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(exchange);
    const struct evkeyvalq *given = evhttp_request_get_input_headers(exchange);
    struct evbuffer *body = evhttp_request_get_input_buffer(exchange);
    struct server_request request = {
        .path = or_empty(evhttp_uri_get_path(uri)),
        .query = or_empty(evhttp_uri_get_query(uri)),
        .accept = or_empty(evhttp_find_header(given, "Accept")),
        .user_agent = or_empty(evhttp_find_header(given, "User-Agent")),
        .body = or_empty((const char *)evbuffer_pullup(body, -1)),
        .length = evbuffer_get_length(body),
        .exchange = (struct server_exchange *)exchange,
    };
    struct server_response response = {.status = 200};
    server->handler.serve(&request, &response, server->handler.context);
    if (!response.is_deferred)
        server_reply(request.exchange, &response);
}

/* Never NULL, for which libevent would serve the connection in plain text. */
static struct bufferevent *wrap_in_tls(struct event_base *loop, void *context)
{
    (void)loop;
    const struct server *server = context;
    return intake_make_stream(server->intake, server->tls);
}

/* libevent reads on while a reply waits to be sent, so a client that only writes would fill memory.
 */
static struct bufferevent *bound_input(struct event_base *loop, void *context)
{
    (void)context;
    struct bufferevent *stream =
        memory_check(bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setwatermark(stream, EV_READ, 0, 2 * (size_t)MAX_HEADER_BYTES);
    return stream;
}

/* With no descriptor to spare, the loop would spin on the connection that waits. */
static void pause_accepting(struct evconnlistener *listener, void *context)
{
    (void)listener;
    (void)context;
    poll(NULL, 0, ACCEPT_PAUSE_MS);
}

/* Takes over the listener. */
static struct server *start(struct evconnlistener *listener, struct server_handler handler)
{
    struct event_base *loop = evconnlistener_get_base(listener);
    evconnlistener_set_error_cb(listener, pause_accepting);

    struct server *made = memory_alloc(sizeof *made);
    made->handler = handler;
    made->listener = listener;
    made->http = memory_check(evhttp_new(loop));
    evhttp_set_allowed_methods(
        made->http, handler.max_body_bytes ? EVHTTP_REQ_POST : EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(made->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(made->http, (ev_ssize_t)handler.max_body_bytes);
    evhttp_set_timeout(made->http, handler.uses_tls ? TLS_IDLE_LIMIT_S : IDLE_LIMIT_S);
    assert(handler.uses_tls || !handler.max_body_bytes);
    evhttp_set_bevcb(made->http, handler.uses_tls ? wrap_in_tls : bound_input, made);
    evhttp_set_gencb(made->http, on_request, made);
    memory_check(evhttp_bind_listener(made->http, listener));
    if (handler.uses_tls) {
        made->intake = intake_new(loop, handler.max_body_bytes);
        evconnlistener_disable(listener);
    }
    return made;
}

bool server_use_tls(struct server *server, const struct server_tls *tls, struct error *err)
{
    SSL_CTX *context = NULL;
    if (!tls_make_context(tls, &context, err))
        return false;
    SSL_CTX_free(server->tls); /* each open connection has a reference of its own */
    server->tls = context;
    evconnlistener_enable(server->listener);
    return true;
}

bool server_listen(struct event_base *loop, struct address address, struct evconnlistener **made,
                   struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *text = address_format(&arena, address);
    struct sockaddr_storage storage;
    int length = sizeof storage;
    if (evutil_parse_sockaddr_port(text, (struct sockaddr *)&storage, &length) != 0)
        return error_set(err, "%s is not an IP address and a port", text);
    struct evconnlistener *listener = evconnlistener_new_bind(
        loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        SOMAXCONN, (struct sockaddr *)&storage, length);
    if (!listener)
        return error_system(err, "listen on %s", text);
    setsockopt(evconnlistener_get_fd(listener), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    evconnlistener_set_error_cb(listener, pause_accepting);
    *made = listener;
    return true;
}

bool server_start(struct event_base *loop, struct address address, struct server_handler handler,
                  struct server **server, struct error *err)
{
    struct evconnlistener *listener = NULL;
    if (!server_listen(loop, address, &listener, err))
        return false;
    *server = start(listener, handler);
    return true;
}

bool server_start_local(struct event_base *loop, const char *path, struct server_handler handler,
                        struct server **server, struct error *err)
{
    int fd = local_listen(path);
    if (fd < 0)
        return error_system(err, "listen on %s", path);
    *server = start(memory_check(evconnlistener_new(
                        loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd)),
                    handler);
    return true;
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    evhttp_free(server->http);
    intake_free(server->intake);
    SSL_CTX_free(server->tls);
    free(server);
}

#include "lib/net/intake.h"

#include "lib/base/budget.h"
#include "lib/base/memory.h"
#include "lib/base/timer.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <utlist.h>

enum {
    HANDSHAKE_TIMEOUT_MS = 10000,
    MAX_STRANGERS = 4096,
    MAX_BYTES_IN_ALL = 4 << 20,
    FREE_BYTES = 16 << 10, /* one TLS record, which is read whole in any case */
};

enum list {
    STRANGERS, /* which have yet to send anything through TLS, the oldest first */
    OTHERS,
};

/* Its SSL object owns it, as libevent tells of no other end to a connection. */
struct connection {
    struct intake *intake; /* NULL once that has gone */
    struct bufferevent *stream;
    enum list list;
    struct event *deadline;
    bool has_request;
    struct budget_claim claim;
    struct connection *prev;
    struct connection *next;
};

struct intake {
    struct event_base *loop;
    struct budget *bodies;
    size_t max_body_bytes;
    struct connection *lists[2];
    size_t strangers;
    size_t max_strangers;
};

static void unlist(struct connection *connection)
{
    DL_DELETE(connection->intake->lists[connection->list], connection);
    connection->intake->strangers -= connection->list == STRANGERS;
    timer_free(&connection->deadline);
}

static void detach(struct connection *connection)
{
    unlist(connection);
    budget_release(&connection->claim);
    connection->intake = NULL;
}

static void on_freed(void *ssl, void *value, CRYPTO_EX_DATA *data, int index, long number,
                     void *pointer)
{
    (void)ssl;
    (void)data;
    (void)index;
    (void)number;
    (void)pointer;
    struct connection *connection = value;
    if (connection && connection->intake)
        detach(connection);
    free(connection);
}

static int data_index(void)
{
    static int index = -1;
    return index >= 0 ? index : (index = SSL_get_ex_new_index(0, NULL, NULL, NULL, on_freed));
}

/* libevent then finds the connection closed, and frees it. */
static void end_handshake(struct connection *connection)
{
    if (!SSL_is_init_finished(bufferevent_openssl_get_ssl(connection->stream)))
        shutdown(bufferevent_getfd(connection->stream), SHUT_RDWR);
    unlist(connection);
    connection->list = OTHERS;
    DL_APPEND(connection->intake->lists[OTHERS], connection);
}

static void on_deadline(evutil_socket_t fd, short what, void *connection)
{
    (void)fd;
    (void)what;
    end_handshake(connection);
}

static void read_on(void *connection)
{
    bufferevent_setwatermark(((struct connection *)connection)->stream, EV_READ, 0, 0);
}

/* libevent 2.1 shows a request only once it has all of it, so this looks at the first bytes itself.
 * A request that does not state its length there counts as one of the largest. */
static size_t peek_length(struct evbuffer *input, size_t largest)
{
    static const char field[] = "\r\nContent-Length:";
    char head[1024] = "";
    evbuffer_copyout(input, head, sizeof head - 1);
    const char *found = strcasestr(head, field);
    const char *end = strstr(head, "\r\n\r\n");
    return found && found < end ? MIN(strtoul(found + strlen(field), NULL, 10), largest) : largest;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    struct connection *connection = context;
    struct intake *intake = connection->intake;
    if (!intake || change->n_added == 0 || connection->has_request)
        return;
    if (connection->list == STRANGERS)
        end_handshake(connection);
    connection->has_request = true;
    connection->claim.size = peek_length(input, intake->max_body_bytes);
    if (connection->claim.size > FREE_BYTES && !budget_claim(intake->bodies, &connection->claim))
        bufferevent_setwatermark(connection->stream, EV_READ, 0, FREE_BYTES);
}

void intake_note_reply(struct bufferevent *stream)
{
    SSL *ssl = bufferevent_openssl_get_ssl(stream);
    struct connection *connection = SSL_get_ex_data(ssl, data_index());
    budget_release(&connection->claim);
    connection->has_request = false;
    read_on(connection);
}

struct bufferevent *intake_make_stream(struct intake *intake, SSL_CTX *tls)
{
    if (intake->strangers >= intake->max_strangers)
        end_handshake(intake->lists[STRANGERS]);
    SSL *ssl = memory_check(SSL_new(tls));
    struct connection *connection = memory_alloc(sizeof *connection);
    *connection = (struct connection){
        .intake = intake,
        .stream = memory_check(bufferevent_openssl_socket_new(
            intake->loop, -1, ssl, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)),
        .deadline = memory_check(evtimer_new(intake->loop, on_deadline, connection)),
        .claim = {.on_granted = read_on, .context = connection}};
    DL_APPEND(intake->lists[STRANGERS], connection);
    intake->strangers++;
    timer_set(connection->deadline, HANDSHAKE_TIMEOUT_MS);
    SSL_set_ex_data(ssl, data_index(), connection);
    bufferevent_openssl_set_allow_dirty_shutdown(connection->stream, 1);
    memory_check(evbuffer_add_cb(bufferevent_get_input(connection->stream), on_input, connection));
    return connection->stream;
}

struct intake *intake_new(struct event_base *loop, size_t max_body_bytes)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    struct intake *intake = memory_alloc(sizeof *intake);
    *intake = (struct intake){loop, budget_new(loop, MAX_BYTES_IN_ALL), max_body_bytes,
                              .max_strangers = MIN(descriptors.rlim_cur / 2 + 1, MAX_STRANGERS)};
    return intake;
}

void intake_free(struct intake *intake)
{
    if (!intake)
        return;
    struct connection *connection = NULL;
    struct connection *next = NULL;
    for (size_t i = 0; i < COUNT_OF(intake->lists); i++)
        DL_FOREACH_SAFE(intake->lists[i], connection, next)
            detach(connection);
    budget_free(intake->bodies);
    free(intake);
}

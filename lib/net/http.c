#include "lib/net/http.h"

#include "lib/base/buffer.h"
#include "lib/base/timer.h"
#include "lib/net/authority_files.h"

#include <assert.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    MAX_FIELD_BYTES = 1 << 16,
    HTTP2_BUFFER_BYTES = 64 << 10,
};

struct http_client {
    struct event_base *loop;
    struct event *timer;
    CURLM *multi;
    struct authority_files authorities;
    struct http_call *with_data; /* streams whose owners have yet to see what has come */
};

struct http_call {
    struct http_client *client;
    struct http_call **slot;
    CURL *easy;
    struct curl_slist *headers;
    struct curl_slist *dial;
    struct authority_file *authority;
    struct buffer body;
    bool keeps_fields;
    int socket_errno; /* why no socket could be made, or 0 */
    int file_errno;   /* why the authority has no file, or 0 */
    struct buffer fields;
    char failure[CURL_ERROR_SIZE];
    void (*on_data)(const char *bytes, size_t length, void *context);
    void (*on_done)(const struct http_response *response, void *context);
    void *context;
    struct http_call *prev; /* set while it is in the client's `with_data` */
    struct http_call *next;
};

#define SET(call, option, value) curl_easy_setopt((call)->easy, option, value)

static void unqueue(struct http_call *call)
{
    if (call->prev)
        DL_DELETE(call->client->with_data, call);
    call->prev = NULL;
}

void http_cancel(struct http_call **slot)
{
    struct http_call *call = *slot;
    if (!call)
        return;
    *slot = NULL;
    unqueue(call);
    curl_multi_remove_handle(call->client->multi, call->easy);
    curl_easy_cleanup(call->easy);
    curl_slist_free_all(call->headers);
    curl_slist_free_all(call->dial);
    authority_file_release(call->authority);
    buffer_clear(&call->body);
    buffer_clear(&call->fields);
    free(call);
}

static bool is_refusal_of_trust(CURLcode code, const char *failure)
{
    /* With TLS 1.3, a server's refusal of our certificate arrives as an alert on a later read. */
    return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM ||
           code == CURLE_SSL_CACERT_BADFILE || strstr(failure, " alert ") ||
           strstr(failure, "wrong version number");
}

static bool is_silence(CURLcode code)
{
    return code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_CONNECT ||
           code == CURLE_OPERATION_TIMEDOUT || code == CURLE_SSL_CONNECT_ERROR;
}

static int status_of(const struct http_call *call)
{
    long status = 0;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

/* In HTTP/2 a timeout ends only a stream, so a dead connection would be used for ever. */
static void end_connection(const struct http_call *call)
{
    curl_socket_t fd = CURL_SOCKET_BAD;
    curl_easy_getinfo(call->easy, CURLINFO_ACTIVESOCKET, &fd);
    if (fd != CURL_SOCKET_BAD)
        shutdown(fd, SHUT_RDWR);
}

static void finish(struct http_call *call, CURLcode code)
{
    struct http_response response = {.length = call->body.length};
    AUTO_FREE char *body = buffer_steal(&call->body);
    AUTO_FREE char *failure = NULL;
    AUTO_FREE char *fields = buffer_steal(&call->fields);
    response.body = body;
    response.fields = fields;
    if (code == CURLE_OK) {
        curl_off_t wait_s = 0;
        curl_easy_getinfo(call->easy, CURLINFO_RETRY_AFTER, &wait_s);
        response.retry_after_ms = (int)MAX(0, MIN(wait_s, 3600)) * 1000;
        response.status = status_of(call);
    } else {
        /* libcurl quotes a bad proxy URL, password and all, and may cut it off before the @. */
        bool is_quotable = call->failure[0] && !strchr(call->failure, '@') &&
                           strlen(call->failure) < CURL_ERROR_SIZE - 2;
        failure = memory_copy_text(is_quotable ? call->failure : curl_easy_strerror(code));
        response.failure = code == CURLE_WRITE_ERROR ? "the answer is larger than 64 MiB" : failure;
        response.untrusted = is_refusal_of_trust(code, failure);
        response.is_own_fault = call->socket_errno != 0;
        response.failure = response.is_own_fault ? strerror(call->socket_errno) : response.failure;
        response.unreachable = !response.untrusted && !response.is_own_fault && is_silence(code);
    }
    if (code == CURLE_OPERATION_TIMEDOUT)
        end_connection(call);
    /* The call is gone before its owner hears, so that the owner may reuse or free the slot. */
    struct http_call ended = *call;
    http_cancel(call->slot);
    ended.on_done(&response, ended.context);
}

static void drive(struct http_client *client, curl_socket_t fd, int readiness)
{
    int count = 0;
    curl_multi_socket_action(client->multi, fd, readiness, &count);
    /* Only now, because libcurl may not be called from inside its own callbacks. */
    while (client->with_data) {
        struct http_call *call = client->with_data;
        size_t length = call->body.length;
        AUTO_FREE char *bytes = buffer_steal(&call->body);
        unqueue(call);
        call->on_data(bytes, length, call->context);
    }
    const CURLMsg *message = NULL;
    while ((message = curl_multi_info_read(client->multi, &count))) {
        char *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        if (message->msg == CURLMSG_DONE)
            finish((struct http_call *)call, message->data.result);
    }
}

static void on_socket_ready(evutil_socket_t fd, short what, void *client)
{
    drive(client, fd,
          (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(evutil_socket_t fd, short what, void *client)
{
    (void)fd;
    (void)what;
    drive(client, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *context, void *previous)
{
    (void)easy;
    struct http_client *client = context;
    if (previous)
        event_free(previous);
    struct event *event = NULL;
    if (wanted != CURL_POLL_REMOVE) {
        int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
        event = memory_check(
            event_new(client->loop, fd, (short)(what | EV_PERSIST), on_socket_ready, client));
        event_add(event, NULL);
    }
    curl_multi_assign(client->multi, fd, event);
    return 0;
}

static int set_timer(CURLM *multi, long delay_ms, void *context)
{
    (void)multi;
    struct http_client *client = context;
    if (delay_ms < 0)
        return evtimer_del(client->timer);
    timer_set(client->timer, delay_ms);
    return 0;
}

bool http_client_new(struct event_base *loop, struct http_client **client, struct error *err)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return error_set(err, "start libcurl: %s", curl_easy_strerror(code));
    struct http_client *made = memory_alloc(sizeof *made);
    made->loop = loop;
    made->timer = memory_check(evtimer_new(loop, on_timer, made));
    made->multi = memory_check(curl_multi_init());
    /* One call at a time on a connection, so that ending the connection harms no other. */
    curl_multi_setopt(made->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    curl_multi_setopt(made->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(made->multi, CURLMOPT_SOCKETDATA, made);
    curl_multi_setopt(made->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(made->multi, CURLMOPT_TIMERDATA, made);
    *client = made;
    return true;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    curl_multi_cleanup(client->multi);
    authority_files_clear(&client->authorities);
    event_free(client->timer);
    curl_global_cleanup();
    free(client);
}

static void queue_if_streaming(struct http_call *call)
{
    if (call->on_data && !call->prev && status_of(call) == 200)
        DL_APPEND(call->client->with_data, call);
}

static size_t receive_header(char *bytes, size_t size, size_t count, void *context)
{
    struct http_call *call = context;
    if (call->keeps_fields && call->fields.length < MAX_FIELD_BYTES)
        buffer_add(&call->fields, bytes, size * count);
    bool is_last = size * count > 0 && strchr("\r\n", bytes[0]);
    if (is_last)
        queue_if_streaming(call);
    return size * count;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct http_call *call = context;
    if (call->body.length + size * count > HTTP_MAX_BODY_BYTES)
        return 0;
    buffer_add(&call->body, bytes, size * count);
    queue_if_streaming(call);
    return size * count;
}

static void set_pem(struct http_call *call, CURLoption option, const char *pem)
{
    if (pem)
        SET(call, option, (&(struct curl_blob){(char *)pem, strlen(pem), CURL_BLOB_COPY}));
}

static void add_header(struct http_call *call, const char *lead, const char *value)
{
    if (!value)
        return;
    assert(!strpbrk(value, "\r\n"));
    AUTO_FREE char *line = memory_format("%s %s", lead, value);
    call->headers = memory_check(curl_slist_append(call->headers, line));
}

static void set_authority(struct http_call *call, const char *pem)
{
    call->authority = authority_files_take(&call->client->authorities, pem);
    call->file_errno = call->authority ? 0 : errno;
    SET(call, CURLOPT_CAINFO, call->authority ? authority_file_path(call->authority) : "/dev/null");
    SET(call, CURLOPT_CAPATH, NULL);
}

static void set_peer(struct http_call *call, const struct http_peer *peer)
{
    if (peer->dial) {
        AUTO_FREE char *rule = memory_format("::%s", peer->dial);
        call->dial = memory_check(curl_slist_append(NULL, rule));
        SET(call, CURLOPT_CONNECT_TO, call->dial);
    }
    SET(call, CURLOPT_UNIX_SOCKET_PATH, peer->socket);
    if (peer->authority)
        set_authority(call, peer->authority);
    set_pem(call, CURLOPT_SSLCERT_BLOB, peer->certificate);
    set_pem(call, CURLOPT_SSLKEY_BLOB, peer->key);
    SET(call, CURLOPT_KEYPASSWD, "");
    if (peer->proxy)
        SET(call, CURLOPT_NOPROXY, "");
    if (peer->proxy || !peer->obeys_proxy_variables)
        SET(call, CURLOPT_PROXY, peer->proxy ? peer->proxy : "");
    SET(call, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    add_header(call, "Host:", peer->host);
    add_header(call, "Authorization: Bearer", peer->token);
}

static void use_http2(struct http_call *call, const struct http_peer *peer)
{
    long is_plain = strncmp(peer->url, "http:", strlen("http:")) == 0;
    call->keeps_fields = true;
    add_header(call, "TE:", "trailers");
    SET(call, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
    /* libcurl 7.88 reads up to 32 KiB from a socket at once. If that overflows this buffer, it
     * keeps the rest until the socket has more, which at the end of an answer is never. */
    SET(call, CURLOPT_BUFFERSIZE, (long)HTTP2_BUFFER_BYTES);
    /* libcurl 7.88 fails the second request on a connection with no TLS. */
    SET(call, CURLOPT_FRESH_CONNECT, is_plain);
    SET(call, CURLOPT_FORBID_REUSE, is_plain);
}

/* libcurl's own would let children inherit its connections, and so keep them open. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    struct http_call *call = context;
    call->socket_errno = call->file_errno;
    if (call->file_errno != 0)
        return CURL_SOCKET_BAD;
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    call->socket_errno = fd < 0 && errno != EAFNOSUPPORT ? errno : 0;
    return fd;
}

void http_start(struct http_client *client, const struct http_peer *peer,
                const struct http_request *request, struct http_call **slot)
{
    assert(!*slot);
    struct http_call *call = memory_alloc(sizeof *call);
    call->client = client;
    call->slot = slot;
    call->easy = memory_check(curl_easy_init());
    call->on_data = request->on_data;
    call->on_done = request->on_done;
    call->context = request->context;
    *slot = call;

    AUTO_FREE char *url = memory_format("%s%s", peer->url, request->path);
    SET(call, CURLOPT_URL, url);
    SET(call, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body_length > 0)
        SET(call, CURLOPT_POSTFIELDSIZE, (long)request->body_length);
    if (request->body)
        SET(call, CURLOPT_COPYPOSTFIELDS, request->body);
    set_peer(call, peer);
    add_header(call, "Accept:", request->accept);
    add_header(call, "Content-Type:", request->content_type);
    FOR_EACH(field, &request->fields)
        add_header(call, *field, "");
    /* One request at a time on a connection, so that ending a call tells the server at once. */
    SET(call, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    if (request->needs_trailers)
        use_http2(call, peer);
    SET(call, CURLOPT_HTTPHEADER, call->headers);
    SET(call, CURLOPT_USERAGENT, "davit/" DAVIT_VERSION);
    SET(call, CURLOPT_PATH_AS_IS, 1L);
    SET(call, CURLOPT_NOSIGNAL, 1L);
    SET(call, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    SET(call, CURLOPT_OPENSOCKETDATA, call);
    /* Without this option of libcurl 7.87, ending a call waits for its name to be looked up. */
    const struct curl_easyoption *quick_exit = curl_easy_option_by_name("QUICK_EXIT");
    if (quick_exit)
        SET(call, quick_exit->id, 1L);
    SET(call, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    SET(call, CURLOPT_WRITEFUNCTION, receive);
    SET(call, CURLOPT_WRITEDATA, call);
    SET(call, CURLOPT_HEADERFUNCTION, receive_header);
    SET(call, CURLOPT_HEADERDATA, call);
    SET(call, CURLOPT_ERRORBUFFER, call->failure);
    SET(call, CURLOPT_PRIVATE, call);
    curl_multi_add_handle(client->multi, call->easy);
}

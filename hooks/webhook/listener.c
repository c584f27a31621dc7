#include "hooks/webhook/listener.h"

#include "hooks/common/hook.h"
#include "hooks/webhook/certificate.h"
#include "lib/base/base64.h"
#include "lib/base/timer.h"

#include <stdlib.h>

#define SECRETS "/api/v1/namespaces/" WEBHOOK_SECRET_NAMESPACE "/secrets"

enum {
    MAX_REVIEW_BYTES = 8 << 20, /* an object and its old version, of 3 MiB each at most */
    STARTING_RETRY_MS = 50,
    MAX_RETRY_MS = 5000,
};

struct webhook_listener {
    const struct hook_context *context;
    const char *secret;
    struct server_tls tls;
    struct webhook_router *router;
    int port;
    struct server *server; /* NULL unless the port is bound */

    struct event *timer; /* NULL unless it is started */
    struct api_call call;
    struct backoff backoff;
    char *certificate; /* NULL until this kube-apiserver has confirmed it */
    char *key;
    char *failure;
};

static bool bind_port(struct webhook_listener *listener, struct error *err)
{
    struct server_handler handler = {.serve = webhook_router_serve,
                                     .context = listener->router,
                                     .uses_tls = true,
                                     .max_body_bytes = MAX_REVIEW_BYTES};
    return listener->server ||
           server_start(listener->context->loop, (struct address){WEBHOOK_HOST, listener->port},
                        handler, &listener->server, err) ||
           error_set(err, "the webhook: %s; see --webhook-port", err->text);
}

/* A server that is not ready may lack the Secret's namespace, or our rights, for a moment. */
static void retry(struct webhook_listener *listener, const char *failure)
{
    bool is_starting = listener->context->stage == HOOKS_SERVING;
    memory_set_text(&listener->failure, is_starting ? NULL : failure);
    timer_set(listener->timer,
              is_starting ? STARTING_RETRY_MS : backoff_next_ms(&listener->backoff));
}

static bool use_tls(struct webhook_listener *listener, struct identity identity, struct error *err)
{
    listener->tls.identity = identity;
    listener->tls.policy = listener->context->inputs.plan->tls;
    bool is_good = server_use_tls(listener->server, &listener->tls, err);
    listener->tls.identity = (struct identity){0};
    listener->tls.policy = (struct tls_policy){0};
    return is_good;
}

static void serve(struct webhook_listener *listener, const json_t *secret)
{
    AUTO_ARENA struct arena arena = {0};
    struct identity identity;
    struct error err;
    if (!webhook_certificate_read(&arena, secret, &identity, &err) ||
        !use_tls(listener, identity, &err)) {
        retry(listener,
              arena_format(&arena, "the webhook: %s; see Secret " WEBHOOK_SECRET_NAMESPACE "/%s",
                           err.text, listener->secret));
        return;
    }
    listener->certificate = memory_copy_text(identity.certificate);
    listener->key = memory_copy_text(identity.key);
}

static void on_created(const struct api_reply *reply, void *context)
{
    struct webhook_listener *listener = context;
    if (reply->status == 409)
        retry(listener, NULL); /* another replica was first */
    else if (reply->failure)
        retry(listener, reply->failure);
    else
        serve(listener, reply->object);
}

static void create_secret(struct webhook_listener *listener)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *secret = NULL;
    struct error err;
    if (!webhook_certificate_make(listener->secret, &secret, &err)) {
        retry(listener, err.text);
        return;
    }
    struct api_request request = api_store_request(&arena, SECRETS, secret);
    request.on_reply = on_created;
    request.context = listener;
    api_send(&listener->context->api, &request, &listener->call);
}

static void on_read(const struct api_reply *reply, void *listener)
{
    if (reply->status == 404)
        create_secret(listener);
    else if (reply->failure)
        retry(listener, reply->failure);
    else
        serve(listener, reply->object);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct webhook_listener *listener = context;
    AUTO_FREE char *path = memory_format(SECRETS "/%s", listener->secret);
    struct api_request request = {.path = path, .on_reply = on_read, .context = listener};
    struct error err;
    if (bind_port(listener, &err))
        api_send(&listener->context->api, &request, &listener->call);
    else
        retry(listener, err.text);
}

struct webhook_listener *webhook_listener_new(const struct hook_context *context,
                                              const char *secret, const struct server_tls *tls)
{
    struct webhook_listener *listener = memory_alloc(sizeof *listener);
    *listener = (struct webhook_listener){
        .context = context, .secret = secret, .tls = *tls, .router = webhook_router_new()};
    return listener;
}

void webhook_listener_free(struct webhook_listener *listener)
{
    webhook_listener_bind(listener, 0);
    webhook_router_free(listener->router);
    free(listener);
}

struct webhook_router *webhook_listener_router(const struct webhook_listener *listener)
{
    return listener->router;
}

void webhook_listener_bind(struct webhook_listener *listener, int port)
{
    struct error err;
    if (port == listener->port) {
        if (listener->certificate)
            (void)use_tls(listener, (struct identity){listener->certificate, listener->key}, &err);
        return;
    }
    webhook_listener_stop(listener);
    server_stop(STEAL(listener->server));
    listener->port = port;
    /* A failure is met again once it is started, and is then a hook's to report. */
    if (port != 0)
        (void)bind_port(listener, &err);
}

void webhook_listener_start(struct webhook_listener *listener)
{
    if (listener->timer || listener->port == 0)
        return;
    listener->backoff = (struct backoff){.first_ms = STARTING_RETRY_MS, .max_ms = MAX_RETRY_MS};
    listener->timer = memory_check(evtimer_new(listener->context->loop, on_timer, listener));
    timer_set(listener->timer, 0);
}

void webhook_listener_stop(struct webhook_listener *listener)
{
    api_cancel(&listener->call);
    timer_free(&listener->timer);
    memory_set_text(&listener->certificate, NULL);
    memory_set_text(&listener->key, NULL);
    memory_set_text(&listener->failure, NULL);
}

bool webhook_listener_await(const struct webhook_listener *listener, struct hook *hook)
{
    if (listener->certificate)
        return true;
    if (listener->failure)
        hook_fail(hook, "%s", listener->failure);
    else
        hook_repeat(hook);
    return false;
}

json_t *webhook_listener_client_config(const struct webhook_listener *listener, const char *route)
{
    AUTO_ARENA struct arena arena = {0};
    return json_pack("{s:o, s:s}", "url",
                     json_sprintf("https://" WEBHOOK_HOST ":%d/%s", listener->port, route),
                     "caBundle", base64_encode_text(&arena, listener->certificate));
}

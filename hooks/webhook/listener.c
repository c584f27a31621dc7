#include "hooks/webhook/listener.h"

#include "hooks/common/ensure.h"
#include "hooks/webhook/rules.h"
#include "lib/base/base64.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/pem.h"
#include "lib/net/port.h"

#include <stdlib.h>

#define SECRET_NAME "davit-cluster-quota" /* though it serves the guards too */
#define FORMAT_VERSION "1"

enum {
    MAX_REVIEW_BYTES = 8 << 20, /* an object and its old version, of 3 MiB each at most */
    LIFE_DAYS = 100 * 365,
};

struct webhook_listener {
    const struct hook_context *context;
    struct server_tls tls;
    const char *client; /* the certificate that our own kube-apiserver shows */
    struct webhook_router *router;
    int own_port;
    int port;              /* our own, or with none the one that other replicas have registered */
    struct server *server; /* NULL unless the port is bound */
    char *certificate;     /* NULL until it serves this kube-apiserver */
    char *key;
    bool is_unstored; /* we have made them for a cluster that seemed to have none */
};

struct owned_route {
    struct webhook_router *router;
    const char *name;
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

/* With no port of its own, davit allows whatever it is asked, and its server has no certificate. */
static bool use_tls(struct webhook_listener *listener, struct identity identity, struct error *err)
{
    listener->tls.identity = identity;
    listener->tls.policy = listener->context->inputs.plan->tls;
    listener->tls.client = listener->own_port ? listener->client : NULL;
    bool is_good = server_use_tls(listener->server, &listener->tls, err);
    listener->tls.identity = (struct identity){0};
    listener->tls.policy = (struct tls_policy){0};
    if (is_good) {
        memory_set_text(&listener->certificate, identity.certificate);
        memory_set_text(&listener->key, identity.key);
    }
    return is_good;
}

static void move_to(struct webhook_listener *listener, int port)
{
    if (port == listener->port)
        return;
    webhook_listener_forget(listener);
    webhook_router_reject_unread(listener->router);
    server_stop(STEAL(listener->server));
    listener->port = port;
}

static bool make_identity(struct arena *arena, struct identity *identity, struct error *err)
{
    struct certificate_request request = {.common_name = SECRET_NAME,
                                          .hosts = texts_of(arena, WEBHOOK_HOST),
                                          .uses = USE_SERVER,
                                          .days = LIFE_DAYS,
                                          .is_timeless = true};
    return pki_issue(arena, &request, identity, err);
}

bool webhook_listener_offer(struct webhook_listener *listener, const char **certificate,
                            struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct identity identity;
    if (!listener->is_unstored &&
        !(bind_port(listener, err) && make_identity(&arena, &identity, err) &&
          use_tls(listener, identity, err)))
        return false;
    listener->is_unstored = true;
    *certificate = listener->certificate;
    return true;
}

/* What is missing or damaged reads as a text that TLS will refuse. */
static const char *decode(struct arena *arena, const json_t *secret, const char *path)
{
    struct buffer text = {0};
    (void)base64_decode(json_text_at(secret, path), &text);
    return buffer_finish(arena, &text);
}

static bool is_of_our_version(struct arena *arena, const json_t *secret)
{
    return text_equal(decode(arena, secret, "data.version"), FORMAT_VERSION);
}

/* The Secret is immutable, so one that kube-apiserver would refuse is deleted, and then made anew.
 */
static json_t *want_secret(const json_t *stored, void *context)
{
    AUTO_ARENA struct arena arena = {0};
    const struct identity *identity = context;
    struct validity validity;
    struct error err;
    time_t now = time(NULL);
    if (!stored)
        return json_pack("{s:b, s:{s:s, s:s, s:s}}", "immutable", true, "stringData", "version",
                         FORMAT_VERSION, "certificate", identity->certificate, "key",
                         identity->key);
    bool is_out_of_date = is_of_our_version(&arena, stored) &&
                          pem_read_validity(decode(&arena, stored, "data.certificate"), false, now,
                                            &validity, &err) &&
                          (now < validity.from || now > validity.until);
    return is_out_of_date ? NULL : json_incref((json_t *)stored);
}

static bool ensure_secret(struct task *run, const struct webhook_listener *listener,
                          const json_t **secret)
{
    struct identity identity = {listener->certificate, listener->key};
    struct ensure spec = {.subject = "the webhook (Secret kube-system/" SECRET_NAME ")",
                          .collection = "/api/v1/namespaces/kube-system/secrets",
                          .name = SECRET_NAME,
                          .want = want_secret,
                          .context = &identity};
    struct error err;
    if (!ensure_read(run, &spec, secret))
        return false;
    if (!*secret && !listener->is_unstored && task_once(run, "key") &&
        !make_identity(&run->arena, &identity, &err))
        return task_fail(run, "%s", err.text);
    if (!ensure_object(run, &spec))
        return false;
    *secret = spec.result;
    return *secret || task_repeat(run, "its certificate is not valid at this time");
}

bool webhook_listener_ensure(struct task *run, int port, const char **certificate)
{
    struct webhook_listener *listener = run->hook->context->webhook;
    struct arena *arena = &run->arena;
    const json_t *secret = NULL;
    struct error err;
    move_to(listener, port);
    run->subject = NULL;
    if (!bind_port(listener, &err))
        return task_fail(run, "%s", err.text);
    if (!ensure_secret(run, listener, &secret))
        return false;
    if (!is_of_our_version(arena, secret))
        return task_fail(run, "its Secret is not of version " FORMAT_VERSION
                              "; use the davit that made it, or delete it");
    struct identity identity = {decode(arena, secret, "data.certificate"),
                                decode(arena, secret, "data.key")};
    if (!text_equal(identity.certificate, listener->certificate) &&
        !use_tls(listener, identity, &err))
        return task_fail(run, "%s", err.text);
    listener->is_unstored = false;
    *certificate = identity.certificate;
    return true;
}

static void remove_route(void *resource)
{
    const struct owned_route *route = resource;
    webhook_router_remove(route->router, route->name);
}

void webhook_listener_route(struct hook *hook, struct webhook_route route)
{
    struct owned_route *owned = arena_alloc(&hook->arena, sizeof *owned);
    *owned = (struct owned_route){hook->context->webhook->router, route.name};
    webhook_router_add(owned->router, route);
    hook_own(hook, owned, remove_route);
}

struct webhook_listener *webhook_listener_new(const struct hook_context *context,
                                              const struct server_tls *tls)
{
    struct webhook_listener *listener = memory_alloc(sizeof *listener);
    *listener = (struct webhook_listener){.context = context,
                                          .tls = *tls,
                                          .client = tls->client,
                                          .router = webhook_router_new(context->loop)};
    return listener;
}

void webhook_listener_free(struct webhook_listener *listener)
{
    move_to(listener, 0);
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
    if (port != listener->own_port) {
        move_to(listener, 0);
        listener->own_port = listener->port = port;
    }
    /* A failure is met again by the registration's hook, which reports it. */
    if (listener->certificate)
        (void)use_tls(listener, (struct identity){listener->certificate, listener->key}, &err);
    else if (port != 0)
        (void)bind_port(listener, &err);
}

bool webhook_listener_can_take(const struct webhook_listener *listener, int port)
{
    struct error err;
    return (listener->server && port == listener->port) ||
           port_check_free((struct address){WEBHOOK_HOST, port}, false, &err);
}

void webhook_listener_return_port(struct webhook_listener *listener)
{
    move_to(listener, listener->own_port);
}

void webhook_listener_forget(struct webhook_listener *listener)
{
    memory_set_text(&listener->certificate, NULL);
    memory_set_text(&listener->key, NULL);
    listener->is_unstored = false;
}

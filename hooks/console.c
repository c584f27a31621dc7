/* Follows the web console's ConfigMap, for the URL that browsers are sent to, and for the front
 * door its Service. */
#include "patches/console.h"

#include "hooks/common/hook.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define NAMESPACE_PATH "/api/v1/namespaces/" CONSOLE_NAMESPACE

static const char subject[] = "ConfigMap " CONSOLE_NAMESPACE "/" CONSOLE_CONFIG_MAP;

struct state {
    struct hook_watch config_map;
    struct hook_watch service;
    /* Whether each has been seen since the hook started. */
    bool has_config_map;
    bool has_service;
};

static void announce(const struct hook_context *context)
{
    if (context->console_changed)
        event_active(context->console_changed, 0, 0);
}

static void use_url(struct hook_context *context, const char *url)
{
    url = url ? url : context->plan->console_url;
    if (text_equal(url, context->console_url))
        return;
    if (url)
        log_info("the web console is at %s", url);
    else
        log_info("there is no web console now");
    memory_set_text(&context->console_url, url);
    announce(context);
}

static void on_change(const char *key, json_t *config_map, void *context)
{
    (void)key;
    struct hook *hook = ((struct hook_watch *)context)->hook;
    AUTO_ARENA struct arena arena = {0};
    const char *url = NULL;
    struct error err;
    bool is_good = console_read_url(&arena, config_map, &url, &err);
    hook_notice(hook, subject,
                is_good ? NULL : arena_format(&arena, "%s; the last good URL stays", err.text));
    ((struct state *)hook->state)->has_config_map |= is_good || hook->context->console_url;
    if (is_good)
        use_url(hook->context, url);
}

static void use_service(struct hook_context *context, struct address address)
{
    memory_set_text(&context->console_host, address.host);
    context->console_port = address.port;
    announce(context);
}

static void on_service(const char *key, json_t *service, void *context)
{
    (void)key;
    struct hook *hook = ((struct hook_watch *)context)->hook;
    struct address address = console_read_service(service);
    ((struct state *)hook->state)->has_service = true;
    hook_notice(hook, "Service " CONSOLE_NAMESPACE "/" CONSOLE_SERVICE,
                service && !address.host ? "it has no IP address, so the front door cannot reach it"
                                         : NULL);
    use_service(hook->context, address);
}

static void start(struct hook *hook)
{
    struct state *state = hook->state;
    state->config_map.is_required = state->service.is_required = true;
    state->config_map.spec = (struct watch_spec){
        .path = NAMESPACE_PATH "/configmaps", .name = CONSOLE_CONFIG_MAP, .on_change = on_change};
    state->service.spec = (struct watch_spec){
        .path = NAMESPACE_PATH "/services", .name = CONSOLE_SERVICE, .on_change = on_service};
    hook_watch(hook, &state->config_map);
    if (hook->context->plan->door.wanted)
        hook_watch(hook, &state->service);
}

/* What was known before a restart stands until the first lists, which say nothing of what is gone.
 */
static void run(struct hook *hook)
{
    const struct state *state = hook->state;
    if (!state->config_map.has_synced || (state->service.watch && !state->service.has_synced)) {
        hook_repeat(hook);
        return;
    }
    if (!state->has_config_map)
        use_url(hook->context, NULL);
    if (!state->has_service && hook->context->console_host)
        use_service(hook->context, (struct address){0});
    hook_succeed(hook);
}

const struct hook_type console_hook = {
    .name = "openshift.io-webconsolepublicurl",
    .state_size = sizeof(struct state),
    .start = start,
    .run = run,
};

/* Follows the web console's ConfigMap, for the URL that browsers are sent to, and for the front
 * door its Service. */
#include "patches/console.h"

#include "hooks/common/hook.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define NAMESPACE_PATH "/api/v1/namespaces/" CONSOLE_NAMESPACE

static const char subject[] = "ConfigMap " CONSOLE_NAMESPACE "/" CONSOLE_CONFIG_MAP;

struct state {
    /* Whether each has been seen since the hook started. */
    bool has_config_map;
    bool has_service;
};

static void use_url(struct hook_context *context, const char *url)
{
    url = url ? url : context->inputs.plan->console_url;
    if (text_equal(url, context->console.url))
        return;
    if (url)
        log_info("the web console is at %s", url);
    else
        log_info("there is no web console now");
    memory_set_text(&context->console.url, url);
    event_active(context->console_changed, 0, 0);
}

static void on_change(const char *key, json_t *config_map, void *context)
{
    (void)key;
    struct hook *hook = context;
    AUTO_ARENA struct arena arena = {0};
    const char *url = NULL;
    struct error err;
    bool is_good = console_read_url(&arena, config_map, &url, &err);
    hook_notice(hook, subject,
                is_good ? NULL : arena_format(&arena, "%s; the last good URL stays", err.text));
    ((struct state *)hook->state)->has_config_map |= is_good || hook->context->console.url;
    if (is_good)
        use_url(hook->context, url);
}

static void use_service(struct hook_context *context, struct address address)
{
    memory_set_text(&context->console.host, address.host);
    context->console.port = address.port;
    event_active(context->console_changed, 0, 0);
}

static void on_service(const char *key, json_t *service, void *context)
{
    (void)key;
    struct hook *hook = context;
    struct address address = console_read_service(service);
    ((struct state *)hook->state)->has_service = true;
    hook_notice(hook, "Service " CONSOLE_NAMESPACE "/" CONSOLE_SERVICE,
                service && !address.host ? "it has no IP address, so the front door cannot reach it"
                                         : NULL);
    use_service(hook->context, address);
}

static void start(struct hook *hook)
{
    hook_watch(hook, (struct watch_spec){.path = NAMESPACE_PATH "/configmaps",
                                         .name = CONSOLE_CONFIG_MAP,
                                         .on_change = on_change,
                                         .context = hook});
    if (hook->context->inputs.plan->door.wanted)
        hook_watch(hook, (struct watch_spec){.path = NAMESPACE_PATH "/services",
                                             .name = CONSOLE_SERVICE,
                                             .on_change = on_service,
                                             .context = hook});
}

/* What was known before a restart stands until the first lists, which say nothing of what is gone.
 */
static void run(struct hook *hook)
{
    const struct state *state = hook->state;
    if (!hook_is_synced(hook)) {
        hook_repeat(hook);
        return;
    }
    if (!state->has_config_map)
        use_url(hook->context, NULL);
    if (!state->has_service && hook->context->console.host)
        use_service(hook->context, (struct address){0});
    hook_succeed(hook);
}

const struct hook_type console_hook = {
    .name = "openshift.io-webconsolepublicurl",
    .state_size = sizeof(struct state),
    .start = start,
    .run = run,
};

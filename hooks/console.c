/* Follows the web console's ConfigMap, for the URL that browsers are sent to, and for the front
 * door its Service. */
#include "patches/console.h"

#include "hooks/common/informer.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define NAMESPACE_PATH "/api/v1/namespaces/" CONSOLE_NAMESPACE
#define CONFIG_MAP_KEY CONSOLE_NAMESPACE "/" CONSOLE_CONFIG_MAP
#define SERVICE_KEY CONSOLE_NAMESPACE "/" CONSOLE_SERVICE

static const struct collection config_maps = {
    .watch = {.path = NAMESPACE_PATH "/configmaps", .name = CONSOLE_CONFIG_MAP},
    .fields = {"data"}};
static const struct collection services = {
    .watch = {.path = NAMESPACE_PATH "/services", .name = CONSOLE_SERVICE}, .fields = {"spec"}};

struct state {
    struct informer *config_map;
    struct informer *service; /* NULL without the front door */
};

static void use_config_map(struct task *run, const json_t *config_map)
{
    struct hook_context *context = run->hook->context;
    const char *url = NULL;
    const char *problem = NULL;
    struct error err;
    if (!console_read_url(&run->arena, config_map, &url, &err)) {
        url = context->console.url;
        problem = arena_format(&run->arena, "%s; the last good URL stays", err.text);
    }
    hook_notice(run->hook, "ConfigMap " CONFIG_MAP_KEY, problem);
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

static void use_service(struct hook *hook, const json_t *service)
{
    struct console_location *console = &hook->context->console;
    struct address address = console_read_service(service);
    hook_notice(hook, "Service " SERVICE_KEY,
                service && !address.host ? "it has no IP address, so the front door cannot reach it"
                                         : NULL);
    if (text_equal(address.host, console->host) && (!address.host || address.port == console->port))
        return;
    memory_set_text(&console->host, address.host);
    console->port = address.port;
    event_active(hook->context->console_changed, 0, 0);
}

/* What was known before a restart stands until the informers are current. */
static bool reconcile(struct task *run)
{
    const struct state *state = run->context;
    if (!informer_await(run, state->config_map) ||
        (state->service && !informer_await(run, state->service)))
        return false;
    use_config_map(run, informer_get(state->config_map, CONFIG_MAP_KEY));
    use_service(run->hook, informer_get(state->service, SERVICE_KEY));
    return true;
}

static void start(struct hook *hook)
{
    struct state *state = hook->state;
    struct subscriber waking = {.wakes_hook = true};
    state->config_map = informer_start(hook, &config_maps, waking);
    if (hook->context->inputs.plan->door.wanted)
        state->service = informer_start(hook, &services, waking);
}

const struct hook_type console_hook = {
    .name = "openshift.io-webconsolepublicurl",
    .after = AFTER_READY,
    .state_size = sizeof(struct state),
    .start = start,
    .reconcile = reconcile,
};

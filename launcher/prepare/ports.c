#include "launcher/prepare/ports.h"

#include "hooks/runner.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/net/port.h"

#include <poll.h>

struct listener {
    const char *owner;
    struct address address;
    struct origin origin;
    bool is_shared;
};

struct listeners {
    struct listener items[5];
    size_t count;
};

int ports_webhook(const struct plan *plan, const struct options *options)
{
    return options->webhook_port ? options->webhook_port : plan_serving_address(plan).port + 1;
}

static void add(struct listeners *all, const char *owner, struct address address,
                struct origin origin)
{
    all->items[all->count++] = (struct listener){owner, address, origin, false};
}

static struct listeners list_listeners(const struct plan *plan, const struct options *options)
{
    struct listeners all = {0};
    if (!plan || !plan->config->readable)
        return all;
    const struct value *port = plan_value(plan, "secure-port");
    struct origin unset = {plan->config->name, 0, "servingInfo.bindAddress"};
    add(&all, "kube-apiserver", plan_serving_address(plan), port ? port->origin : unset);
    all.items[0].is_shared =
        !plan->door.wanted && text_equal(plan_text(plan, "permit-port-sharing"), "true");
    if (plan->etcd.wanted) {
        add(&all, "etcd's clients", plan->etcd.clients.bound, plan->etcd.clients.origin);
        add(&all, "etcd's peers", plan->etcd.peers.bound, plan->etcd.peers.origin);
    }
    if (options->status_address.port != 0)
        add(&all, "--status-address", options->status_address,
            (struct origin){.path = "--status-address"});
    if (plan->enforces_quota && !runner_skips_guard(&options->skipped_hooks))
        add(&all, "the quota webhook", (struct address){"127.0.0.1", ports_webhook(plan, options)},
            (struct origin){.path = "the quota webhook (--webhook-port)"});
    return all;
}

static bool overlap(struct address one, struct address other)
{
    return one.port == other.port &&
           (text_equal(one.host, other.host) || address_is_wildcard(one.host) ||
            address_is_wildcard(other.host));
}

void ports_check_distinct(struct plan *plan, const struct options *options)
{
    struct listeners all = list_listeners(plan, options);
    FOR_EACH(later, &all) {
        for (const struct listener *earlier = all.items; earlier < later; earlier++)
            if (overlap(earlier->address, later->address))
                findings_add(&plan->findings, FATE_INVALID, later->origin,
                             "port %d is also that of %s; give each its own", later->address.port,
                             earlier->owner);
        if (later->address.port > UINT16_MAX)
            findings_add(&plan->findings, FATE_INVALID, later->origin,
                         "there is no port %d; choose one", later->address.port);
    }
}

void ports_check_free(struct plan *plan, const struct plan *running, const struct options *options)
{
    struct listeners wanted = list_listeners(plan, options);
    struct listeners held = list_listeners(running, options);
    struct error err;
    FOR_EACH(listener, &wanted) {
        bool is_held = false;
        FOR_EACH(own, &held)
            is_held = is_held || overlap(own->address, listener->address);
        if (!is_held && !port_check_free(listener->address, listener->is_shared, &err))
            findings_add(&plan->findings, FATE_INVALID, listener->origin, "%s", err.text);
    }
}

void ports_await_free(const struct plan *plan, const struct options *options)
{
    const int64_t timeout_ms = 5000;
    int64_t deadline_ms = clock_now_ms() + timeout_ms;
    struct listeners wanted = list_listeners(plan, options);
    struct error err;
    FOR_EACH(listener, &wanted)
        while (!port_check_free(listener->address, listener->is_shared, &err) &&
               clock_now_ms() < deadline_ms)
            poll(NULL, 0, 10);
}

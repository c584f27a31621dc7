#include "launcher/prepare/ports.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/net/port.h"

#include <poll.h>

struct listeners ports_list(const struct plan *plan, struct address status, int webhook_port)
{
    struct arena *arena = plan->arena;
    struct listeners all = {0};
    if (!plan->config->readable)
        return all;
    const struct embedded_etcd *etcd = &plan->etcd;
    const struct value *port = plan_value(plan, "secure-port");
    struct origin unset = {plan->config->name, 0, "servingInfo.bindAddress"};
    bool is_shared =
        !plan->door.wanted && text_equal(plan_text(plan, "permit-port-sharing"), "true");
    LIST_APPEND(
        arena, &all,
        {"kube-apiserver", plan_serving_address(plan), port ? port->origin : unset, is_shared});
    if (etcd->wanted) {
        LIST_APPEND(arena, &all,
                    {"etcd's clients", etcd->clients.bound, etcd->clients.origin, false});
        LIST_APPEND(arena, &all, {"etcd's peers", etcd->peers.bound, etcd->peers.origin, false});
    }
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++) {
        const struct plan *companion = plan->companions[kind];
        const struct value *chosen = companion ? plan_value(companion, "secure-port") : NULL;
        int64_t number = 0;
        if (chosen && text_parse_integer(chosen->text, &number) && number > 0 &&
            number <= UINT16_MAX)
            LIST_APPEND(arena, &all,
                        {companion->program, {"127.0.0.1", (int)number}, chosen->origin, false});
    }
    if (status.port != 0)
        LIST_APPEND(arena, &all, {"--status-address", status, {.path = "--status-address"}, false});
    if (webhook_port != 0)
        LIST_APPEND(arena, &all,
                    {"the webhook (--webhook-port)",
                     {"127.0.0.1", webhook_port},
                     {.path = "the webhook (--webhook-port)"},
                     false});
    return all;
}

static bool overlap(struct address one, struct address other)
{
    return one.port == other.port &&
           (text_equal(one.host, other.host) || address_is_wildcard(one.host) ||
            address_is_wildcard(other.host));
}

void ports_check_distinct(const struct listeners *all, struct findings *findings)
{
    FOR_EACH(later, all) {
        for (const struct listener *earlier = all->items; earlier < later; earlier++)
            if (overlap(earlier->address, later->address))
                findings_add(findings, FATE_INVALID, later->origin,
                             "port %d is also that of %s; give each its own", later->address.port,
                             earlier->owner);
        if (later->address.port > UINT16_MAX)
            findings_add(findings, FATE_INVALID, later->origin, "there is no port %d; choose one",
                         later->address.port);
    }
}

void ports_check_free(const struct listeners *wanted, const struct listeners *held,
                      struct findings *findings)
{
    struct error err;
    FOR_EACH(listener, wanted) {
        bool is_held = false;
        FOR_EACH(own, held)
            is_held = is_held || overlap(own->address, listener->address);
        if (!is_held && !port_check_free(listener->address, listener->is_shared, &err))
            findings_add(findings, FATE_INVALID, listener->origin, "%s", err.text);
    }
}

void ports_await_free(const struct listeners *wanted)
{
    const int64_t timeout_ms = 5000;
    int64_t deadline_ms = clock_now_ms() + timeout_ms;
    struct error err;
    FOR_EACH(listener, wanted)
        while (!port_check_free(listener->address, listener->is_shared, &err) &&
               clock_now_ms() < deadline_ms)
            poll(NULL, 0, 10);
}

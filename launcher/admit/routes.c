#include "launcher/admit/routes.h"

#include "lib/base/text.h"

struct guard_set routes_make_guards(const struct guard_set *given)
{
    static const struct route_validation offline = {.is_offline = true};
    static const struct host_assignment usual = {.domain = DEFAULT_ROUTE_DOMAIN};
    static const enum guard_id ids[] = {GUARD_ROUTE_HOST, GUARD_ROUTE_DEFAULTS,
                                        GUARD_ROUTE_VALIDATION};
    struct guard_set guards = *given;
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        guards.is_on[ids[i]] = given->is_on[ids[i]] || !given->entries[ids[i]].state;
    if (!given->entries[GUARD_ROUTE_HOST].settings)
        guards.entries[GUARD_ROUTE_HOST].settings = &usual;
    guards.entries[GUARD_ROUTE_VALIDATION].settings = &offline;
    return guards;
}

static enum access_answer may(const struct access *access, enum freshness freshness, void *context)
{
    (void)freshness;
    (void)context;
    return text_equal(access->resource, CUSTOM_HOST_RESOURCE) ? ACCESS_ALLOWED : ACCESS_DENIED;
}

struct facts routes_make_facts(struct facts given)
{
    given.may = may;
    return given;
}

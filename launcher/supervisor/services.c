#include "launcher/supervisor/services.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"

#include <stdlib.h>

enum {
    LAST_CHANCE_MS = 10000,
    LEASE_MS = 15000, /* so long after an outage, a client may still find its Lease lost */
};

struct services {
    struct service *by_role[ROLE_COUNT];
    struct http_peer *server_peer;
    bool is_server_away; /* for a reload */
    int64_t excused_until_ms;
};

struct services *services_new(const struct service_settings *settings,
                              struct http_peer *server_peer)
{
    struct services *services = memory_alloc(sizeof *services);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        services->by_role[role] = service_new(role == ROLE_SPARE ? ROLE_APISERVER : role, settings);
    services->server_peer = server_peer;
    service_share_peer(services->by_role[ROLE_APISERVER], server_peer);
    return services;
}

void services_free(struct services *services)
{
    for (enum role role = 0; services && role < ROLE_COUNT; role++)
        service_free(services->by_role[role]);
    free(services);
}

struct service *services_get(const struct services *services, enum role role)
{
    return services->by_role[role];
}

static struct child_state state_of(const struct services *services, enum role role)
{
    return service_status(services->by_role[role]).state;
}

void services_observe(const struct services *services, struct lifecycle *state)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        state->children[role] = state_of(services, role);
    state->in_delay = service_status(services->by_role[ROLE_APISERVER]).in_delay;
}

void services_note_reloading(struct services *services, bool is_reloading)
{
    if (services->is_server_away)
        services->excused_until_ms = clock_now_ms() + LEASE_MS;
    services->is_server_away = (is_reloading || services->is_server_away) &&
                               state_of(services, ROLE_APISERVER).phase != PHASE_READY;
}

/* A client exits with 1 if it loses its Lease, and with 255 if it loses the API as it sets to work.
 * A panic gives 2. */
bool services_is_exit_excused(const struct services *services, const struct service *service,
                              int exit_status)
{
    struct service_status status = service_status(service);
    bool is_client = false;
    for (enum role role = 0; role < ROLE_SPARE; role++)
        if (services->by_role[role] == service)
            is_client = child_type_of(role)->is_client;
    if (!is_client || status.pid != 0 || (exit_status != 1 && exit_status != 255))
        return false;
    return services->is_server_away ||
           (status.state.phase == PHASE_READY && clock_now_ms() < services->excused_until_ms);
}

void services_set_revision(struct services *services, struct revision *revision, unsigned restarted)
{
    for (enum role role = 0; role < ROLE_SPARE; role++) {
        service_set_revision(services->by_role[role], revision);
        if (restarted & ROLE_BIT(role))
            service_reset(services->by_role[role]);
    }
    services_reread_peers(services);
}

void services_reread_peers(struct services *services)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        service_reread_peer(services->by_role[role]);
}

void services_terminate(struct services *services, enum role role)
{
    struct child_state own = state_of(services, role);
    bool is_graceful = own.phase == PHASE_READY && !own.has_failed;
    for (enum role other = 0; other < ROLE_SPARE; other++)
        if (child_type_of(role)->needs & ROLE_BIT(other))
            is_graceful = is_graceful && phase_is_settled(state_of(services, other).phase);
    service_terminate(services->by_role[role], is_graceful);
}

void services_restart_readers(struct services *services, const char *reason)
{
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct child_type *type = child_type_of(role);
        struct child_state state = state_of(services, role);
        if ((type->is_client || type->needs & ROLE_BIT(ROLE_ETCD)) && !state.has_failed &&
            (state.phase == PHASE_STARTING || state.phase == PHASE_READY)) {
            log_warning("%s; restarting %s, whose caches are wrong now", reason, type->name);
            service_mark_failed(services->by_role[role]);
        }
    }
}

static void note_exit(struct services *services, enum role role, int status)
{
    service_note_exit(services->by_role[role], status);
    for (enum role other = 0; other < ROLE_SPARE; other++)
        if (child_type_of(other)->needs & ROLE_BIT(role))
            service_note_loss(services->by_role[other], child_type_of(role)->name);
    /* The restart waits for a new server that is on its way, but requests wait only so long. */
    if (role == ROLE_APISERVER && state_of(services, ROLE_SPARE).phase == PHASE_STARTING)
        service_set_deadline(services->by_role[ROLE_SPARE], LAST_CHANCE_MS);
}

void services_note_exit(struct services *services, pid_t pid, int status)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (service_status(services->by_role[role]).pid == pid)
            note_exit(services, role, status);
}

void services_promote_spare(struct services *services)
{
    struct service *old = services->by_role[ROLE_APISERVER];
    struct service *new = services->by_role[ROLE_SPARE];
    services->by_role[ROLE_APISERVER] = new;
    services->by_role[ROLE_SPARE] = old;
    service_succeed(new, old);
    service_share_peer(old, NULL);
    service_share_peer(new, services->server_peer);
}

#include "hooks/webhook/census.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

#define PORT_ANNOTATION "davit-webhook-port"
#define SERVER_LEASE_ANNOTATION "davit-server-has-lease"

enum {
    /* That of a kube-apiserver's own Lease. A rule that stays costs only a call, and a machine that
     * was suspended needs its rules at once. */
    DURATION_S = 3600,
    SERVER_PERIOD_MS = 9500, /* a server renews every 10 s, and never sooner */
    SERVER_SILENT_RENEWALS = 15,
    MAX_SERVERS_ON_HOST = 16,
};

struct replica {
    enum replica_state state;
    json_t *lease; /* or NULL */
    int missed;
    int excused; /* of those, up to the last at which its server may have been seen */
};

/* The servers on one host share a Lease, which does not say who renewed it. So they are counted by
 * how many renewals it has had within one period. */
struct host {
    int64_t renewed_ms[MAX_SERVERS_ON_HOST]; /* the latest first */
    int life[MAX_SERVERS_ON_HOST];           /* for how many more of our renewals each one counts */
};

static void free_replica(void *value)
{
    struct replica *replica = value;
    if (replica)
        json_decref(replica->lease);
    free(replica);
}

void census_clear(struct census *census)
{
    map_clear(&census->replicas, free_replica);
    map_clear(&census->hosts, free);
}

json_t *census_make_lease(const struct census *census, int port)
{
    return json_pack("{s:{s:{s:o, s:s}}, s:{s:i}}", "metadata", "annotations", PORT_ANNOTATION,
                     json_sprintf("%d", port), SERVER_LEASE_ANNOTATION,
                     census->has_server_lease ? "true" : "false", "spec", "leaseDurationSeconds",
                     DURATION_S);
}

static struct replica *follow(struct census *census, const char *id)
{
    struct replica *replica = map_get(&census->replicas, id);
    if (!replica)
        map_add(&census->replicas, id, replica = memory_alloc(sizeof *replica));
    return replica;
}

enum replica_state census_check(struct census *census, const char *id)
{
    return follow(census, id)->state;
}

void census_forget(struct census *census, const char *id)
{
    free_replica(map_remove(&census->replicas, id));
}

/* One that does not say is taken to run our version. */
static bool has_server_lease(const struct census *census, const struct replica *replica)
{
    bool has_lease = census->has_server_lease;
    (void)text_parse_bool(
        json_text_at(replica->lease, "metadata.annotations." SERVER_LEASE_ANNOTATION), &has_lease);
    return has_lease;
}

bool census_note_replica(struct census *census, const char *id, const json_t *lease,
                         bool is_renewal)
{
    struct replica *replica = follow(census, id);
    enum replica_state before = replica->state;
    is_renewal = is_renewal && !json_equal(json_at(lease, "spec.renewTime"),
                                           json_at(replica->lease, "spec.renewTime"));
    json_decref(replica->lease);
    replica->lease = json_incref((json_t *)lease);
    if (is_renewal)
        *replica = (struct replica){REPLICA_ALIVE, .lease = replica->lease};
    return replica->state != before;
}

void census_note_server(struct census *census, const char *lease, int64_t renewed_ms)
{
    struct host *host = map_get(&census->hosts, lease);
    if (!host)
        map_add(&census->hosts, lease, host = memory_alloc(sizeof *host));
    memmove(host->renewed_ms + 1, host->renewed_ms, sizeof host->renewed_ms - sizeof renewed_ms);
    host->renewed_ms[0] = renewed_ms;
    for (size_t i = 0; i < MAX_SERVERS_ON_HOST; i++)
        if (renewed_ms - host->renewed_ms[i] < SERVER_PERIOD_MS)
            host->life[i] = SERVER_SILENT_RENEWALS;
}

bool census_has_unattended_server(const struct census *census)
{
    size_t attended = census->has_server_lease;
    const struct replica *replica = NULL;
    MAP_EACH(replica, &census->replicas)
        attended += replica->state == REPLICA_ALIVE && has_server_lease(census, replica);
    size_t servers = 0;
    const struct host *host = NULL;
    MAP_EACH(host, &census->hosts)
        for (size_t i = 0; i < MAX_SERVERS_ON_HOST; i++)
            servers += host->life[i] > 0;
    return servers > attended;
}

static enum replica_state judge(const struct census *census, const struct replica *replica)
{
    const json_t *duration = json_at(replica->lease, "spec.leaseDurationSeconds");
    json_int_t duration_s = duration ? json_integer_value(duration) : DURATION_S;
    if (replica->missed < CENSUS_SILENT_RENEWALS)
        return replica->state;
    if (replica->missed == CENSUS_SILENT_RENEWALS || replica->missed == replica->excused ||
        (json_int_t)(replica->missed - replica->excused) * CENSUS_RENEW_MS < duration_s * 1000)
        return REPLICA_SILENT;
    return has_server_lease(census, replica) ? REPLICA_GONE : REPLICA_LOST;
}

bool census_note_own_renewal(struct census *census)
{
    struct host *host = NULL;
    struct replica *replica = NULL;
    MAP_EACH(host, &census->hosts)
        for (size_t i = 0; i < MAX_SERVERS_ON_HOST; i++)
            host->life[i] -= host->life[i] > 0;
    bool is_unattended = census_has_unattended_server(census);
    bool has_changed = false;
    MAP_EACH(replica, &census->replicas) {
        enum replica_state before = replica->state;
        replica->missed++;
        if (is_unattended)
            replica->excused = replica->missed;
        replica->state = judge(census, replica);
        has_changed = has_changed || replica->state != before;
    }
    return has_changed;
}

const char *census_holder(const struct census *census, const char *id)
{
    const struct replica *replica = map_get(&census->replicas, id);
    return json_text_at(replica->lease, "spec.holderIdentity");
}

static int port_of(const struct replica *replica)
{
    int64_t port = -1;
    (void)text_parse_integer(json_text_at(replica->lease, "metadata.annotations." PORT_ANNOTATION),
                             &port);
    return (int)port;
}

int census_port(const struct census *census, const char *id)
{
    return port_of(map_get(&census->replicas, id));
}

bool census_has_earlier_release(const struct census *census)
{
    const struct replica *replica = NULL;
    MAP_EACH(replica, &census->replicas)
        if (replica->state == REPLICA_ALIVE && port_of(replica) < 0)
            return true;
    return false;
}

/* What one replica of davit can tell about the others, from their Leases and those of the
 * kube-apiservers. It is pure.
 *
 * Time passes only with the replica's own renewals. So no clock is involved, and nobody seems gone
 * because etcd is down, or because we were stalled ourselves. */
#pragma once

#include "lib/base/map.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    CENSUS_RENEW_MS = 2000,
    CENSUS_SILENT_RENEWALS = 8,
};

enum replica_state {
    REPLICA_UNHEARD, /* it has not renewed since we began to listen */
    REPLICA_ALIVE,
    REPLICA_SILENT, /* it is dead or stalled, and its server may be serving */
    /* Its Lease has run out. The first says that no server has been without a davit for as long,
     * and the second that its server has no identity Lease to tell by. */
    REPLICA_GONE,
    REPLICA_LOST,
};

/* A zeroed one knows nobody. */
struct census {
    bool has_server_lease; /* whether our own kube-apiserver has an identity Lease */
    struct map replicas;
    struct map hosts;
};

void census_clear(struct census *census);

/* A new Lease, without its name and its time. `port` is 0 for a replica that takes any. */
json_t *census_make_lease(const struct census *census, int port);

/* Begins to follow that replica, if it is new to us. */
enum replica_state census_check(struct census *census, const char *id);
void census_forget(struct census *census, const char *id);

/* A Lease that was only listed may have been lying there for long, and so is no renewal. The first
 * two return whether any replica's state has changed. */
bool census_note_replica(struct census *census, const char *id, const json_t *lease,
                         bool is_renewal);
bool census_note_own_renewal(struct census *census);
void census_note_server(struct census *census, const char *lease, int64_t renewed_ms);

/* The holder of a live replica's Lease, and the webhook port that it names, which is -1 if it names
 * none. Such a Lease is of a release whose quota has a registration of its own. */
const char *census_holder(const struct census *census, const char *id);
int census_port(const struct census *census, const char *id);
bool census_has_earlier_release(const struct census *census);

/* Whether more kube-apiservers are renewing their Leases than live replicas can account for. */
bool census_has_unattended_server(const struct census *census);

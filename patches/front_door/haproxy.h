/* The front door as HAProxy's config: a pure function of the plan, and of what was read for it.
 * File names in it are relative to the door's own folder. */
#pragma once

#include "flags/plan.h"

#include <stdint.h>

#define DOOR_CONFIG "haproxy.cfg"
#define DOOR_CERTIFICATE_LIST "certificates.list"
#define DOOR_CERTIFICATE_PATTERN "serving-%zu.pem"
#define DOOR_CLIENT_AUTHORITIES "clients.crt"
#define DOOR_CONSOLE_AUTHORITY "console.crt"
#define DOOR_IDENTITY "door.pem"
#define DOOR_SERVER_AUTHORITY "apiserver.crt"
#define DOOR_OAUTH_METADATA "oauth.json"
#define DOOR_SLOT_MAP "slot.map"
#define DOOR_MASTER_SOCKET "master.sock"
#define DOOR_HEALTH_SOCKET "health.sock"

enum {
    DOOR_MAX_DESCRIPTORS = 1 << 20,
    DOOR_BACKENDS = 2,
};

/* Those of each slot. A request with no identity must come with no certificate. */
extern const char *const door_backends[DOOR_BACKENDS];

struct door_facts {
    const char *server_name;     /* that kube-apiserver proves to the door */
    struct texts client_issuers; /* distinguished names, in RFC 2253's form */
    struct texts proxy_issuers;
    uint64_t authorities_hash;      /* of both bundles */
    const char *console_url;        /* or NULL */
    struct address console_service; /* its host is NULL if there is none to proxy to */
    bool has_ipv6;
    int descriptors; /* that HAProxy may open; 0 if that is not known */
};

struct haproxy_config {
    struct values lines; /* each with the origin of the config's text in it, if it has any */
    const char *certificate_list;
};

struct haproxy_config haproxy_configure(struct arena *arena, const struct plan *plan,
                                        const struct door_facts *facts);

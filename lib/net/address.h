/* Hosts, ports and the URLs that name them. Nothing here looks a name up or connects. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <netinet/in.h>

struct address {
    const char *host; /* an IPv6 address has no brackets here */
    int port;         /* 0 if none was given */
};

struct url {
    const char *scheme;
    struct address address;
    const char *path; /* with query and fragment; may be empty */
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* False unless the host is an IP address. */
bool address_to_socket(struct address address, union socket_address *result);

bool address_is_ip(const char *text);
bool address_is_loopback(const char *host);
bool address_is_wildcard(const char *host);

/* Letters, digits, hyphens and underscores, in labels of the lengths that DNS allows. */
bool address_is_name(const char *text);

/* Kubernetes' rule: lower-case letters, digits and inner hyphens between dots, in 253 bytes. */
bool address_is_dns_name(const char *name);

/* "host:port", "[IPv6]:port", ":port" or a host alone. */
bool address_parse(struct arena *arena, const char *text, struct address *address);
const char *address_format(struct arena *arena, struct address address);

/* An absolute URL with a host, and with no user name or password. */
bool address_parse_url(struct arena *arena, const char *text, struct url *url);

/* The same, if its scheme is http or https. */
bool address_parse_http_url(struct arena *arena, const char *text, struct url *url);

/* The address as a server binds it: no host means every address, and localhost is 127.0.0.1. */
struct address address_to_bind(struct address given);

/* Where a local client reaches a server that is bound to `bound`. */
struct address address_to_dial(struct address bound);

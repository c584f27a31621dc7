/* IP networks, read and matched as Kubernetes does: a number may have leading zeros, and an IPv4
 * address is the same in its IPv6 form. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

struct network {
    struct in6_addr address; /* an IPv4 one is mapped */
    int prefix_length;       /* of those 128 bits */
};

struct networks {
    struct network *items;
    size_t count;
};

bool network_parse_address(const char *text, struct in6_addr *address);

/* An address, a slash and a prefix length. */
bool network_parse(const char *text, struct network *network);

/* No IPv6 network contains an IPv4 address. */
bool networks_contain(const struct networks *networks, struct in6_addr address);

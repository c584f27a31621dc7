#include "lib/net/network.h"

#include "lib/base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

enum {
    ADDRESS_BITS = 128,
    MAPPED_PREFIX_BITS = 96,
};

bool network_parse_address(const char *text, struct in6_addr *address)
{
    AUTO_FREE char *plain = memory_format("%s%s", strchr(text, ':') ? "" : "::ffff:", text);
    char *end = plain;
    for (const char *c = plain; *c; c++) {
        bool starts_number = end == plain || !isxdigit((unsigned char)end[-1]);
        if (!starts_number || *c != '0' || !isxdigit((unsigned char)c[1]))
            *end++ = *c;
    }
    *end = '\0';
    return strpbrk(text, ".:") && inet_pton(AF_INET6, plain, address) == 1;
}

bool network_parse(const char *text, struct network *network)
{
    const char *slash = strchr(text, '/');
    int64_t length = 0;
    if (!slash || !isdigit((unsigned char)slash[1]) || !text_parse_integer(slash + 1, &length))
        return false;
    AUTO_FREE char *host = memory_check(strndup(text, (size_t)(slash - text)));
    int skipped = strchr(host, ':') ? 0 : MAPPED_PREFIX_BITS;
    struct in6_addr address;
    if (length > ADDRESS_BITS - skipped || !network_parse_address(host, &address))
        return false;
    *network = (struct network){address, skipped + (int)length};
    return true;
}

static bool is_ipv4(const struct network *network)
{
    return IN6_IS_ADDR_V4MAPPED(&network->address) && network->prefix_length >= MAPPED_PREFIX_BITS;
}

static bool contains(const struct network *network, const struct in6_addr *address)
{
    size_t whole_bytes = (size_t)network->prefix_length / 8;
    int odd_bits = network->prefix_length % 8;
    const uint8_t *left = network->address.s6_addr;
    const uint8_t *right = address->s6_addr;
    return is_ipv4(network) == (bool)IN6_IS_ADDR_V4MAPPED(address) &&
           memcmp(left, right, whole_bytes) == 0 &&
           (odd_bits == 0 || (left[whole_bytes] ^ right[whole_bytes]) >> (8 - odd_bits) == 0);
}

bool networks_contain(const struct networks *networks, struct in6_addr address)
{
    FOR_EACH(network, networks)
        if (contains(network, &address))
            return true;
    return false;
}

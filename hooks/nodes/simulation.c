#include "hooks/nodes/simulation.h"

#include "lib/base/text.h"

#include <arpa/inet.h>
#include <sys/param.h>

#define NODE_PREFIX "simulated-worker-"

bool simulation_is_wanted(const struct plan *plan)
{
    return plan->nodes > 0;
}

const char *simulation_node_name(struct arena *arena, int index)
{
    return arena_format(arena, NODE_PREFIX "%d", index);
}

int simulation_node_index(const char *name, int count)
{
    const char *digits = text_after(name, NODE_PREFIX);
    int64_t index = -1;
    return digits && text_parse_integer(digits, &index) && index >= 0 && index < count ? (int)index
                                                                                       : -1;
}

const char *simulation_address(struct arena *arena, const char *network, int64_t number)
{
    struct network parsed = {0};
    (void)network_parse(network, &parsed);
    uint32_t size = 1U << MAX(2, MIN(24, 128 - parsed.prefix_length));
    uint32_t *last = &parsed.address.s6_addr32[3];
    *last = htonl((ntohl(*last) & ~(size - 1)) + 1 + (uint32_t)(number % (size - 2)));
    char *text = arena_alloc(arena, INET6_ADDRSTRLEN);
    return IN6_IS_ADDR_V4MAPPED(&parsed.address)
               ? inet_ntop(AF_INET, last, text, INET6_ADDRSTRLEN)
               : inet_ntop(AF_INET6, &parsed.address, text, INET6_ADDRSTRLEN);
}

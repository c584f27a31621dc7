#include "lib/net/address.h"

#include "lib/base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

enum {
    MAX_NAME_BYTES = 253
};

bool address_to_socket(struct address address, union socket_address *result)
{
    *result = (union socket_address){.v6 = {0}};
    if (inet_pton(AF_INET, address.host, &result->v4.sin_addr) == 1) {
        result->v4.sin_family = AF_INET;
        result->v4.sin_port = htons((uint16_t)address.port);
        return true;
    }
    result->v6.sin6_family = AF_INET6;
    result->v6.sin6_port = htons((uint16_t)address.port);
    return inet_pton(AF_INET6, address.host, &result->v6.sin6_addr) == 1;
}

bool address_is_ip(const char *text)
{
    union socket_address parsed;
    return address_to_socket((struct address){text, 0}, &parsed);
}

bool address_is_loopback(const char *host)
{
    union socket_address parsed;
    if (!address_to_socket((struct address){host, 0}, &parsed))
        return text_equal_any_case(host, "localhost");
    if (parsed.any.sa_family == AF_INET)
        return ntohl(parsed.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&parsed.v6.sin6_addr);
}

bool address_is_wildcard(const char *host)
{
    union socket_address parsed;
    if (!address_to_socket((struct address){host, 0}, &parsed))
        return *host == '\0';
    if (parsed.any.sa_family == AF_INET)
        return parsed.v4.sin_addr.s_addr == INADDR_ANY;
    return IN6_IS_ADDR_UNSPECIFIED(&parsed.v6.sin6_addr);
}

bool address_is_name(const char *text)
{
    size_t label = 0;
    for (const char *c = text; *c; c++) {
        if (*c == '.' && label > 0)
            label = 0;
        else if (!(isalnum((unsigned char)*c) || *c == '_' || (*c == '-' && label > 0)) ||
                 ++label > 63)
            return false;
    }
    return *text != '\0' && strlen(text) <= MAX_NAME_BYTES;
}

bool address_is_dns_name(const char *name)
{
    for (const char *label = name;; label++) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-");
        if (length == 0 || label[0] == '-' || label[length - 1] == '-')
            return false;
        label += length;
        if (*label != '.')
            return *label == '\0' && label - name <= MAX_NAME_BYTES;
    }
}

bool address_parse(struct arena *arena, const char *text, struct address *address)
{
    bool bracketed = *text == '[';
    size_t length = strcspn(text + bracketed, bracketed ? "]" : ":");
    const char *host = arena_slice(arena, text + bracketed, length);
    const char *rest = text + bracketed + length;
    if (bracketed && (*rest++ != ']' || !strchr(host, ':')))
        return false;
    if (*host != '\0' && !address_is_ip(host) && !address_is_name(host))
        return false;
    int64_t port = 0;
    if (*rest != '\0' && (*rest != ':' || !isdigit((unsigned char)rest[1]) ||
                          !text_parse_integer(rest + 1, &port) || port < 1 || port > UINT16_MAX))
        return false;
    *address = (struct address){host, (int)port};
    return true;
}

const char *address_format(struct arena *arena, struct address address)
{
    const char *host =
        strchr(address.host, ':') ? arena_format(arena, "[%s]", address.host) : address.host;
    return address.port ? arena_format(arena, "%s:%d", host, address.port) : host;
}

/* libcurl has a URL parser, but planning must not pay for loading libcurl. */
bool address_parse_url(struct arena *arena, const char *text, struct url *url)
{
    size_t scheme_length = strspn(text, "abcdefghijklmnopqrstuvwxyz");
    const char *authority = text_after(text + scheme_length, "://");
    if (scheme_length == 0 || !authority || strchr(text, ' ') || text_has_control(text))
        return false;
    size_t length = strcspn(authority, "/?#");
    struct address address;
    if (!address_parse(arena, arena_slice(arena, authority, length), &address) || !*address.host)
        return false;
    *url = (struct url){arena_slice(arena, text, scheme_length), address, authority + length};
    return true;
}

bool address_parse_http_url(struct arena *arena, const char *text, struct url *url)
{
    return address_parse_url(arena, text, url) &&
           (text_equal(url->scheme, "https") || text_equal(url->scheme, "http"));
}

struct address address_to_bind(struct address given)
{
    if (*given.host == '\0')
        given.host = "0.0.0.0";
    else if (text_equal_any_case(given.host, "localhost"))
        given.host = "127.0.0.1";
    return given;
}

struct address address_to_dial(struct address bound)
{
    /* Go listens on both families for either wildcard, and IPv4 loopback is always there. */
    if (address_is_wildcard(bound.host))
        bound.host = "127.0.0.1";
    return bound;
}

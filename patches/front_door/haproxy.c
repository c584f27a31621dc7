#include "patches/front_door/haproxy.h"

#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/net/tls.h"
#include "patches/console.h"
#include "patches/front_door/plan.h"
#include "patches/front_door/writer.h"

#include <string.h>

#define RELAY_SOCKET "relay.sock"
#define RELAY_HEADER "x-davit-backend"
#define SLOT "str(slot),map_str(" DOOR_SLOT_MAP ")"

enum {
    WAIT_S = 30 /* for a server that is restarting, with an attempt each second */
};

const char *const door_backends[DOOR_BACKENDS] = {"plain", "vouched"};

static void write_tls(struct writer *writer)
{
    const struct tls_policy *tls = &writer->plan->tls;
    const struct value *suites = plan_value(writer->plan, "tls-cipher-suites");
    writer_add(writer, "  ssl-default-bind-ciphers %s", tls->ciphers);
    if (suites)
        writer_set_origin(writer, suites->origin);
    if (tls->groups)
        writer_add(writer, "  ssl-default-bind-curves %s", tls->groups);
    /* With no resumption, every connection has its certificate verified afresh. */
    writer_add(writer, "  ssl-default-bind-options ssl-min-ver TLSv1.%d no-tls-tickets",
               tls->needs_tls13 ? 3 : 2);
    writer_add(writer, "  tune.ssl.cachesize 0");
}

static void write_preamble(struct writer *writer)
{
    int64_t streams = 0;
    text_parse_integer(plan_text(writer->plan, "http2-max-streams-per-connection"), &streams);
    writer_add(writer, "global");
    writer_add(writer, "  tune.bufsize 65536");
    writer_add(writer, "  tune.maxrewrite 8192");
    writer_add(writer, "  tune.http.maxhdr 500");
    writer_add(writer, "  tune.h2.max-concurrent-streams %d",
               streams > 0 && streams < INT32_MAX ? (int)streams : 100);
    writer_add(writer, "  ssl-load-extra-files none");
    /* It sizes its tables by the hard limit, which is a billion in some containers. */
    writer_add(writer, "  fd-hard-limit %d", DOOR_MAX_DESCRIPTORS);
    write_tls(writer);
    /* A watch or a shell may be silent for hours, and kube-apiserver has limits of its own. Only a
     * failure to connect is retried, as nothing has been sent by then. */
    writer_add(
        writer,
        "defaults\n  mode http\n  timeout client 24h\n  timeout server 24h\n  timeout tunnel 24h");
    writer_add(writer,
               "  timeout http-request 32s\n  timeout http-keep-alive 120s\n  timeout connect 2s");
    writer_add(writer,
               "  retries %d\n  retry-on conn-failure\n  option redispatch 1\n  http-reuse always",
               WAIT_S);
    writer_add(writer, "  option idle-close-on-response\n  option clitcpka\n  option abortonclose");
    writer_add(writer, "frontend health\n  bind unix@" DOOR_HEALTH_SOCKET
                       " mode 600\n  http-request return status 200");
}

static void write_bind(struct writer *writer, const char *host, const char *family)
{
    const struct plan *plan = writer->plan;
    bool has_clients = writer->facts->client_issuers.count + writer->facts->proxy_issuers.count > 0;
    bool has_http2 = !text_equal(plan_text(plan, "disable-http2-serving"), "true");
    /* A bad certificate must not end the handshake: the request may have a token as well. */
    writer_add(writer, "  bind %s:%d%s ssl crt-list " DOOR_CERTIFICATE_LIST " alpn %shttp/1.1%s",
               host, plan->door.address.port, family, has_http2 ? "h2," : "",
               has_clients ? " ca-file " DOOR_CLIENT_AUTHORITIES
                             " verify optional crt-ignore-err all ca-ignore-err all"
                           : "");
    writer_set_origin(writer, plan->door.origin);
}

static void write_frontend(struct writer *writer)
{
    const char *host = writer->plan->door.address.host;
    writer_add(writer, "frontend door");
    /* Each takes two descriptors. What is left is for the relay, and lets a full door answer its
     * health check. */
    if (writer->facts->descriptors > 0)
        writer_add(writer, "  maxconn %d", writer->facts->descriptors / 3);
    /* Go listens on both families for either wildcard. */
    write_bind(writer, address_is_wildcard(host) ? "0.0.0.0" : host, "");
    if (address_is_wildcard(host) && writer->facts->has_ipv6)
        write_bind(writer, "::", " v6only");
    /* While a private address has no server, a wildcard door would get its own connections. */
    writer_add(writer, "  tcp-request connection reject if { dst " DOOR_PRIVATE_NETWORK " }");
    identity_write_session_rules(writer);
    handlers_write_rules(writer);
    identity_write_request_rules(writer);
    /* kube-apiserver reads only the first such header. */
    writer_add(writer, "  http-request set-var-fmt(txn.through) %%[req.fhdr(x-forwarded-for,1)], "
                       "if { req.fhdr(x-forwarded-for,1) -m found }");
    writer_add(writer, "  http-request set-header X-Forwarded-For %%[var(txn.through)]%%[src]");
    if (handlers_proxy_console(writer))
        writer_add(writer, "  use_backend console if { var(txn.console) -m bool }");
    writer_add(writer, "  acl watch url_param(watch) -m str -i true 1");
    writer_add(writer, "  acl watch path -m reg '^/(api/[^/]+|apis/[^/]+/[^/]+)/watch/'");
    writer_add(writer, "  http-request set-var(txn.slot) " SLOT);
    writer_add(writer, "  http-request track-sc0 var(txn.slot) table load if !watch !{ "
                       "var(txn.console) -m bool }");
    writer_add(writer, "  http-request set-var-fmt(txn.backend) plain%%[var(txn.slot)]");
    writer_add(writer,
               "  http-request set-var-fmt(txn.backend) vouched%%[var(txn.slot)] if user || proxy");
    writer_add(writer, "  use_backend relay if { fc_http_major 2 } !METH_GET");
    writer_add(writer, "  use_backend %%[var(txn.backend)]");
}

/* When a server dies before it answers, HAProxy tells an HTTP/2 client that its request was refused
 * and is safe to send again. The first request of an HTTP/1.1 connection gets 502 instead. So a
 * write over HTTP/2 goes once more through HAProxy, on a connection of its own. */
static void write_relay(struct writer *writer)
{
    writer_add(writer, "backend relay\n  http-reuse never\n  option http-server-close");
    writer_add(writer, "  http-request set-header " RELAY_HEADER " %%[var(txn.backend)]");
    writer_add(writer, "  server relay unix@" RELAY_SOCKET);
    writer_add(writer, "frontend relayed\n  bind unix@" RELAY_SOCKET " mode 600");
    writer_add(writer, "  http-request set-var(txn.backend) req.hdr(" RELAY_HEADER ")");
    writer_add(writer, "  http-request del-header " RELAY_HEADER);
    writer_add(writer, "  use_backend %%[var(txn.backend)]");
}

static void write_backends(struct writer *writer)
{
    const struct front_door_plan *door = &writer->plan->door;
    const struct door_facts *facts = writer->facts;
    const char *const console = CONSOLE_SERVICE "." CONSOLE_NAMESPACE ".svc";
    writer_add(writer, "backend load\n  stick-table type integer size %d store conn_cur",
               DOOR_SLOTS);
    /* HTTP/1.1, which upgrades need. */
    for (int slot = 0; slot < DOOR_SLOTS; slot++)
        for (size_t i = 0; i < DOOR_BACKENDS; i++)
            writer_add(writer,
                       "backend %s%d\n  server apiserver %s:%d ssl verify required "
                       "ca-file " DOOR_SERVER_AUTHORITY " sni str(%s) verifyhost %s no-ssl-reuse%s",
                       door_backends[i], slot, door->slots[slot], door->address.port,
                       facts->server_name, facts->server_name, i > 0 ? " crt " DOOR_IDENTITY : "");
    if (handlers_proxy_console(writer))
        writer_add(writer,
                   "backend console\n  retries 1\n  server console %s:%d ssl verify required "
                   "ca-file " DOOR_CONSOLE_AUTHORITY " sni str(%s) verifyhost %s",
                   facts->console_service.host, facts->console_service.port, console, console);
}

/* Of two that fit, HAProxy prefers the one with an ECDSA key, and Go the one with the exact name.
 */
static void exclude_exact_names(const struct front_door_plan *door,
                                const struct door_certificate *own, const char *domain,
                                struct buffer *list)
{
    FOR_EACH(other, &door->certificates)
        FOR_EACH(name, &other->names)
            if (other != own && **name != '*' && text_equal_any_case(strchr(*name, '.'), domain))
                buffer_format(list, " !%s", *name);
}

/* The first is the default, and must claim no name from the others. */
static const char *list_certificates(struct arena *arena, const struct front_door_plan *door)
{
    struct buffer list = {0};
    for (size_t i = 0; i < door->certificates.count; i++) {
        const struct door_certificate *entry = &door->certificates.items[i];
        buffer_format(&list, DOOR_CERTIFICATE_PATTERN " %s", i,
                      i == 0 ? "!*" : texts_join(arena, &entry->names, " "));
        FOR_EACH(name, &entry->names)
            if (**name == '*')
                exclude_exact_names(door, entry, *name + 1, &list);
        buffer_add_text(&list, "\n");
    }
    return buffer_finish(arena, &list);
}

struct haproxy_config haproxy_configure(struct arena *arena, const struct plan *plan,
                                        const struct door_facts *facts)
{
    struct writer writer = {arena, plan, facts, {0}};
    write_preamble(&writer);
    write_frontend(&writer);
    write_relay(&writer);
    write_backends(&writer);
    return (struct haproxy_config){writer.lines, list_certificates(arena, &plan->door)};
}

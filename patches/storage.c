#include "patches/storage.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <string.h>

static bool read_flag_file(struct arena *arena, const struct plan *plan, const char *flag,
                           const char **content, struct error *err)
{
    const char *path = plan_text(plan, flag);
    *content = NULL;
    return !path || file_read_text(arena, path, content, err);
}

static bool read_credentials(struct arena *arena, const struct plan *plan, struct http_peer *peer,
                             struct error *err)
{
    return read_flag_file(arena, plan, "etcd-cafile", &peer->authority, err) &&
           read_flag_file(arena, plan, "etcd-certfile", &peer->certificate, err) &&
           read_flag_file(arena, plan, "etcd-keyfile", &peer->key, err);
}

/* Like etcd's own client, this takes a bare host and port for TLS when there are credentials. */
static bool parse_server(struct arena *arena, const struct plan *plan, const char *text,
                         struct url *url)
{
    bool has_tls = plan_flag(plan, "etcd-cafile") || plan_flag(plan, "etcd-certfile");
    if (!strstr(text, "://"))
        text = arena_format(arena, "%s://%s", has_tls ? "https" : "http", text);
    return address_parse_http_url(arena, text, url);
}

static const char *format_url(struct arena *arena, struct url url)
{
    return arena_format(arena, "%s://%s", url.scheme, address_format(arena, url.address));
}

const struct value *storage_find_embedded(struct arena *arena, const struct plan *plan,
                                          struct url *url)
{
    struct values servers = plan_items(arena, plan, "etcd-servers");
    FOR_EACH(server, &servers)
        if (plan->etcd.wanted && parse_server(arena, plan, server->text, url) &&
            url->address.port == plan->etcd.clients.bound.port)
            return server;
    return NULL;
}

struct texts storage_list_named(struct arena *arena, const struct plan *plan)
{
    struct values servers = plan_items(arena, plan, "etcd-servers");
    struct texts urls = {0};
    struct url url;
    FOR_EACH(server, &servers)
        if (parse_server(arena, plan, server->text, &url))
            texts_add(arena, &urls, format_url(arena, url));
    return urls;
}

static const char *embedded_url(struct arena *arena, const struct plan *plan)
{
    struct url url;
    return storage_find_embedded(arena, plan, &url) ? format_url(arena, url)
                                                    : arena_copy(arena, plan->etcd.clients.url);
}

struct texts storage_list_urls(struct arena *arena, const struct plan *plan)
{
    return plan->etcd.wanted ? texts_of(arena, embedded_url(arena, plan))
                             : storage_list_named(arena, plan);
}

const char *storage_embedded_address(struct arena *arena, const struct plan *plan)
{
    return plan->etcd.wanted ? address_format(arena, address_to_dial(plan->etcd.clients.bound))
                             : NULL;
}

bool storage_read_embedded(struct arena *arena, const struct plan *plan, struct http_peer *peer,
                           struct error *err)
{
    *peer = (struct http_peer){.url = embedded_url(arena, plan),
                               .dial = storage_embedded_address(arena, plan)};
    return read_credentials(arena, plan, peer, err);
}

static bool read_peers(struct arena *arena, const struct plan *plan, struct texts urls,
                       const char *dial, struct etcd_endpoints *endpoints, struct error *err)
{
    struct http_peer peer = {.dial = dial};
    if (!read_credentials(arena, plan, &peer, err))
        return false;
    *endpoints = (struct etcd_endpoints){0};
    FOR_EACH(url, &urls) {
        peer.url = *url;
        LIST_APPEND(arena, endpoints, peer);
    }
    return true;
}

bool storage_read_endpoints(struct arena *arena, const struct plan *plan,
                            struct etcd_endpoints *endpoints, struct error *err)
{
    return read_peers(arena, plan, storage_list_named(arena, plan), NULL, endpoints, err);
}

bool storage_read_members(struct arena *arena, const struct plan *plan,
                          struct etcd_endpoints *members, struct error *err)
{
    return read_peers(arena, plan, storage_list_urls(arena, plan),
                      storage_embedded_address(arena, plan), members, err);
}

bool storage_run_reading(struct worker_job *job, struct error *err)
{
    job->data = arena_alloc(&job->arena, sizeof(struct etcd_endpoints));
    return storage_read_endpoints(&job->arena, job->input, job->data, err);
}

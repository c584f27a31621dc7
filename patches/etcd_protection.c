#include "patches/etcd_protection.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/privacy.h"
#include "lib/base/text.h"
#include "lib/net/pem.h"
#include "lib/net/pki.h"
#include "patches/storage.h"

#define WAIVER "etcd-authentication"
#define FOLDER "davit-tls"
#define CERTIFICATE "etcd.crt"
#define KEY "etcd.key"

enum {
    LIFE_DAYS = 100 * 365
};

/* The peers' port serves etcd's whole API too, so each of the two needs the same. */
struct side {
    const char *section;
    const char *prefix; /* of its flags for TLS */
    const char *url_flags;
};

static const struct side client_side = {"servingInfo", "",
                                        "listen-client-urls advertise-client-urls"};
static const struct side peer_side = {"peerServingInfo", "peer-",
                                      "listen-peer-urls initial-advertise-peer-urls"};

static const char *own_path(struct arena *arena, const struct plan *plan, const char *name)
{
    const char *data = path_absolute(arena, plan_etcd_value(plan, "data-dir")->text);
    return path_resolve(arena, path_resolve(arena, data, FOLDER), name);
}

static struct value own_file(struct plan *plan, const char *name)
{
    return (struct value){
        own_path(plan->arena, plan, name), {.path = "davit: it protects the embedded etcd"}, true};
}

static void set_etcd_flag(struct plan *plan, const char *prefix, const char *flag,
                          struct value value)
{
    const char *name = arena_format(plan->arena, "%s%s", prefix, flag);
    FOR_EACH(each, &plan->etcd.flags) {
        if (text_equal(each->name, name)) {
            each->value = value;
            return;
        }
    }
    LIST_APPEND(plan->arena, &plan->etcd.flags, {name, value});
}

static void set_server_flag(struct plan *plan, const char *name, struct value value)
{
    struct flag *flag = plan_open_flag(plan, name, value.origin);
    flag->origin = value.origin;
    flag->values = (struct values){0};
    LIST_APPEND(plan->arena, &flag->values, value);
}

static bool is_open(struct plan *plan, const struct side *side)
{
    return !plan_etcd_value(plan, arena_format(plan->arena, "%strusted-ca-file", side->prefix));
}

/* False if it cannot be protected: there is an `obstacle`, or others are meant to reach it. */
static bool protect(struct plan *plan, const struct side *side, struct etcd_listener *listener,
                    const char *obstacle)
{
    struct arena *arena = plan->arena;
    const char *address = address_format(arena, listener->bound);
    bool is_local = address_is_loopback(listener->bound.host);
    if (obstacle || !is_local) {
        findings_add(
            &plan->findings, FATE_UNENFORCED, listener->origin,
            "etcd asks for no client certificate on %s, so anyone who reaches it can read "
            "and change every Secret; set certFile, keyFile and clientCA in etcdConfig.%s, "
            "or %s",
            address, side->section, is_local ? obstacle : "bind it to loopback")
            ->name = WAIVER;
        return false;
    }
    struct value certificate = own_file(plan, CERTIFICATE);
    struct texts url_flags = texts_split(arena, side->url_flags, " ");
    listener->url = arena_format(arena, "https://%s", address);
    FOR_EACH(flag, &url_flags)
        set_etcd_flag(plan, "", *flag, (struct value){listener->url, listener->origin, false});
    set_etcd_flag(plan, side->prefix, "cert-file", certificate);
    set_etcd_flag(plan, side->prefix, "key-file", own_file(plan, KEY));
    set_etcd_flag(plan, side->prefix, "trusted-ca-file", certificate);
    set_etcd_flag(plan, side->prefix, "client-cert-auth",
                  (struct value){"true", certificate.origin, false});
    plan->etcd.has_own_certificate = true;
    return true;
}

/* kube-apiserver has one set of credentials for all its etcds, so it must have no other. */
static bool is_only_etcd(struct plan *plan)
{
    struct texts urls = storage_list_named(plan->arena, plan);
    struct url own;
    struct url url;
    bool is_only = !plan_flag(plan, "etcd-servers-overrides") &&
                   address_parse_url(plan->arena, plan->etcd.clients.url, &own);
    FOR_EACH(text, &urls)
        is_only = is_only && address_parse_url(plan->arena, *text, &url) &&
                  url.address.port == plan->etcd.clients.bound.port &&
                  (address_is_loopback(url.address.host) || address_is_wildcard(url.address.host) ||
                   text_equal_any_case(url.address.host, own.address.host));
    return is_only;
}

static void protect_clients(struct plan *plan)
{
    struct etcd_listener *clients = &plan->etcd.clients;
    struct url url;
    const struct value *server = storage_find_embedded(plan->arena, plan, &url);
    if (!server || !protect(plan, &client_side, clients,
                            is_only_etcd(plan) ? NULL : "give kube-apiserver no other etcd"))
        return;
    set_server_flag(plan, "etcd-servers", (struct value){clients->url, server->origin, false});
    set_server_flag(plan, "etcd-cafile", own_file(plan, CERTIFICATE));
    set_server_flag(plan, "etcd-certfile", own_file(plan, CERTIFICATE));
    set_server_flag(plan, "etcd-keyfile", own_file(plan, KEY));
    findings_add(&plan->findings, FATE_TRANSLATED, plan->etcd.origin,
                 "with no clientCA, etcd and kube-apiserver use a certificate of davit's own");
}

void etcd_protection_plan(struct plan *plan)
{
    struct etcd_listener *peers = &plan->etcd.peers;
    if (!plan_etcd_value(plan, "data-dir"))
        return;
    if (is_open(plan, &client_side))
        protect_clients(plan);
    if (is_open(plan, &peer_side) && protect(plan, &peer_side, peers, NULL))
        set_etcd_flag(plan, "", "initial-cluster",
                      (struct value){arena_format(plan->arena, "%s=%s",
                                                  plan_etcd_value(plan, "name")->text, peers->url),
                                     peers->origin, false});
}

static bool suits(struct arena *arena, const struct plan *plan, const struct texts *hosts)
{
    struct identity kept;
    struct error err;
    bool is_good =
        file_read_text(arena, own_path(arena, plan, CERTIFICATE), &kept.certificate, &err) &&
        file_read_text(arena, own_path(arena, plan, KEY), &kept.key, &err) &&
        pem_key_matches(kept.certificate, kept.key);
    FOR_EACH(host, hosts)
        is_good = is_good && !pem_lacks_host(kept.certificate, *host);
    return is_good;
}

bool etcd_protection_install(const struct plan *plan, struct error *err)
{
    if (!plan->etcd.has_own_certificate)
        return true;
    AUTO_ARENA struct arena arena = {0};
    struct certificate_request request = {.common_name = "davit-etcd",
                                          .hosts = texts_split(&arena, "localhost 127.0.0.1", " "),
                                          .uses = USE_SERVER | USE_CLIENT,
                                          .days = LIFE_DAYS};
    texts_add_once(&arena, &request.hosts, plan->etcd.clients.bound.host);
    texts_add_once(&arena, &request.hosts, plan->etcd.peers.bound.host);
    const char *key = own_path(&arena, plan, KEY);
    const char *folder = path_folder(&arena, key);
    struct identity made;
    if (!file_make_folders(folder, 0700, err) || !privacy_ensure(folder, err))
        return false;
    return suits(&arena, plan, &request.hosts) ||
           (pki_issue(&arena, &request, &made, err) && file_replace(key, made.key, err) &&
            file_replace(own_path(&arena, plan, CERTIFICATE), made.certificate, err));
}

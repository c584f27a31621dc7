#include "flags/translate.h"

#include "lib/base/text.h"

/* etcd has two sockets, and spells the flags for them almost alike. */
struct side {
    const char *section;
    const char *address_field;
    const char *listen_flag;
    const char *advertise_flag;
    const char *tls_prefix;
    int default_port;
};

static const struct side client_side = {
    "servingInfo", "address", "listen-client-urls", "advertise-client-urls", "", 2379,
};
static const struct side peer_side = {
    "peerServingInfo", "peerAddress", "listen-peer-urls", "initial-advertise-peer-urls",
    "peer-",           2380,
};

/* The member's name in every data folder that OpenShift made. */
static const char member_name[] = "openshift.local";

static const struct setting *etcd_field(const struct plan *plan, const char *section,
                                        const char *name)
{
    return config_field(plan->config, arena_format(plan->arena, "etcdConfig.%s%s%s", section,
                                                   *section ? "." : "", name));
}

static void add_flag(struct plan *plan, const char *prefix, const char *flag, const char *value,
                     struct origin origin)
{
    if (value)
        LIST_APPEND(
            plan->arena, &plan->etcd.flags,
            {arena_format(plan->arena, "%s%s", prefix, flag), {.text = value, .origin = origin}});
}

/* Leaves `*address` as it is when the setting is unset. */
static void read_address(struct plan *plan, const struct setting *setting, bool must_be_ip,
                         struct address *address)
{
    struct address given = {"", 0};
    if (!setting->node)
        return;
    bool parsed = address_parse(plan->arena, setting_text(setting), &given);
    if (must_be_ip)
        given = address_to_bind(given);
    if (parsed && given.port && (must_be_ip ? address_is_ip(given.host) : *given.host != '\0'))
        *address = given;
    else
        findings_add(&plan->findings, FATE_INVALID, setting->origin,
                     "\"%.80s\" is not %s and a port; write it like 127.0.0.1:%d",
                     setting_text(setting), must_be_ip ? "an IP address" : "a host", address->port);
}

/* Returns the URL scheme. */
static const char *add_tls(struct plan *plan, const struct side *side)
{
    const struct setting *certificate = etcd_field(plan, side->section, "certFile");
    const struct setting *key = etcd_field(plan, side->section, "keyFile");
    const struct setting *authority = etcd_field(plan, side->section, "clientCA");
    const struct setting *any = certificate->node ? certificate : key->node ? key : authority;
    if (any->node && !(certificate->node && key->node))
        findings_add(&plan->findings, FATE_INVALID, any->origin,
                     "TLS for etcd needs both certFile and keyFile; set them");
    const char *prefix = side->tls_prefix;
    add_flag(plan, prefix, "cert-file", setting_text(certificate), certificate->origin);
    add_flag(plan, prefix, "key-file", setting_text(key), key->origin);
    add_flag(plan, prefix, "trusted-ca-file", setting_text(authority), authority->origin);
    add_flag(plan, prefix, "client-cert-auth", authority->node ? "true" : NULL, authority->origin);
    return certificate->node ? "https" : "http";
}

static struct etcd_listener add_listener(struct plan *plan, const struct side *side,
                                         struct origin fallback)
{
    struct arena *arena = plan->arena;
    const struct setting *bind = etcd_field(plan, side->section, "bindAddress");
    const struct setting *advertise = etcd_field(plan, "", side->address_field);
    struct address advertised = {"127.0.0.1", side->default_port};
    read_address(plan, advertise, false, &advertised);
    struct etcd_listener listener = {.bound = {"127.0.0.1", advertised.port}};
    read_address(plan, bind, true, &listener.bound);
    if (!advertise->node)
        advertised = address_to_dial(listener.bound);
    listener.origin = bind->node ? bind->origin : advertise->node ? advertise->origin : fallback;

    const char *scheme = add_tls(plan, side);
    listener.url = arena_format(arena, "%s://%s", scheme, address_format(arena, advertised));
    add_flag(plan, "", side->listen_flag,
             arena_format(arena, "%s://%s", scheme, address_format(arena, listener.bound)),
             listener.origin);
    add_flag(plan, "", side->advertise_flag, listener.url,
             advertise->node ? advertise->origin : listener.origin);
    return listener;
}

static const struct setting *first_etcd_setting(const struct config *config)
{
    for (size_t row = 0; row < field_count; row++)
        if (config->fields[row].node && text_after(fields[row].paths[KIND_MASTER], "etcdConfig."))
            return &config->fields[row];
    return NULL;
}

void etcd_translate(struct plan *plan)
{
    const struct setting *first = first_etcd_setting(plan->config);
    if (!first)
        return;
    struct origin section = {first->origin.file, first->origin.line, "etcdConfig"};
    const struct setting *storage = etcd_field(plan, "", "storageDirectory");
    if (!storage->node)
        findings_add(&plan->findings, FATE_INVALID, section,
                     "storageDirectory is not set; name the folder for etcd's data");

    struct embedded_etcd *etcd = &plan->etcd;
    etcd->wanted = true;
    etcd->origin = section;
    add_flag(plan, "", "name", member_name, section);
    add_flag(plan, "", "data-dir", setting_text(storage), storage->origin);
    etcd->clients = add_listener(plan, &client_side, section);
    etcd->peers = add_listener(plan, &peer_side, section);
    add_flag(plan, "", "initial-cluster",
             arena_format(plan->arena, "%s=%s", member_name, etcd->peers.url), etcd->peers.origin);
    if (!plan_flag(plan, "etcd-servers"))
        plan_set_text(plan, "etcd-servers", LEVEL_FIELD, etcd->clients.origin, etcd->clients.url);
}

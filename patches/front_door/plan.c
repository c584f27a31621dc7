#include "patches/front_door/plan.h"

#include "lib/base/text.h"

#include <string.h>

#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

static const struct origin own = {.path = "davit: --front-door"};

static void add_value(struct plan *plan, const char *flag, const char *text)
{
    struct values *values = &plan_open_flag(plan, flag, own)->values;
    LIST_APPEND(plan->arena, values, {text, own, true});
}

static void replace_value(struct plan *plan, const char *flag, const char *text)
{
    plan_open_flag(plan, flag, own)->values = (struct values){0};
    add_value(plan, flag, text);
}

static void take_address(struct plan *plan)
{
    struct front_door_plan *door = &plan->door;
    const struct value *bind = plan_value(plan, "bind-address");
    const char *host = bind ? bind->text : "0.0.0.0";
    door->address = (struct address){host, plan_secure_port(plan)};
    door->origin = bind ? bind->origin : own;
    /* Two doors may share a port on different addresses, so their servers must not share these. */
    unsigned hash = (unsigned)text_hash(host);
    for (unsigned slot = 0; slot < DOOR_SLOTS; slot++)
        door->slots[slot] =
            arena_format(plan->arena, "127.77.%u.%u", hash % 256, hash / 256 % 100 * 2 + 1 + slot);
    if (text_after(host, "127.77."))
        findings_add(&plan->findings, FATE_INVALID, door->origin,
                     "the front door keeps " DOOR_PRIVATE_NETWORK
                     " for itself; choose another address");
    if (!plan_flag(plan, "advertise-address") && !address_is_wildcard(host) &&
        !address_is_loopback(host))
        add_value(plan, "advertise-address", host);
    replace_value(plan, "bind-address", door->slots[0]);
    replace_value(plan, "permit-port-sharing", "true"); /* with a door on a wildcard address */
}

static bool is_named_earlier(const struct front_door_plan *door, const char *name)
{
    FOR_EACH(entry, &door->certificates)
        if (texts_has(&entry->names, name))
            return true;
    return false;
}

static void take_named_certificate(struct plan *plan, const struct value *value)
{
    struct arena *arena = plan->arena;
    size_t length = strcspn(value->text, ":");
    struct texts paths = texts_split(arena, arena_slice(arena, value->text, length), ",");
    struct texts names =
        texts_split(arena, value->text + length + (value->text[length] != '\0'), ", ");
    if (paths.count != 2)
        return;
    struct door_certificate entry = {
        .certificate = {text_trim(arena, paths.items[0]), value->origin, false},
        .key = {text_trim(arena, paths.items[1]), value->origin, false}};
    FOR_EACH(name, &names) {
        if (address_is_ip(*name))
            findings_add(&plan->findings, FATE_DROPPED, value->origin,
                         "the front door chooses a certificate by name only, and a client of an IP "
                         "address sends none")
                ->subject = *name;
        else if (!address_is_name(text_after(*name, "*.") ? *name + 2 : *name))
            findings_add(&plan->findings, FATE_INVALID, value->origin,
                         "\"%.80s\" is not a host's name", *name);
        else if (!is_named_earlier(&plan->door, *name))
            texts_add(arena, &entry.names, *name);
    }
    if (names.count == 0 || entry.names.count > 0)
        LIST_APPEND(arena, &plan->door.certificates, entry);
}

static void take_certificates(struct plan *plan)
{
    const struct value *certificate = plan_value(plan, "tls-cert-file");
    const struct value *key = plan_value(plan, "tls-private-key-file");
    const struct flag *named = plan_flag(plan, "tls-sni-cert-key");
    if (certificate && key)
        LIST_APPEND(plan->arena, &plan->door.certificates,
                    {.certificate = *certificate, .key = *key});
    else
        findings_add(&plan->findings, FATE_INVALID,
                     (struct origin){plan->config->name, 0, "servingInfo.certFile"},
                     "the front door needs a serving certificate; set this and keyFile");
    for (size_t i = 0; named && i < named->values.count; i++)
        take_named_certificate(plan, &named->values.items[i]);
}

static void check_header_names(struct plan *plan, const char *flag)
{
    struct values names = plan_items(plan->arena, plan, flag);
    FOR_EACH(name, &names)
        if (name->text[strspn(name->text, TOKEN_CHARACTERS)] != '\0')
            findings_add(&plan->findings, FATE_INVALID, name->origin,
                         "\"%.80s\" is not a header name that the front door can carry; use "
                         "letters, digits and hyphens",
                         name->text);
}

static void take_identity(struct plan *plan)
{
    static const char *const header_flags[] = {
        "requestheader-username-headers", "requestheader-group-headers",
        "requestheader-uid-headers", "requestheader-extra-headers-prefix"};
    struct front_door_plan *door = &plan->door;
    const struct value *authority = plan_value(plan, "requestheader-client-ca-file");
    struct values names = plan_items(plan->arena, plan, "requestheader-allowed-names");
    for (size_t i = 0; i < COUNT_OF(header_flags); i++)
        check_header_names(plan, header_flags[i]);
    /* With no header for the user's name, that authority has no say now, and must not gain one. */
    if (authority && plan_flag(plan, "requestheader-username-headers")) {
        door->proxy_authority = *authority;
        door->proxy_names = values_to_texts(plan->arena, &names);
    }
    if (names.count > 0 || !door->proxy_authority.text)
        add_value(plan, "requestheader-allowed-names", DOOR_NAME);
    replace_value(plan, "requestheader-client-ca-file", RUNTIME_PLACEHOLDER "/" DOOR_AUTHORITIES);
    if (!plan_flag(plan, "requestheader-username-headers"))
        add_value(plan, "requestheader-username-headers", "X-Remote-User");
    if (!plan_flag(plan, "requestheader-group-headers"))
        add_value(plan, "requestheader-group-headers", "X-Remote-Group");
}

/* OpenShift's console has a certificate from the signer of services. */
static void take_console_authority(struct plan *plan)
{
    const struct setting *controllers = config_field(plan->config, "controllerConfig");
    struct setting signer = {
        .node = node_get(node_get(node_get(controllers->node, "serviceServingCert"), "signer"),
                         "certFile"),
        .origin = controllers->origin,
    };
    const struct value *clients = plan_value(plan, "client-ca-file");
    setting_read(&plan->findings, TYPE_PATH, &signer);
    if (signer.node || clients)
        plan->door.console_authority = signer.node ? signer.values.items[0] : *clients;
}

/* OpenSSL speaks them only at a level at which it also takes SHA-1 and MD5 certificates. */
static void check_tls_version(struct plan *plan)
{
    const struct value *version = plan_value(plan, "tls-min-version");
    if (version &&
        (text_equal(version->text, "VersionTLS10") || text_equal(version->text, "VersionTLS11")))
        findings_add(&plan->findings, FATE_DROPPED, version->origin,
                     "the front door speaks nothing older than TLS 1.2");
}

void door_plan(struct plan *plan)
{
    check_tls_version(plan);
    take_address(plan);
    take_certificates(plan);
    take_identity(plan);
    take_console_authority(plan);
}

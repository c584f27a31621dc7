/* The embedded etcd. */
#include "launcher/prepare/file_checks.h"
#include "launcher/supervisor/children/error_origin.h"
#include "launcher/supervisor/children/table.h"
#include "lib/base/text.h"
#include "patches/etcd_version.h"
#include "patches/storage.h"

#include <ctype.h>
#include <string.h>

enum {
    STOP_TIMEOUT_MS = 30000
};

static void check_etcd_side(struct plan *plan, const char *certificate_flag, const char *key_flag,
                            const char *authority_flag)
{
    const struct value *certificate = plan_etcd_value(plan, certificate_flag);
    const struct value *key = plan_etcd_value(plan, key_flag);
    const struct value *authority = plan_etcd_value(plan, authority_flag);
    if (certificate && certificate->generated)
        return;
    if (certificate && key)
        file_check_pair(plan, certificate, key);
    if (authority)
        file_check_authorities(plan, authority);
}

static const char *find_binary(struct plan *plan, const struct binary_settings *binaries)
{
    const char *binary = NULL;
    struct error err;
    if (!binaries_find_etcd(plan->arena, binaries, &binary, &err))
        findings_add(&plan->findings, FATE_INVALID, plan->etcd.origin, "%s", err.text);
    if (plan->profile == PROFILE_LASTING && etcd_version_loses_writes(plan->etcd.version))
        findings_add(&plan->findings, FATE_DROPPED, plan->etcd.origin,
                     "%s is etcd %s, which can lose an acknowledged write in a crash; use 3.4.21, "
                     "3.5.5 or later, as scripts/setup installs",
                     binary, plan->etcd.version);
    const char *doubt = binary ? binaries_doubt_etcd(plan->arena, binaries, binary) : NULL;
    if (doubt)
        findings_add(&plan->findings, FATE_DROPPED, (struct origin){0}, "%s", doubt);
    return binary;
}

static const char *prepare(const struct child_type *type, struct planning *planning,
                           const struct binary_settings *binaries)
{
    (void)type;
    struct plan *plan = planning->plan;
    if (!plan->etcd.wanted)
        return NULL;
    check_etcd_side(plan, "cert-file", "key-file", "trusted-ca-file");
    check_etcd_side(plan, "peer-cert-file", "peer-key-file", "peer-trusted-ca-file");

    const struct value *data = plan_etcd_value(plan, "data-dir");
    if (data)
        file_check_writable(&plan->findings, data);

    struct url url;
    const struct value *server = storage_find_embedded(plan->arena, plan, &url);
    bool serves_tls = plan_etcd_value(plan, "cert-file") != NULL;
    if (server && text_equal(url.scheme, "https") != serves_tls)
        findings_add(&plan->findings, FATE_INVALID, server->origin,
                     "is %s, but etcdConfig.servingInfo has %s certFile; make them agree",
                     url.scheme, serves_tls ? "a" : "no");
    const struct value *authority = plan_etcd_value(plan, "trusted-ca-file");
    if (server && authority && !plan_flag(plan, "etcd-certfile"))
        findings_add(
            &plan->findings, FATE_INVALID, authority->origin,
            "makes etcd ask for a client certificate; set etcdClientInfo.certFile and keyFile");
    if (!server && plan_flag(plan, "etcd-servers"))
        findings_add(&plan->findings,
                     plan->profile == PROFILE_LASTING ? FATE_INVALID : FATE_DROPPED,
                     plan_flag(plan, "etcd-servers")->origin,
                     "no URL has port %d, so davit would run and back up an etcd that is not the "
                     "cluster's; name that port, or remove etcdConfig",
                     plan->etcd.clients.bound.port);

    return find_binary(plan, binaries);
}

static const char *variable_of(struct arena *arena, const char *flag)
{
    char *variable = arena_format(arena, "ETCD_%s=", flag);
    for (char *c = variable; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    return variable;
}

/* ETCD_ variables are how a user tunes it. But it refuses one that has a flag beside it, and a few
 * would make it something other than this one member. Images and CI jobs set ETCD_VERSION. */
static void make_command(struct arena *arena, const struct child_launch *launch,
                         struct command_line *command)
{
    struct texts hidden =
        texts_split(arena, "ETCD_CONFIG_FILE= ETCD_VERSION= ETCD_DISCOVERY ETCD_PROXY=", " ");
    command->folder = launch->plan->etcd.socket_folder;
    FOR_EACH(flag, &launch->plan->etcd.flags) {
        bool adds_socket = command->folder && text_equal(flag->name, "listen-client-urls");
        texts_add(arena, &command->arguments,
                  arena_format(arena, "--%s=%s%s", flag->name, flag->value.text,
                               adds_socket ? ",unix://" ETCD_SOCKET : ""));
        texts_add(arena, &hidden, variable_of(arena, flag->name));
    }
    command->environment = process_environment(arena, &hidden);
}

static bool read_peer(struct arena *arena, const struct child_launch *launch,
                      struct http_peer *peer, struct error *err)
{
    return storage_read_embedded(arena, launch->plan, peer, err);
}

static struct texts list_read_once(struct arena *arena, const struct child_launch *launch)
{
    struct texts paths = {0};
    FOR_EACH(flag, &launch->plan->etcd.flags)
        if (strstr(flag->name, "trusted-ca-file") && !flag->value.generated)
            texts_add_once(arena, &paths, flag->value.text);
    return paths;
}

static int64_t stop_timeout_ms(const struct plan *plan)
{
    (void)plan;
    return STOP_TIMEOUT_MS;
}

static struct error_origin find_error_origin(struct arena *arena, const struct plan *plan,
                                             const char *complaint)
{
    (void)arena;
    struct mention best = {.origin = plan->etcd.origin};
    FOR_EACH(flag, &plan->etcd.flags) {
        const char *address = strstr(flag->value.text, "://");
        error_origin_consider(&best, complaint,
                              address ? address + strlen("://") : flag->value.text,
                              flag->value.origin);
    }
    bool is_damaged = strstr(complaint, "database file") || strstr(complaint, "snapshot file") ||
                      strstr(complaint, "crc mismatch") || strstr(complaint, "invalid database");
    return (struct error_origin){
        best.origin, is_damaged ? "its data is damaged; see `davit restore`" : NULL, is_damaged};
}

static const char *explain_refusal(struct arena *arena, const struct plan *plan,
                                   const char *problem)
{
    const struct flag *servers = plan_flag(plan, "etcd-servers");
    if (!servers)
        return NULL;
    return arena_format(arena,
                        "%s: no TLS connection to etcd: %s; its certificate must name this host, "
                        "and each side's CA must have signed the other's certificate",
                        origin_format(arena, servers->origin), problem);
}

const struct child_type etcd_child = {
    .name = "etcd",
    /* Once it is up, kube-apiserver reports on its health, and a restart mends only silence. */
    .probe = {.ready = ETCD_PROBE_QUORUM,
              .healthy = ETCD_PROBE_MEMBER,
              .alive = ETCD_PROBE_MEMBER,
              .period_ms = 15000,
              .send = etcd_send_probe},
    .prepare = prepare,
    .make_command = make_command,
    .read_peer = read_peer,
    .stop_timeout_ms = stop_timeout_ms,
    .list_read_once = list_read_once,
    .find_error_origin = find_error_origin,
    .explain_refusal = explain_refusal,
};

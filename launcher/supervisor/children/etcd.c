/* The embedded etcd. */
#include "launcher/prepare/preflight_etcd.h"
#include "launcher/supervisor/children/error_origin.h"
#include "launcher/supervisor/children/table.h"
#include "lib/base/text.h"
#include "patches/storage.h"

#include <ctype.h>
#include <string.h>

enum {
    STOP_TIMEOUT_MS = 30000
};

static const char *prepare(const struct child_type *type, struct planning *planning,
                           const struct binary_settings *binaries)
{
    (void)type;
    return planning->plan->etcd.wanted ? preflight_check_etcd(planning->plan, binaries) : NULL;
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

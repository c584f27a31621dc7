/* HAProxy, as the front door. Its files are kept by launcher/front_door/. */
#include "patches/front_door/haproxy.h"
#include "launcher/supervisor/children/table.h"
#include "lib/net/local.h"

enum {
    STOP_TIMEOUT_MS = 3000
};

static const char *prepare(const struct child_type *type, struct planning *planning,
                           const struct binary_settings *binaries)
{
    (void)type;
    struct plan *plan = planning->plan;
    const char *path = NULL;
    struct error err;
    if (plan->door.wanted && !binaries_find_haproxy(plan->arena, binaries, &path, &err))
        findings_add(&plan->findings, FATE_INVALID, (struct origin){0}, "%s", err.text);
    return path;
}

static void make_command(struct arena *arena, const struct child_launch *launch,
                         struct command_line *command)
{
    command->arguments = texts_split(
        arena, "-W -db -f " DOOR_CONFIG " -S unix@" DOOR_MASTER_SOCKET ",mode,600 -C", " ");
    texts_add(arena, &command->arguments, launch->door_folder->path);
    command->environment = process_environment(arena, NULL);
}

static bool read_peer(struct arena *arena, const struct child_launch *launch,
                      struct http_peer *peer, struct error *err)
{
    (void)err;
    const struct runtime *folder = launch->door_folder;
    *peer = (struct http_peer){
        .url = "http://door",
        .socket = local_path(arena, folder->path, folder->lock, DOOR_HEALTH_SOCKET)};
    return true;
}

static int64_t stop_timeout_ms(const struct plan *plan)
{
    (void)plan;
    return STOP_TIMEOUT_MS;
}

const struct child_type haproxy_child = {
    .name = "haproxy",
    .waits_for = ROLE_BIT(ROLE_ETCD),
    .probe = {.ready = "/", .healthy = "/", .alive = "/", .period_ms = 15000},
    .prepare = prepare,
    .make_command = make_command,
    .reloads_itself = true,
    .read_peer = read_peer,
    .stop_timeout_ms = stop_timeout_ms,
};

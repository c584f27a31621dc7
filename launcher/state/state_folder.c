#include "launcher/state/state_folder.h"

#include "launcher/state/runtime_folder.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/privacy.h"
#include "lib/base/text.h"
#include "lib/kube/api.h"
#include "lib/net/local.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define SOCKET_NAME "status.sock"
#define SYSTEM_STATE "/var/lib/davit"
#define FORMAT "1\n"

enum {
    ANSWER_TIMEOUT_MS = 10000
};

static bool check_format(struct state_folder *folder, struct error *err)
{
    AUTO_BUFFER struct buffer format = {0};
    const char *path = path_resolve(&folder->arena, folder->path, STATE_FORMAT_FILE);
    if (!file_is_regular(path))
        return file_rewrite(path, FORMAT, err);
    if (!file_read(path, &format, err))
        return false;
    return text_equal(buffer_text(&format), FORMAT) ||
           error_set(err,
                     "%s names a format that this davit does not know, most likely a newer one's",
                     path);
}

/* The entries too, as one may have been put there while the folder was open, or a pod's fsGroup may
 * have opened it. */
bool state_folder_check(const char *path, bool tightens, struct error *err)
{
    static const char *const names[] = {STATE_FORMAT_FILE, DATA_RECORD_FILE, DOOR_AUTHORITY_FILE,
                                        CLUSTERS_FOLDER};
    bool (*check)(const char *, struct error *) = tightens ? privacy_ensure : privacy_check_owner;
    AUTO_ARENA struct arena arena = {0};
    bool is_private = check(path, err);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        is_private = is_private && check(path_resolve(&arena, path, names[i]), err);
    return is_private;
}

static bool lock(struct state_folder *folder, const char *path, struct error *err)
{
    if (!file_make_folders(path, 0700, err) || !state_folder_check(path, true, err))
        return false;
    folder->lock = file_lock_folder(path, false);
    if (folder->lock < 0)
        return errno == EWOULDBLOCK
                   ? error_set(err, "another davit holds %s (see `davit status`)", path)
                   : error_system(err, "lock %s", path);
    folder->path = path;
    if (access(path, W_OK) != 0)
        return error_system(err, "write %s", path);
    folder->was_abandoned = unlinkat(folder->lock, SOCKET_NAME, 0) == 0;
    return check_format(folder, err);
}

bool state_folder_claim(struct state_folder *folder, const struct folder_settings *settings,
                        struct error *err)
{
    struct arena *arena = &folder->arena;
    const char *path = folders_state(arena, settings);
    if (!path) {
        struct runtime_base base = folders_runtime(arena, settings);
        if (!runtime_prepare_base(base, err))
            return error_set(err, "runtime folder: %s; choose another with --runtime-dir",
                             err->text);
        path = folders_temporary_state(arena, settings);
        folder->is_temporary = true;
        folder->base = base;
    }
    return lock(folder, path, err) ||
           error_set(err, "state folder: %s; choose another with --state-dir", err->text);
}

bool state_folder_serve(const struct state_folder *folder, struct event_base *loop,
                        struct server_handler handler, struct server **server, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    return server_start_local(loop, local_path(&arena, folder->path, folder->lock, SOCKET_NAME),
                              handler, server, err) ||
           error_set(err, "state folder %s: %s; choose another with --state-dir", folder->path,
                     err->text);
}

void state_folder_release(struct state_folder *folder)
{
    if (folder->path) {
        unlinkat(folder->lock, SOCKET_NAME, 0);
        if (folder->is_temporary) {
            unlinkat(folder->lock, STATE_FORMAT_FILE, 0);
            unlinkat(folder->lock, DATA_RECORD_FILE, 0);
            rmdir(folder->path);
        }
        file_close(&folder->lock);
    }
    if (folder->is_temporary && folder->base.is_ours)
        rmdir(folder->base.path);
    arena_clear(&folder->arena);
    *folder = (struct state_folder){0};
}

const char *state_folder_find_running(struct arena *arena, const struct folder_settings *settings)
{
    const char *own = folders_held_state(arena, settings);
    AUTO_CLOSE int folder = open(own, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int trial =
        folder < 0 ? -1 : local_connect(local_path(arena, own, folder, SOCKET_NAME));
    if (settings->state || trial >= 0 || !file_is_folder(SYSTEM_STATE))
        return own;
    log_info("you run no davit of your own, so asking the system service in " SYSTEM_STATE);
    return SYSTEM_STATE;
}

bool state_folder_ask(const char *path, const char *route, json_t **answer, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct http_peer peer = {.url = "http://davit",
                             .socket = local_path(&arena, path, fd, SOCKET_NAME)};
    AUTO_CLOSE int trial = fd < 0 ? -1 : local_connect(peer.socket);
    if (trial < 0)
        return errno == ENOENT || errno == ECONNREFUSED
                   ? error_set(err,
                               "no davit holds %s; name the folder of another with --state-dir",
                               path)
                   : error_set(err, "%s: %s; run this as root, or as the user that davit runs as",
                               path, strerror(errno));
    struct api_request request = {.path = route, .timeout_ms = ANSWER_TIMEOUT_MS};
    return api_fetch(&peer, request, answer, err) ||
           error_prefix(err, "the davit that holds %s does not answer", path);
}

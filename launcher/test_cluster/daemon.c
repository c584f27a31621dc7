#include "launcher/test_cluster/daemon.h"

#include "launcher/init/scaffold.h"
#include "launcher/state/runtime_folder.h"
#include "launcher/supervisor/supervisor.h"
#include "launcher/test_cluster/cluster_defaults.h"
#include "launcher/test_cluster/cluster_log.h"
#include "launcher/test_cluster/control_server.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/net/local.h"
#include "lib/net/port.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* All that the daemon keeps of the command's descriptors. */
enum inherited {
    INHERITED_INPUT,
    INHERITED_OUTPUT,
    INHERITED_ERROR,
    INHERITED_LOCK,
    INHERITED_SOCKET,
    INHERITED_EVENTS,
    INHERITED_COUNT,
};

struct daemon {
    struct cluster_log log;
    int64_t idle_ms;
    struct control_server *server; /* while there is a loop */
    bool was_kept;
};

static bool write_files(struct arena *arena, const struct cluster *cluster,
                        const struct cluster_spec *spec, struct run_settings *settings,
                        struct error *err)
{
    struct scaffold_request request = {.data_folder = SCAFFOLD_ETCD_FOLDER};
    struct scaffold scaffold;
    for (size_t i = 0; i < SCAFFOLD_PORTS; i++)
        if (!port_reserve(&request.ports[i], err))
            return false;
    if (!port_reserve(&settings->webhook_port, err) ||
        !scaffold_make(arena, &request, &scaffold, err) ||
        !file_make_folders(cluster_file(arena, cluster, "pki"), 0700, err))
        return false;
    FOR_EACH(file, &scaffold)
        if (!file_create(cluster_file(arena, cluster, file->name), file->text, 0600, err))
            return false;

    settings->plan.configs = (struct texts){0};
    texts_add(arena, &settings->plan.configs, cluster_file(arena, cluster, SCAFFOLD_CONFIG));
    FOR_EACH(overlay, &spec->overlays) {
        const char *copy =
            arena_format(arena, "%s/piped-%zu.yaml", cluster->folder, settings->plan.configs.count);
        if (!overlay->path && !file_create(copy, overlay->text, 0600, err))
            return false;
        texts_add(arena, &settings->plan.configs, overlay->path ? overlay->path : copy);
    }
    return true;
}

static void on_open(struct event_base *loop, void *context)
{
    struct daemon *daemon = context;
    daemon->server = control_server_start(loop, INHERITED_SOCKET, daemon->idle_ms);
}

static void on_child_start(const char *name, void *context)
{
    cluster_log_record_child(&((struct daemon *)context)->log, name);
}

static void on_state(const json_t *state, void *context)
{
    control_server_publish(((struct daemon *)context)->server, state);
}

static void on_close(void *context)
{
    struct daemon *daemon = context;
    if (!daemon->server)
        return;
    daemon->was_kept = control_server_is_kept(daemon->server);
    control_server_free(STEAL(daemon->server));
}

static int supervise(const struct cluster *cluster, const struct cluster_spec *spec,
                     struct daemon *daemon)
{
    AUTO_ARENA struct arena arena = {0};
    struct run_settings settings = *spec->settings;
    struct error err;
    settings.folders.cache = folders_cache(&arena, &spec->settings->folders);
    settings.folders.state = cluster_file(&arena, cluster, "state");
    if (runtime_path_is_usable(cluster->folder))
        settings.folders.runtime = cluster->folder;
    if (!write_files(&arena, cluster, spec, &settings, &err)) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }

    struct supervisor_owner owner = {on_open, on_child_start, on_state, on_close, daemon};
    AUTO_STARTUP struct startup startup = {0};
    if (!startup_prepare(&startup, &settings, cluster_defaults_adjust_plan))
        return EXIT_FAILURE;
    /* A replacement reads its files while the command that claimed the last one is running. */
    if (cluster->pool_size > 0 && !cluster_spec_is_current(spec)) {
        log_error("a config or a manifest changed while the cluster was being made; try again");
        return EXIT_FAILURE;
    }
    cluster_defaults_set_environment();
    return supervisor_run(&startup, &settings, &owner);
}

static int run_daemon(const struct cluster *cluster, const struct cluster_spec *spec)
{
    struct daemon daemon = {.log = {INHERITED_ERROR, INHERITED_EVENTS},
                            .idle_ms = cluster->pool_idle_ms};
    cluster_log_record_problems(&daemon.log);
    int status = supervise(cluster, spec, &daemon);
    /* With nobody there to be told why, the log is left for the next command to quote. */
    if (status == EXIT_SUCCESS || !daemon.was_kept) {
        AUTO_ARENA struct arena arena = {0};
        cluster_remove(cluster->folder);
        rmdir(path_folder(&arena, cluster->folder));
    }
    return status;
}

/* A CI runner waits for every pipe that it gave a step to close, so none may stay open here. */
static bool detach(int *descriptors)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int i = 0; i < INHERITED_COUNT; i++)
        descriptors[i] = fcntl(descriptors[i], F_DUPFD, INHERITED_COUNT);
    for (int i = 0; i < INHERITED_COUNT; i++)
        if (dup3(descriptors[i], i, i > INHERITED_ERROR ? O_CLOEXEC : 0) < 0)
            return false;
    closefrom(INHERITED_COUNT);
    unsetenv("NOTIFY_SOCKET");
    /* Again, so that the kernel names this process as the one that listens. */
    return listen(INHERITED_SOCKET, SOMAXCONN) == 0;
}

static bool spawn(const struct cluster *cluster, const struct cluster_spec *spec, int *descriptors,
                  struct error *err)
{
    pid_t pid = fork();
    if (pid == 0) {
        pid_t daemon = setsid() < 0 ? -1 : fork();
        if (daemon == 0 && detach(descriptors))
            _exit(run_daemon(cluster, spec));
        _exit(daemon > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = 0;
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_system(err, "start the cluster's process");
    return status == 0 || error_set(err, "start the cluster's process: out of memory or processes");
}

static bool start(const struct cluster_spec *spec, const struct cluster *cluster, int lock,
                  struct control_client *owner, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLUSTER_LOG struct cluster_log log = {-1, -1};
    AUTO_CLOSE int socket = local_listen(local_path(&arena, cluster->folder, lock, CLUSTER_SOCKET));
    if (nothing < 0 || socket < 0 || !cluster_log_create(cluster->folder, &log) ||
        (owner &&
         (!control_client_open(owner, cluster) || !control_client_send(owner, CONTROL_HOLD))))
        return error_system(err, "set up %s", cluster->folder);
    int inherited[INHERITED_COUNT] = {nothing, log.text, log.text, lock, socket, log.events};
    return spawn(cluster, spec, inherited, err);
}

bool daemon_start(const struct registry *registry, const struct cluster_spec *spec,
                  struct cluster *cluster, struct control_client *owner, struct error *err)
{
    AUTO_CLOSE int lock = -1;
    cluster->key = spec->key;
    cluster->folder = NULL;
    if (registry_add(registry, cluster, &lock, err) && start(spec, cluster, lock, owner, err))
        return true;
    if (cluster->folder)
        cluster_remove(cluster->folder);
    return false;
}

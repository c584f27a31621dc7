#include "launcher/test_cluster/daemon.h"

#include "launcher/test_cluster/cluster_owner.h"
#include "launcher/test_cluster/control_server.h"
#include "lib/base/file.h"
#include "lib/net/local.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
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
    fflush(stdout); /* or the daemon's exit would write the same text again */
    pid_t pid = fork();
    if (pid == 0) {
        pid_t daemon = setsid() < 0 ? -1 : fork();
        struct cluster_log log = {INHERITED_ERROR, INHERITED_EVENTS};
        /* With exit, so that a sanitized build checks the cluster for leaks. */
        if (daemon == 0 && detach(descriptors))
            exit(cluster_owner_run(cluster, spec, log, INHERITED_SOCKET));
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

#include "launcher/test_cluster/control_client.h"

#include "launcher/test_cluster/control_server.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/net/local.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    END_PATIENCE_MS = 5000
};

static int connect_to(const struct cluster *cluster)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = open(cluster->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return local_connect(local_path(&arena, cluster->folder, folder, CLUSTER_SOCKET));
}

bool link_open(struct link *link, const struct cluster *cluster)
{
    AUTO_ARENA struct arena arena = {0};
    link_close(link);
    link->log = open(cluster_file(&arena, cluster, CLUSTER_LOG), O_RDONLY | O_CLOEXEC);
    link->socket = connect_to(cluster);
    link->is_open = true;
    return link->socket >= 0;
}

bool link_say(const struct link *link, const char *word)
{
    AUTO_FREE char *line = memory_format("%s\n", word);
    return send(link->socket, line, strlen(line), MSG_NOSIGNAL) > 0;
}

static bool take_state(const char *line, void *context)
{
    struct link *link = context;
    json_decref(link->state);
    link->state = json_loads(line, 0, NULL);
    return true;
}

enum link_event link_wait(struct link *link, int64_t deadline_ms, int interrupt)
{
    struct pollfd sources[] = {{link->socket, POLLIN, 0}, {interrupt, POLLIN, 0}};
    int left_ms = (int)MAX(0, MIN(deadline_ms - clock_now_ms(), INT_MAX));
    if (link->socket < 0)
        return LINK_ENDED;
    if (TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), left_ms)) <= 0)
        return LINK_TIMED_OUT;
    if (sources[1].revents)
        return LINK_INTERRUPTED;
    char chunk[4096];
    ssize_t length = read(link->socket, chunk, sizeof chunk);
    if (length <= 0)
        return LINK_ENDED;
    buffer_add(&link->pending, chunk, (size_t)length);
    buffer_take_lines(&link->pending, take_state, link);
    return LINK_NEWS;
}

const char *link_state(const struct link *link)
{
    return link->state ? json_text_at(link->state, "state") : "starting";
}

json_t *link_describe(const struct link *link, const struct cluster *cluster)
{
    AUTO_ARENA struct arena arena = {0};
    const char *use = cluster->is_lent ? "exec" : "up";
    const char *kubeconfig =
        cluster->is_lent ? cluster_file(&arena, cluster, CLUSTER_KUBECONFIG) : cluster->merged_into;
    return json_pack(
        "{s:s?, s:s, s:s, s:O?, s:O?, s:s?, s:o?, s:s}", "name", cluster->name, "use",
        cluster->name ? use : "pool", "state", link->state ? link_state(link) : "silent", "server",
        json_at(link->state, "server"), "serverVersion", json_at(link->state, "serverVersion"),
        "context", cluster->name ? cluster_context(&arena, cluster) : NULL, "kubeconfig",
        kubeconfig ? json_printable(kubeconfig) : NULL, "started",
        clock_date(cluster->created_ms / 1000).text);
}

void link_let_go(const struct link *link)
{
    link_say(link, LEASH_HOLD);
    shutdown(link->socket, SHUT_WR);
}

static bool has_ended_in_time(struct link *link)
{
    int64_t deadline_ms = clock_now_ms() + END_PATIENCE_MS;
    enum link_event event = LINK_NEWS;
    while (event == LINK_NEWS)
        event = link_wait(link, deadline_ms, -1);
    return event == LINK_ENDED;
}

/* The kernel says who listens, so a process that merely has the daemon's old id is safe. */
static void kill_daemon(const struct cluster *cluster)
{
    AUTO_CLOSE int fd = connect_to(cluster);
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid > 0 &&
        peer.pid != getpid())
        kill(peer.pid, SIGKILL);
}

void link_await_end(struct link *link, const struct cluster *cluster)
{
    if (!has_ended_in_time(link)) {
        kill_daemon(cluster);
        if (!has_ended_in_time(link))
            return;
    }
    /* The socket may close a moment before the lock does. */
    AUTO_CLOSE int lock = file_lock_folder(cluster->folder, link->socket >= 0);
    if (lock >= 0)
        cluster_remove(cluster->folder);
}

void link_close(struct link *link)
{
    if (link->is_open) {
        file_close(&link->socket);
        file_close(&link->log);
    }
    buffer_clear(&link->pending);
    json_decref(link->state);
    *link = (struct link){0};
}

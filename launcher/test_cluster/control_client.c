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
    END_TIMEOUT_MS = 5000
};

static int connect_to(const struct cluster *cluster)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = open(cluster->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return local_connect(local_path(&arena, cluster->folder, folder, CLUSTER_SOCKET));
}

bool control_client_open(struct control_client *client, const struct cluster *cluster)
{
    control_client_close(client);
    client->log = cluster_log_open(cluster->folder);
    client->socket = connect_to(cluster);
    client->is_open = true;
    return client->socket >= 0;
}

bool control_client_send(const struct control_client *client, const char *word)
{
    AUTO_FREE char *line = memory_format("%s\n", word);
    return send(client->socket, line, strlen(line), MSG_NOSIGNAL) > 0;
}

static bool take_state(const char *line, void *context)
{
    struct control_client *client = context;
    json_decref(client->state);
    client->state = json_loads(line, 0, NULL);
    return true;
}

enum control_event control_client_wait(struct control_client *client, int64_t deadline_ms,
                                       int interrupt)
{
    struct pollfd sources[] = {{client->socket, POLLIN, 0}, {interrupt, POLLIN, 0}};
    int left_ms = (int)MAX(0, MIN(deadline_ms - clock_now_ms(), INT_MAX));
    if (client->socket < 0)
        return CONTROL_ENDED;
    if (TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), left_ms)) <= 0)
        return CONTROL_TIMED_OUT;
    if (sources[1].revents)
        return CONTROL_INTERRUPTED;
    char chunk[4096];
    ssize_t length = read(client->socket, chunk, sizeof chunk);
    if (length <= 0)
        return CONTROL_ENDED;
    buffer_add(&client->pending, chunk, (size_t)length);
    buffer_take_lines(&client->pending, take_state, client);
    return CONTROL_STATE;
}

const char *control_client_state(const struct control_client *client)
{
    return client->state ? json_text_at(client->state, "state") : "starting";
}

json_t *control_client_describe(const struct control_client *client, const struct cluster *cluster)
{
    AUTO_ARENA struct arena arena = {0};
    const char *use = cluster->is_for_exec ? "exec" : "up";
    const char *kubeconfig = cluster->is_for_exec
                                 ? cluster_file(&arena, cluster, CLUSTER_KUBECONFIG)
                                 : cluster->merged_into;
    return json_pack("{s:s?, s:s, s:s, s:O?, s:O?, s:s?, s:o?, s:s}", "name", cluster->name, "use",
                     cluster->name ? use : "pool", "state",
                     client->state ? control_client_state(client) : "silent", "server",
                     json_at(client->state, "server"), "serverVersion",
                     json_at(client->state, "serverVersion"), "context",
                     cluster->name ? cluster_context(&arena, cluster) : NULL, "kubeconfig",
                     kubeconfig ? json_printable(kubeconfig) : NULL, "started",
                     clock_date(cluster->created_ms / 1000).text);
}

void control_client_request_end(const struct control_client *client)
{
    control_client_send(client, CONTROL_HOLD);
    shutdown(client->socket, SHUT_WR);
}

static bool has_ended_in_time(struct control_client *client)
{
    int64_t deadline_ms = clock_now_ms() + END_TIMEOUT_MS;
    enum control_event event = CONTROL_STATE;
    while (event == CONTROL_STATE)
        event = control_client_wait(client, deadline_ms, -1);
    return event == CONTROL_ENDED;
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

void control_client_await_end(struct control_client *client, const struct cluster *cluster)
{
    if (!has_ended_in_time(client)) {
        kill_daemon(cluster);
        if (!has_ended_in_time(client))
            return;
    }
    /* The socket may close a moment before the lock does. */
    AUTO_CLOSE int lock = file_lock_folder(cluster->folder, client->socket >= 0);
    if (lock >= 0)
        cluster_remove(cluster->folder);
}

void control_client_close(struct control_client *client)
{
    if (client->is_open) {
        file_close(&client->socket);
        cluster_log_close(&client->log);
    }
    buffer_clear(&client->pending);
    json_decref(client->state);
    *client = (struct control_client){0};
}

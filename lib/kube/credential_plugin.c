#include "lib/kube/credential_plugin.h"

#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REAP_POLL_MS = 2
};

static const char *setting(const struct credential_plugin *plugin, const char *key)
{
    const char *text = node_text(node_get(plugin->target->plugin, key));
    return text ? text : "";
}

static json_t *describe_cluster(struct arena *arena, const struct kubeconfig_context *target)
{
    const struct node *extensions = node_get(target->cluster, "extensions");
    json_t *cluster = json_pack("{s:s*, s:s*, s:s*, s:s*}", "server",
                                node_text(node_get(target->cluster, "server")), "tls-server-name",
                                node_text(node_get(target->cluster, "tls-server-name")),
                                "proxy-url", target->peer.proxy, "certificate-authority-data",
                                base64_encode_text(arena, target->peer.authority));
    for (size_t i = 0; extensions && i < extensions->count; i++) {
        const struct node *extension = extensions->items[i].value;
        if (text_equal(node_text(node_get(extension, "name")), "client.authentication.k8s.io/exec"))
            json_object_set_new(cluster, "config", node_to_json(node_get(extension, "extension")));
    }
    return cluster;
}

static struct texts make_environment(const struct credential_plugin *plugin)
{
    struct arena *arena = plugin->arena;
    bool wants_cluster = false;
    text_parse_bool(setting(plugin, "provideClusterInfo"), &wants_cluster);
    json_auto_t *request =
        json_pack("{s:s, s:s, s:{s:b, s:o*}}", "apiVersion", setting(plugin, "apiVersion"), "kind",
                  "ExecCredential", "spec", "interactive", false, "cluster",
                  wants_cluster ? describe_cluster(arena, plugin->target) : NULL);
    AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    struct texts own = {0};
    struct texts replaced = texts_of(arena, "KUBERNETES_EXEC_INFO=");
    texts_add(arena, &own, arena_format(arena, "KUBERNETES_EXEC_INFO=%s", text));
    const struct node *variables = node_get(plugin->target->plugin, "env");
    for (size_t i = 0; variables && i < variables->count; i++) {
        const char *name = node_text(node_get(variables->items[i].value, "name"));
        const char *value = node_text(node_get(variables->items[i].value, "value"));
        texts_add(arena, &replaced, arena_format(arena, "%s=", name ? name : ""));
        texts_add(arena, &own, arena_format(arena, "%s=%s", name ? name : "", value ? value : ""));
    }
    struct texts environment = process_environment(arena, &replaced);
    FOR_EACH(variable, &own)
        texts_add(arena, &environment, *variable);
    return environment;
}

static struct texts make_words(const struct credential_plugin *plugin)
{
    const struct node *spec = plugin->target->plugin;
    const struct node *arguments = node_get(spec, "args");
    const char *command = setting(plugin, "command");
    struct texts words = {0};
    texts_add(plugin->arena, &words,
              strchr(command, '/') ? path_resolve(plugin->arena, spec->source->folder, command)
                                   : command);
    for (size_t i = 0; arguments && i < arguments->count; i++) {
        const char *text = node_text(arguments->items[i].value);
        texts_add(plugin->arena, &words, text ? text : "");
    }
    return words;
}

static const char *copy_part(struct arena *arena, const json_t *answer, const char *path)
{
    const char *text = json_text_at(answer, path);
    return *text ? arena_copy(arena, text) : NULL;
}

/* Returns what is wrong with the output, which is never quoted, or NULL. */
static const char *take_credential(const struct credential_plugin *plugin)
{
    json_auto_t *answer = json_loads(buffer_text(&plugin->output), 0, NULL);
    struct http_peer *peer = &plugin->target->peer;
    peer->token = copy_part(plugin->arena, answer, "status.token");
    peer->certificate = copy_part(plugin->arena, answer, "status.clientCertificateData");
    peer->key = copy_part(plugin->arena, answer, "status.clientKeyData");
    if (!text_equal(json_text_at(answer, "apiVersion"), setting(plugin, "apiVersion")))
        return "printed no ExecCredential of the kubeconfig's apiVersion";
    if (!peer->certificate != !peer->key || (!peer->token && !peer->key))
        return "printed neither a token nor a certificate with its key";
    return peer->token && text_has_control(peer->token) ? "printed a token with a control character"
                                                        : NULL;
}

static void finish(struct credential_plugin *plugin, const char *problem)
{
    credential_plugin_stop(plugin);
    plugin->on_end(problem ? arena_format(plugin->arena, "credential plugin %s %s",
                                          setting(plugin, "command"), problem)
                           : NULL,
                   plugin->context);
}

/* Its output closes a moment before it can be reaped, or long before. */
static void try_to_reap(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct credential_plugin *plugin = context;
    int status = 0;
    if (waitpid(plugin->pid, &status, WNOHANG) != plugin->pid) {
        timer_set(plugin->reaper, REAP_POLL_MS);
        return;
    }
    plugin->pid = 0;
    AUTO_FREE char *end = process_describe_end(status);
    finish(plugin, status == 0 ? take_credential(plugin) : end);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct credential_plugin *plugin = context;
    char chunk[16384];
    ssize_t length = read(fd, chunk, sizeof chunk);
    if (length <= 0) {
        event_del(plugin->reader);
        plugin->reaper =
            memory_check(evtimer_new(event_get_base(plugin->reader), try_to_reap, plugin));
        timer_set(plugin->reaper, 0);
    } else if (plugin->output.length + (size_t)length > FILE_MAX_BYTES) {
        finish(plugin, "printed more than the limit of 8 MiB");
    } else {
        buffer_add(&plugin->output, chunk, (size_t)length);
    }
}

bool credential_plugin_start(struct credential_plugin *plugin, struct event_base *loop,
                             struct error *err)
{
    struct texts words = make_words(plugin);
    struct texts environment = make_environment(plugin);
    int ends[2];
    if (*words.items[0] == '\0')
        return error_set(err, "the user's exec has no command");
    if (text_equal(setting(plugin, "interactiveMode"), "Always"))
        return error_set(
            err, "credential plugin %s needs the terminal to itself, which it cannot have here",
            words.items[0]);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(err, "start %s", words.items[0]);
    AUTO_CLOSE int writer = ends[1];
    plugin->reader =
        memory_check(event_new(loop, ends[0], EV_READ | EV_PERSIST, on_readable, plugin));
    /* Not as our other children: if it succeeds, a browser that it opened must outlive it. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, writer, STDOUT_FILENO);
    int failure = posix_spawnp(&plugin->pid, words.items[0], &actions, &attributes,
                               texts_to_vector(plugin->arena, &words),
                               texts_to_vector(plugin->arena, &environment));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (failure == 0)
        return event_add(plugin->reader, NULL) == 0 ||
               error_system(err, "read from %s", words.items[0]);
    const char *hint = text_trim(plugin->arena, setting(plugin, "installHint"));
    plugin->pid = 0;
    return error_set(err, "credential plugin %s: %s%s%s", words.items[0], strerror(failure),
                     *hint ? "; " : "", hint);
}

void credential_plugin_stop(struct credential_plugin *plugin)
{
    if (plugin->pid > 0) {
        kill(-plugin->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(plugin->pid, NULL, 0));
        plugin->pid = 0;
    }
    if (plugin->reader) {
        close(event_get_fd(plugin->reader));
        event_free(STEAL(plugin->reader));
    }
    timer_free(&plugin->reaper);
    buffer_clear(&plugin->output);
}

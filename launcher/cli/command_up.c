#include "launcher/cli/commands.h"
#include "launcher/test_cluster/cluster_key.h"
#include "launcher/test_cluster/cluster_session.h"
#include "launcher/test_cluster/control_server.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig_merge.h"

#include <stdio.h>
#include <unistd.h>

/* Before anything starts, so that a bad file costs no wait. */
static bool choose_kubeconfig(struct arena *arena, const struct options *options, const char **path,
                              struct error *err)
{
    const struct node *root = NULL;
    *path = kubeconfig_target(arena, options->kubeconfig);
    if (!*path)
        return error_set(err,
                         "there is no home folder for a kubeconfig; name one with --kubeconfig");
    if (access(*path, F_OK) == 0 && !file_is_regular(*path) && !text_equal(*path, "/dev/null"))
        return error_set(err, "%s is not a regular file; name one with --kubeconfig", *path);
    return kubeconfig_load_to_edit(arena, *path, &root, err) ||
           error_set(err, "%s; that file is left as it is, so mend it or use --kubeconfig",
                     err->text);
}

/* Its entry in the registry, unless `down` has come between. */
static bool find_again(const struct registry *registry, const struct cluster *cluster,
                       struct cluster **entry, struct error *err)
{
    *entry = registry_find(registry, cluster->name);
    return (*entry && text_equal((*entry)->folder, cluster->folder)) ||
           error_set(err, "the cluster was removed as soon as it was ready");
}

/* The record names the file first, so that the entries go again however this ends. */
static bool hand_over(struct cluster_session *session, const char *kubeconfig, struct error *err)
{
    AUTO_REGISTRY struct registry registry = {0};
    struct cluster *entry = NULL;
    const char *own = NULL;
    if (!registry_open(&registry, session->arena, &session->spec.run.folders, err) ||
        !find_again(&registry, &session->cluster, &entry, err) ||
        !cluster_session_write_kubeconfig(session, &own, err))
        return false;
    entry->merged_into = kubeconfig;
    if (!cluster_save(entry, err) || !kubeconfig_merge(kubeconfig, own, err)) {
        struct error unused;
        (void)cluster_save(&session->cluster, &unused);
        return false;
    }
    session->cluster = *entry;
    if (cluster_session_is_interrupted(session) ||
        !control_client_send(&session->client, CONTROL_RELEASE))
        return error_set(err, "stopped before the cluster was handed over");
    session->is_held = false;
    return true;
}

/* The `up` that made the cluster may be a moment from adding its context. */
static bool await_hand_over(struct cluster_session *session, struct error *err)
{
    const int poll_ms = 20;
    struct cluster *cluster = &session->cluster;
    int64_t timeout_ms = session->spec.own.timeout_ms;
    while (!cluster->merged_into && !cluster->is_for_exec &&
           !cluster_session_is_interrupted(session)) {
        AUTO_ARENA struct arena scratch = {0};
        struct registry registry;
        struct cluster *entry = NULL;
        if (timeout_ms > 0 && clock_now_ms() - session->began_ms > timeout_ms)
            return error_set(err, "the `davit up` that made this cluster did not finish within "
                                  "--timeout; is it suspended?");
        control_client_wait(&session->client, clock_now_ms() + poll_ms, -1);
        if (!registry_read(&registry, &scratch, &session->spec.run.folders, err) ||
            !find_again(&registry, cluster, &entry, err))
            return false;
        cluster->is_for_exec = entry->is_for_exec;
        cluster->merged_into =
            entry->merged_into ? arena_copy(session->arena, entry->merged_into) : NULL;
    }
    return true;
}

static bool is_shaped(const struct options *options)
{
    FOR_EACH(option, &options->cluster.options)
        if (option->values.count > 0 && !(option->traits & NOT_KEYED))
            return true;
    return options->run.plan.apiserver_flags.count > 0;
}

/* A bare `up` asks only for some cluster of that name. */
static bool check_same(const struct cluster_session *session, const struct options *options,
                       struct error *err)
{
    const struct cluster *cluster = &session->cluster;
    struct texts parts = cluster_key_compare(session->arena, session->spec.key, cluster->key);
    if (parts.count == 0)
        return true;
    bool matters = false;
    FOR_EACH(part, &parts)
        matters |=
            !text_equal(*part, CLUSTER_KEY_BUILD) && !text_equal(*part, CLUSTER_KEY_VARIABLES);
    error_write(
        err, "cluster %s is running, but differs in: %s; to use these, run `davit down %s` first",
        cluster->name, texts_join(session->arena, &parts, "; "), cluster->name);
    if (matters && is_shaped(options))
        return false;
    log_warning("%s", err->text);
    return true;
}

static void report(const struct cluster_session *session, const struct options *options,
                   bool is_new)
{
    struct arena *arena = session->arena;
    const struct cluster *cluster = &session->cluster;
    const char *context = cluster_context(arena, cluster);
    if (options_want_json(options)) {
        json_auto_t *result = control_client_describe(&session->client, cluster);
        json_object_set_new(result, "created", json_boolean(is_new));
        json_object_set_new(result, "fromPool", json_boolean(session->is_from_pool));
        fputs(json_to_pretty(arena, result), stdout);
    } else if (!is_new) {
        printf("Cluster %s is already running; nothing was changed.\n", cluster->name);
        if (cluster->merged_into)
            printf("Its context was put in %s; `davit kubeconfig %s` prints it.\n",
                   cluster->merged_into, cluster->name);
    } else {
        const char *given = options->kubeconfig;
        printf("Cluster %s is ready after %.1f s%s. Try:\n  kubectl %s%s%s--context %s get "
               "namespaces\n",
               cluster->name, (double)(clock_now_ms() - session->began_ms) / 1000,
               session->is_from_pool ? ", from the pool" : "", given ? "--kubeconfig " : "",
               given ? text_shell_quote(arena, given) : "", given ? " " : "", context);
    }
}

static int run(struct arena *arena, const struct options *options)
{
    AUTO_CLUSTER_SESSION struct cluster_session session = {0};
    const char *name = NULL;
    const char *kubeconfig = NULL;
    struct error err;
    if (!cluster_read_name(options->operand, &name))
        return STATUS_USAGE;
    if (!choose_kubeconfig(arena, options, &kubeconfig, &err) ||
        !cluster_session_begin(&session, arena, &options->run, &options->cluster, &err) ||
        !cluster_session_obtain(&session, name, &err))
        return command_fail(&err);
    bool is_new = session.is_held;
    if (!is_new && !check_same(&session, options, &err))
        return command_fail(&err);
    if (!cluster_session_await_ready(&session))
        return STATUS_FAILURE;
    if (is_new ? !hand_over(&session, kubeconfig, &err) : !await_hand_over(&session, &err))
        return command_fail(&err);
    report(&session, options, is_new);
    return STATUS_SUCCESS;
}

const struct command command_up = {
    .name = "up",
    .group = GROUP_TESTS,
    .summary = "start a test cluster, and add it to your kubeconfig",
    .operand = "[NAME]",
    .takes = TAKES_CLUSTER_SPEC | TAKES_FAST | TAKES_KUBECONFIG | TAKES_OUTPUT,
    .help = "Returns when the server, every hook and namespace default are ready. The context is\n"
            "davit-NAME, and NAME is `default` unless you give one. `davit down` removes it.\n"
            "\n"
            "Examples:\n"
            "  davit up --strict\n"
            "  davit up web --strict --kustomize config/crd -o json\n"
            "  davit up old --strict --kubernetes 1.29 -- --feature-gates=AllAlpha=true\n",
    .run = run,
};

#include "launcher/cli/commands.h"
#include "launcher/test_cluster/cluster_log.h"
#include "launcher/test_cluster/cluster_session.h"
#include "lib/base/clock.h"
#include "lib/base/foreground.h"
#include "lib/base/log.h"

#include <stdlib.h>

static void warn_if_ended(struct cluster_session *session)
{
    enum control_event event = CONTROL_STATE;
    while (event == CONTROL_STATE)
        event = control_client_wait(&session->client, clock_now_ms(), -1);
    if (event != CONTROL_ENDED)
        return;
    bool has_failed = cluster_log_has_error(&session->client.log);
    if (has_failed)
        cluster_log_repeat_failure(&session->client.log);
    log_warning("the cluster %s while the command ran",
                has_failed ? "failed" : "was removed or killed");
}

static int run(struct arena *arena, const struct options *options)
{
    AUTO_CLUSTER_SESSION struct cluster_session session = {0};
    const char *kubeconfig = NULL;
    struct error err;
    if (!cluster_session_begin(&session, arena, &options->run, options->timeout_ms, &err) ||
        !cluster_session_obtain(&session, NULL, &err))
        return command_fail(&err);
    if (!cluster_session_await_ready(&session))
        return STATUS_FAILURE;
    if (!cluster_session_write_kubeconfig(&session, &kubeconfig, &err))
        return command_fail(&err);
    setenv("KUBECONFIG", kubeconfig, true);
    setenv("DAVIT_CLUSTER", session.cluster.name, true);
    if (options->run.folders.state)
        setenv("DAVIT_STATE_DIR", folders_state(arena, &options->run.folders), true);
    int status = 0;
    if (!foreground_run(texts_to_vector(arena, &options->command), &session.first_mask, &status,
                        &err))
        return command_fail(&err);
    warn_if_ended(&session);
    /* The command has had its say on every signal, so none that is left may change the status. */
    sigfillset(&session.first_mask);
    cluster_session_end(&session);
    return foreground_end_likewise(status);
}

const struct command command_exec = {
    .name = "exec",
    .summary = "run a command against a fresh test cluster, and remove the cluster",
    .takes = TAKES_CLUSTER_SPEC | TAKES_COMMAND,
    .help = "The command gets KUBECONFIG and DAVIT_CLUSTER, and keeps its terminal, its signals "
            "and its\n"
            "exit status. Your own kubeconfig is not touched.\n"
            "\n"
            "Examples:\n"
            "  davit exec -- kubectl get namespaces\n"
            "  davit exec --manifests config/crd/ -- go test ./...\n"
            "  davit exec -- --runtime-config=api/all=true -- pytest\n",
    .run = run,
};

#include "launcher/cli/commands.h"
#include "launcher/test_cluster/artifacts.h"
#include "launcher/test_cluster/cluster_log.h"
#include "launcher/test_cluster/cluster_session.h"
#include "lib/base/clock.h"
#include "lib/base/foreground.h"
#include "lib/base/log.h"

#include <stdlib.h>

static bool report_if_ended(struct cluster_session *session)
{
    enum control_event event = CONTROL_STATE;
    while (event == CONTROL_STATE)
        event = control_client_wait(&session->client, clock_now_ms(), -1);
    if (event != CONTROL_ENDED)
        return false;
    bool has_failed = cluster_log_has_error(&session->client.log);
    if (has_failed)
        cluster_log_repeat_failure(&session->client.log);
    log_error("the cluster %s while the command ran",
              has_failed ? "failed" : "was removed or killed");
    return true;
}

static void leave_artifacts(const struct cluster_session *session, const char *folder, bool is_up)
{
    struct error err;
    if (!folder || cluster_session_is_interrupted(session))
        return;
    if (artifacts_write(session, folder, is_up, &err))
        log_info("the cluster's %s in %s", is_up ? "logs, events and objects are" : "log is",
                 folder);
    else
        log_warning("--artifacts: %s", err.text);
}

static int run(struct arena *arena, const struct options *options)
{
    AUTO_CLUSTER_SESSION struct cluster_session session = {0};
    struct cluster_settings settings = options->cluster;
    settings.keeps_audit_log = options->artifacts != NULL;
    const char *kubeconfig = NULL;
    struct error err;
    if ((options->artifacts && !artifacts_check_folder(options->artifacts, &err)) ||
        !cluster_session_begin(&session, arena, &options->run, &settings, &err) ||
        !cluster_session_obtain(&session, NULL, &err))
        return command_fail(&err);
    if (!cluster_session_await_ready(&session)) {
        leave_artifacts(&session, options->artifacts, false);
        return STATUS_FAILURE;
    }
    if (!cluster_session_write_kubeconfig(&session, &kubeconfig, &err))
        return command_fail(&err);
    if (options->run.plan.openshift)
        log_info("as in OpenShift, " SCC_EXEMPTION_NOTE);
    setenv("KUBECONFIG", kubeconfig, true);
    setenv("DAVIT_CLUSTER", session.cluster.name, true);
    if (options->run.folders.state)
        setenv("DAVIT_STATE_DIR", folders_state(arena, &options->run.folders), true);
    int status = 0;
    if (!foreground_run(texts_to_vector(arena, &options->command), &session.first_mask, &status,
                        &err))
        return command_fail(&err);
    bool has_ended = report_if_ended(&session);
    if (status != 0 || has_ended)
        leave_artifacts(&session, options->artifacts, !has_ended);
    /* The command has had its say on every signal, so none that is left may change the status. */
    sigfillset(&session.first_mask);
    cluster_session_end(&session);
    /* A test that expects a refusal also passes on a cluster that has gone. */
    return status == 0 && has_ended ? STATUS_FAILURE : foreground_end_likewise(status);
}

const struct command command_exec = {
    .name = "exec",
    .summary = "run a command against a fresh test cluster, and remove the cluster",
    .takes = TAKES_CLUSTER_SPEC | TAKES_FAST | TAKES_ARTIFACTS | TAKES_COMMAND,
    .help =
        "The command gets KUBECONFIG and DAVIT_CLUSTER, and keeps its terminal, its signals "
        "and its\n"
        "exit status. Your own kubeconfig is not touched.\n"
        "\n"
        "Examples:\n"
        "  davit exec --strict -- kubectl get namespaces\n"
        "  davit exec --fast --strict --manifests crds/ -- go test ./...\n"
        "  davit exec --openshift --strict --kustomize config/crd --artifacts out -- make test\n"
        "  davit exec --strict -- --runtime-config=api/all=true -- pytest\n",
    .run = run,
};

#include "launcher/admit/live_report.h"
#include "launcher/admit/live_verdict.h"
#include "launcher/cli/commands.h"
#include "launcher/init/scaffold.h"
#include "launcher/test_cluster/artifacts.h"
#include "launcher/test_cluster/cluster_log.h"
#include "launcher/test_cluster/cluster_session.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/foreground.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/wait.h>

enum {
    ANSWER_TIMEOUT_MS = 5000
};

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

/* No client can reach the cluster without opening one of these. Returns -1 if it cannot watch. */
static int watch_credentials(const struct cluster_session *session, const char *kubeconfig)
{
    const char *admins = cluster_file(session->arena, &session->cluster, SCAFFOLD_KUBECONFIG);
    int watch = inotify_init1(IN_CLOEXEC);
    if (inotify_add_watch(watch, kubeconfig, IN_OPEN) < 0 ||
        inotify_add_watch(watch, admins, IN_OPEN) < 0)
        file_close(&watch);
    return watch;
}

/* The cluster tells its count to each new connection. */
static int64_t count_simulated_pods(const struct cluster_session *session)
{
    AUTO_CONTROL_CLIENT struct control_client client = {0};
    int64_t deadline_ms = clock_now_ms() + ANSWER_TIMEOUT_MS;
    control_client_open(&client, &session->cluster);
    while (!client.state && control_client_wait(&client, deadline_ms, -1) == CONTROL_STATE)
        continue;
    return json_integer_value(json_at(client.state, "simulatedPods"));
}

static void report_pretence(const struct cluster_session *session, bool has_command_failed)
{
    const struct plan_settings *plan = &session->spec.run.plan;
    struct live_report report = {plan->openshift, plan->nodes > 0, has_command_failed,
                                 plan->nodes > 0 ? count_simulated_pods(session) : 0};
    struct http_peer admin;
    struct error err;
    if ((report.has_stored_kinds || report.has_nodes) &&
        (!cluster_session_read_admin(session, &admin, &err) ||
         !live_report_log(&admin, &report, &err)))
        log_warning("cannot tell what the command left: %s", err.text);
}

static bool passes_verdict(const struct cluster_session *session, bool has_command_failed)
{
    AUTO_BUFFER struct buffer refusals = {0};
    struct live_verdict verdict;
    struct http_peer admin;
    struct error err;
    if (!cluster_session_read_admin(session, &admin, &err) ||
        !live_verdict_find(&admin, &verdict, &refusals, &err)) {
        log_error("cannot judge the workloads that the command left: %s", err.text);
        return false;
    }
    fputs(buffer_text(&refusals), stderr);
    if (has_command_failed)
        return false;
    if (verdict.cut_short > 0)
        log_warning("the pods of %zu workloads go to a webhook that "
                    "cannot answer here, so they were judged no further",
                    verdict.cut_short);
    if (verdict.refused > 0)
        log_error("the command passed, but OpenShift would refuse the pods of %zu of its %zu "
                  "workloads; if the test leaves them on purpose, add --allow-refused",
                  verdict.refused, verdict.workloads);
    else
        log_info("the command left %zu workload%s, and none is refused", verdict.workloads,
                 verdict.workloads == 1 ? "" : "s");
    return verdict.refused == 0;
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
    setenv("KUBECONFIG", kubeconfig, true);
    setenv("DAVIT_CLUSTER", session.cluster.name, true);
    if (options->run.folders.state)
        setenv("DAVIT_STATE_DIR", folders_state(arena, &options->run.folders), true);
    bool is_openshift = options->run.plan.openshift;
    AUTO_CLOSE int watch = is_openshift ? watch_credentials(&session, kubeconfig) : -1;
    int status = 0;
    if (!foreground_run(texts_to_vector(arena, &options->command), &session.first_mask, &status,
                        &err))
        return command_fail(&err);
    bool has_ended = report_if_ended(&session);
    if (status == 0 && watch >= 0 && poll(&(struct pollfd){watch, POLLIN, 0}, 1, 0) == 0)
        log_warning("the command never used the cluster, as it did not read $KUBECONFIG; for a "
                    "suite that starts its own with envtest, use `davit envtest --openshift`");
    /* Whoever has pressed Ctrl-C wants no report. */
    bool is_examined = !has_ended && !WIFSIGNALED(status);
    if (is_examined)
        report_pretence(&session, status != 0);
    bool is_refused = is_examined && is_openshift && !options->allows_refused &&
                      !passes_verdict(&session, status != 0);
    if (status != 0 || has_ended || is_refused)
        leave_artifacts(&session, options->artifacts, !has_ended);
    /* The command has had its say on every signal, so none that is left may change the status. */
    sigfillset(&session.first_mask);
    cluster_session_end(&session);
    /* A test that expects a refusal also passes on a cluster that has gone. */
    return status == 0 && (has_ended || is_refused) ? STATUS_FAILURE
                                                    : foreground_end_likewise(status);
}

const struct command command_exec = {
    .name = "exec",
    .group = GROUP_TESTS,
    .summary = "run a command against a fresh test cluster",
    .takes = TAKES_CLUSTER_SPEC | TAKES_FAST | TAKES_ARTIFACTS | TAKES_COMMAND,
    .help =
        "The command gets KUBECONFIG and DAVIT_CLUSTER, and keeps its terminal, its signals and\n"
        "its exit status. Your own kubeconfig is not touched. With --openshift, davit then judges\n"
        "each workload that the command has left, and exits 1 if its pods would be refused.\n"
        "\n"
        "Examples:\n"
        "  davit exec --strict -- kubectl get namespaces\n"
        "  davit exec --fast --strict --manifests crds/ -- go test ./...\n"
        "  davit exec --openshift --strict --kustomize config/crd --artifacts out -- make test\n"
        "  davit exec --strict -- --runtime-config=api/all=true -- pytest\n",
    .run = run,
};

#include "launcher/cli/commands.h"
#include "launcher/test_cluster/cluster_log.h"
#include "launcher/test_cluster/cluster_session.h"
#include "lib/base/clock.h"
#include "lib/base/foreground.h"
#include "lib/base/log.h"

#include <stdlib.h>

static void warn_if_ended(struct tenancy *tenancy)
{
    enum link_event event = LINK_NEWS;
    while (event == LINK_NEWS)
        event = link_wait(&tenancy->link, clock_now_ms(), -1);
    if (event != LINK_ENDED)
        return;
    bool has_failed = journal_has_error(tenancy->link.log);
    if (has_failed)
        journal_repeat_failure(tenancy->link.log);
    log_warning("the cluster %s while the command ran",
                has_failed ? "failed" : "was removed or killed");
}

static int run(struct arena *arena, const struct options *options)
{
    AUTO_TENANCY struct tenancy tenancy = {0};
    const char *kubeconfig = NULL;
    struct error err;
    if (!tenancy_begin(&tenancy, arena, options, &err) || !tenancy_obtain(&tenancy, NULL, &err))
        return command_fail(&err);
    if (!tenancy_await_ready(&tenancy))
        return STATUS_FAILURE;
    if (!tenancy_write_kubeconfig(&tenancy, &kubeconfig, &err))
        return command_fail(&err);
    setenv("KUBECONFIG", kubeconfig, true);
    setenv("DAVIT_CLUSTER", tenancy.cluster.name, true);
    if (options->state_dir)
        setenv("DAVIT_STATE_DIR", folders_state(arena, options), true);
    int status = 0;
    if (!foreground_run(texts_to_vector(arena, &options->command), &tenancy.first_mask, &status,
                        &err))
        return command_fail(&err);
    warn_if_ended(&tenancy);
    /* The command has had its say on every signal, so none that is left may change the status. */
    sigfillset(&tenancy.first_mask);
    tenancy_end(&tenancy);
    return foreground_end_likewise(status);
}

const struct command command_exec = {
    .name = "exec",
    .summary = "run a command against a fresh test cluster, and remove the cluster",
    .takes = TAKES_RECIPE | TAKES_COMMAND,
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

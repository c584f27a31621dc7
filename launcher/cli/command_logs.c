#include "launcher/cli/commands.h"
#include "launcher/test_cluster/control_client.h"
#include "lib/base/clock.h"

#include <unistd.h>

enum {
    POLL_MS = 100
};

static int run(struct arena *arena, const struct options *options)
{
    const char *name = NULL;
    struct registry registry;
    struct cluster *cluster = NULL;
    struct error err;
    if (!cluster_read_name(options->operand, &name))
        return STATUS_USAGE;
    if (!registry_peek(&registry, arena, &options->run.folders, &err) ||
        !registry_require(&registry, name, &cluster, &err))
        return command_fail(&err);
    AUTO_CONTROL_CLIENT struct control_client client = {0};
    bool is_running = control_client_open(&client, cluster) && options->follow;
    while (cluster_log_copy_rest(&client.log, STDOUT_FILENO, "standard output", &err)) {
        if (!is_running)
            return STATUS_SUCCESS;
        is_running = control_client_wait(&client, clock_now_ms() + POLL_MS, -1) != CONTROL_ENDED;
    }
    return command_fail(&err);
}

const struct command command_logs = {
    .name = "logs",
    .group = GROUP_TESTS,
    .summary = "print a test cluster's log",
    .operand = "[NAME]",
    .takes = TAKES_FOLDERS | TAKES_FOLLOW,
    .help = "Each line starts with its source: davit, etcd or kube-apiserver.\n"
            "\n"
            "Examples:\n"
            "  davit logs web -f\n"
            "  davit exec --strict -- sh -c 'make test || davit logs $DAVIT_CLUSTER'\n",
    .run = run,
};

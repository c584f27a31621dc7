#include "launcher/cli/commands.h"
#include "launcher/test_cluster/registry.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

#include <stdio.h>

static int run(struct arena *arena, const struct options *options)
{
    const char *name = NULL;
    struct registry registry;
    struct cluster *cluster = NULL;
    AUTO_BUFFER struct buffer text = {0};
    struct error err;
    if (!cluster_read_name(options->operand, &name))
        return STATUS_USAGE;
    if (!registry_read(&registry, arena, &options->run.folders, &err) ||
        !registry_require(&registry, name, &cluster, &err))
        return command_fail(&err);
    const char *path = cluster_file(arena, cluster, CLUSTER_KUBECONFIG);
    if (!file_is_regular(path)) {
        log_error("cluster %s is still starting; `davit up %s` waits for it", name, name);
        return STATUS_FAILURE;
    }
    if (!file_read(path, &text, &err))
        return command_fail(&err);
    fputs(buffer_text(&text), stdout);
    return STATUS_SUCCESS;
}

const struct command command_kubeconfig = {
    .name = "kubeconfig",
    .summary = "print a kubeconfig for one test cluster",
    .operand = "[NAME]",
    .takes = TAKES_FOLDERS,
    .help = "It stands alone, and holds an admin's key.\n"
            "\n"
            "Examples:\n"
            "  davit kubeconfig web > web.kubeconfig\n",
    .run = run,
};

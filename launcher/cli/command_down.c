#include "launcher/cli/commands.h"
#include "launcher/test_cluster/teardown.h"
#include "lib/base/log.h"

#include <stdio.h>

static int run(struct arena *arena, const struct options *options)
{
    const char *name = NULL;
    if (options->all && options->operand) {
        log_error("give a name or --all, not both");
        return STATUS_USAGE;
    }
    if (!cluster_read_name(options->operand, &name))
        return STATUS_USAGE;
    AUTO_REGISTRY struct registry registry = {0};
    struct cluster *named = NULL;
    struct error err;
    if (!registry_open(&registry, arena, &options->run.folders, &err))
        return command_fail(&err);
    /* No failure, so that a clean-up step can run whether or not the set-up did. */
    if (!options->all && !registry_require(&registry, name, &named, &err))
        log_warning("%s", err.text);

    struct teardown teardown = {0};
    struct texts names = {0};
    bool is_clean = true;
    FOR_EACH(cluster, &registry) {
        if (options->all ? cluster->is_for_exec : cluster != named)
            continue;
        if (cluster->name)
            texts_add(arena, &names, cluster->name);
        is_clean &= teardown_add(&teardown, &registry, cluster);
    }
    teardown_finish(&teardown, &registry);
    FOR_EACH(removed, &names)
        printf("Removed cluster %s.\n", *removed);
    return is_clean ? STATUS_SUCCESS : STATUS_FAILURE;
}

const struct command command_down = {
    .name = "down",
    .group = GROUP_TESTS,
    .summary = "remove a test cluster and its kubeconfig entries",
    .operand = "[NAME]",
    .takes = TAKES_FOLDERS | TAKES_ALL,
    .help =
        "Returns when its processes and files are gone. A name that is not running is no error.\n"
        "\n"
        "Examples:\n"
        "  davit down web\n"
        "  davit down --all\n",
    .run = run,
};

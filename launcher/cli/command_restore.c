#include "launcher/cli/commands.h"
#include "launcher/prepare/report.h"
#include "launcher/storage/data_folder.h"
#include "launcher/storage/restore.h"
#include "lib/base/log.h"

#include <stdio.h>

static int run(struct arena *arena, const struct options *options)
{
    AUTO_PLANNING struct planning planning = {0};
    struct restore_result result = {0};
    const char *tool = NULL;
    struct error err;
    if (!command_plan(arena, options, &planning) ||
        report_log_invalid(&planning.plan->findings) > 0)
        return STATUS_FAILURE;
    const struct plan *plan = planning.plan;
    if (!data_folder_of(plan)) {
        log_error("%s has no etcdConfig, so its etcd is not davit's; restore each member with "
                  "`etcdutl snapshot restore`, and then restart davit",
                  plan->config->name);
        return STATUS_FAILURE;
    }
    if (!binaries_find_etcd_tool(arena, &options->run.plan.binaries, &tool, &err) ||
        !restore_run(plan, options->operand, tool, &result, &err))
        return command_fail(&err);
    printf("Restored %s into %s.\n", options->operand, data_folder_of(plan));
    if (result.old_data)
        printf("The old data is in %s; remove that when all is well.\n", result.old_data);
    if (result.is_revision_raised)
        puts("The revision was raised, so clients will notice and read everything again.");
    else
        printf("%s cannot raise the revision, so restart every client that keeps a cache, such as "
               "kubelets, controllers and operators.\n",
               tool);
    if (result.lacks_encryption_key)
        log_warning("the backup seems to hold encrypted objects, and the config has no "
                    "encryption-provider-config; add the one that was kept with the backup");
    else
        puts("You can start davit now, with the kube-apiserver that the backup came from.");
    return STATUS_SUCCESS;
}

const struct command command_restore = {
    .name = "restore",
    .summary = "put a backup in the place of the embedded etcd's data",
    .operand = "FILE",
    .takes = TAKES_CONFIG | TAKES_FOLDERS | TAKES_RESTORE,
    .help =
        "Needs -c, and davit must be stopped. Checks FILE before it changes anything, and keeps\n"
        "the old data inside the data folder. If it is cut off, run it again.\n"
        "\n"
        "Examples:\n"
        "  davit restore cluster.db -c master-config.yaml\n",
    .run = run,
};

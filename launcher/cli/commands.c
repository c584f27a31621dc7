#include "launcher/cli/commands.h"

const char *const command_group_titles[GROUP_ALIASES] = {
    [GROUP_SERVER] = "Run a server",
    [GROUP_CONFIG] = "Understand a config",
    [GROUP_DATA] = "Look after the data",
    [GROUP_TESTS] = "Test against a throwaway cluster",
    [GROUP_INSPECT] = "Inspect clusters and manifests",
};

const struct command *const commands[] = {
    &command_init,
    &command_check,
    &command_run,
    &command_status,
    &command_kubeconfig,
    &command_node,
    &command_explain,
    &command_flags,
    &command_backup,
    &command_restore,
    &command_migrate,
    &command_exec,
    &command_up,
    &command_down,
    &command_ls,
    &command_logs,
    &command_pool,
    &command_envtest,
    &command_get,
    &command_admit,
    &command_apiserver,
    &command_openshift_apiserver,
    &command_watch_termination,
    &command_envtest_apiserver,
    &command_envtest_etcd,
};

const size_t command_count = COUNT_OF(commands);

bool command_is_listed(const struct command *command)
{
    return command->group < GROUP_ALIASES;
}

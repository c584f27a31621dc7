#include "launcher/cli/commands.h"

const struct command *const commands[] = {
    &command_init,
    &command_flags,
    &command_explain,
    &command_check,
    &command_run,
    &command_status,
    &command_backup,
    &command_restore,
    &command_migrate,
    &command_exec,
    &command_up,
    &command_down,
    &command_ls,
    &command_logs,
    &command_kubeconfig,
    &command_pool,
    &command_envtest,
    &command_get,
    &command_admit,
    &command_openshift_apiserver,
    &command_apiserver,
    &command_watch_termination,
    &command_envtest_apiserver,
    &command_envtest_etcd,
};

const size_t command_count = COUNT_OF(commands);

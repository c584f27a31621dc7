/* The commands. Each is in a command_*.c, and is a row of the table in commands.c. */
#pragma once

#include "launcher/cli/options.h"

#define SCC_EXEMPTION_NOTE                                                                         \
    "namespace default is exempt from SCCs, so try your pods in a namespace of your own"

extern const struct command command_init;
extern const struct command command_envtest;
extern const struct command command_envtest_apiserver;
extern const struct command command_envtest_etcd;
extern const struct command command_flags;
extern const struct command command_explain;
extern const struct command command_check;
extern const struct command command_admit;
extern const struct command command_run;
extern const struct command command_migrate;
extern const struct command command_status;
extern const struct command command_backup;
extern const struct command command_restore;
extern const struct command command_openshift_apiserver;
extern const struct command command_apiserver;
extern const struct command command_watch_termination;
extern const struct command command_exec;
extern const struct command command_up;
extern const struct command command_down;
extern const struct command command_ls;
extern const struct command command_logs;
extern const struct command command_kubeconfig;
extern const struct command command_pool;
extern const struct command command_get;

extern const struct command *const commands[];
extern const size_t command_count;

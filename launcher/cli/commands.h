/* The commands. Each is in a command_*.c, and is a row of the table in commands.c. */
#pragma once

#include "launcher/cli/options.h"

#include <stdio.h>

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
extern const struct command command_node;
extern const struct command command_pool;
extern const struct command command_get;

/* In the order of their groups. */
extern const struct command *const commands[];
extern const size_t command_count;
extern const char *const command_group_titles[GROUP_ALIASES];

bool command_is_listed(const struct command *command);

/* Makes the checks of `davit check`, and logs what they find. `verdict` may be NULL. */
bool command_check_passes(const struct options *options, FILE *verdict);

/* davit's own options: from the command line, or else from DAVIT_<OPTION>. */
#pragma once

#include "launcher/admit/expansion.h"
#include "launcher/get/fetch.h"
#include "launcher/prepare/render.h"
#include "launcher/storage/restore.h"
#include "launcher/supervisor/settings.h"
#include "launcher/test_cluster/cluster_settings.h"

#include <stdint.h>

enum exit_status {
    STATUS_SUCCESS = 0,
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2,
};

/* Groups of options that a command may take. */
enum takes {
    TAKES_CONFIG = 1 << 0, /* with all that planning needs, and flags after "--" */
    TAKES_OUTPUT = 1 << 1,
    TAKES_STRICT = 1 << 2,
    TAKES_INIT = 1 << 3,
    TAKES_HOOKS = 1 << 4,
    TAKES_RUN = 1 << 5,
    TAKES_MIGRATION = 1 << 6,
    TAKES_FOLDERS = 1 << 7,
    TAKES_BARE_FLAGS = 1 << 8, /* kube-apiserver's, with no "--" before them */
    TAKES_CLUSTER = 1 << 9,    /* it makes a test cluster, so a config is only an overlay */
    TAKES_COMMAND = 1 << 10,   /* after the last "--" of davit's */
    TAKES_KUBECONFIG = 1 << 11,
    TAKES_POOL = 1 << 12,
    TAKES_ALL = 1 << 13,
    TAKES_FOLLOW = 1 << 14,
    TAKES_GET = 1 << 15,
    TAKES_DOOR = 1 << 16,
    TAKES_ADMIT = 1 << 17,
    TAKES_TERMINATION = 1 << 18, /* watch-termination's, and then its command after "--" */
    TAKES_COMPANIONS = 1 << 19,
    TAKES_USER = 1 << 20,
    TAKES_NO_CONFIG = 1 << 21, /* it can do without -c */
    TAKES_RESTORE = 1 << 22,
    TAKES_FAST = 1 << 23,
    TAKES_ARTIFACTS = 1 << 24,
    TAKES_NODE = 1 << 25,

    TAKES_SERVER =
        TAKES_COMPANIONS | TAKES_CONFIG | TAKES_FOLDERS | TAKES_HOOKS | TAKES_RUN | TAKES_DOOR,
    TAKES_CLUSTER_SPEC =
        TAKES_COMPANIONS | TAKES_CONFIG | TAKES_FOLDERS | TAKES_HOOKS | TAKES_CLUSTER,
};

enum log_format {
    LOG_TEXT,
    LOG_JSON,
};

enum get_output {
    GET_TABLE,
    GET_WIDE,
    GET_NAME,
    GET_JSON,
    GET_YAML,
};

enum rotate_step {
    ROTATE_BEGIN,
    ROTATE_FINISH,
    ROTATE_NOTHING,
};

/* A text is NULL when it is not given. */
struct options {
    struct run_settings run; /* of which a command that starts nothing takes a part */
    struct cluster_settings cluster;
    struct restore_settings restore;
    struct chart_settings chart;
    struct expansion_settings expansion;
    const char *into;
    const char *openshift_version;
    const char *operand;
    const char *second_operand;
    struct texts clusters;
    struct texts command;
    struct texts hosts;
    struct texts addresses;
    struct texts files;
    struct texts sccs;
    struct texts groups;
    const char *service_group;
    const char *user;
    const char *folder;
    const char *kubeconfig;
    const char *context;
    const char *namespace;
    const char *selector;
    const char *data_dir;
    const char *output;
    const char *artifacts;
    const char *touch_file;
    const char *unused;
    int64_t idle_timeout_ms;
    int64_t get_timeout_ms;
    int64_t token_life_ms;
    int days;
    enum rotate_step rotation;
    enum get_output get_output;
    enum scope scope;
    enum log_format log_format;
    bool all;
    bool allows_refused;
    bool all_namespaces;
    bool no_headers;
    bool follow;
    bool renew;
    bool rekey;
    bool ignores_nodes;
    bool production;
    bool strict;
    bool free_ports;
    bool dry_run;
    bool prune;
    bool reverse;
};

/* The tasks under which `davit --help` lists the commands. */
enum command_group {
    GROUP_SERVER,
    GROUP_CONFIG,
    GROUP_DATA,
    GROUP_TESTS,
    GROUP_INSPECT,
    GROUP_ALIASES, /* from here on, they are for other programs to call, and are not listed */
    GROUP_INTERNAL,
};

struct command {
    const char *name;
    enum command_group group;
    const char *summary;
    const char *operand; /* the names of up to two, in brackets if optional; or NULL */
    unsigned takes;
    const char *help; /* what it does, and examples */
    int (*run)(struct arena *arena, const struct options *options);
};

/* Parses the words after the command's name, and runs it, or prints its help or a usage error. */
int options_run_command(const struct command *command, int count, const char **words);

/* What follows the command's name in its usage line. */
const char *options_synopsis(struct arena *arena, const struct command *command);

bool options_want_json(const struct options *options);

/* `planning_run`, with the failure logged. */
bool command_plan(struct arena *arena, const struct options *options, struct planning *planning);

/* Logs the error, and returns the exit status for it. */
int command_fail(const struct error *err);

#include "launcher/cli/commands.h"
#include "launcher/supervisor/supervisor.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

#include <unistd.h>

static int run(struct arena *arena, const struct options *options)
{
    (void)arena;
    AUTO_STARTUP struct startup startup = {0};
    if (!startup_prepare(&startup, &options->run, NULL))
        return startup.is_hopeless && options->run.config_exit_status
                   ? options->run.config_exit_status
                   : STATUS_FAILURE;
    return supervisor_run(&startup, &options->run, NULL);
}

const struct command command_run = {
    .name = "run",
    .group = GROUP_SERVER,
    .summary = "run kube-apiserver, and etcd if the config embeds one",
    .takes = TAKES_SERVER,
    .help = "Makes the checks of `davit check`, starts the embedded etcd if the config has\n"
            "etcdConfig, starts kube-apiserver, runs the post-start hooks, and says when all is\n"
            "ready. A child that fails is restarted. SIGHUP reloads the config. SIGTERM or SIGINT\n"
            "stops all in order; a second one kills. Flags after -- outrank the config.\n"
            "\n"
            "Examples:\n"
            "  davit run -c demo/master-config.yaml\n"
            "  davit run -c master-config.yaml --manifests crds/ --status-address 127.0.0.1:8080\n"
            "  davit run -c master-config.yaml --without PodSecurityPolicy -- --v=4\n",
    .run = run,
};

const struct command command_openshift_apiserver = {
    .name = "openshift-kube-apiserver",
    .group = GROUP_ALIASES,
    .summary = "`run`, as the units of OpenShift 3 spell it",
    .takes = TAKES_SERVER | TAKES_BARE_FLAGS,
    .help =
        "The same as `davit run`, but any flag that is not davit's goes to kube-apiserver. Also\n"
        "chosen when davit is linked under this name.\n"
        "\n"
        "Examples:\n"
        "  davit openshift-kube-apiserver --config=/etc/origin/master/master-config.yaml "
        "--loglevel=2\n",
    .run = run,
};

const struct command command_apiserver = {
    .name = "kube-apiserver",
    .group = GROUP_ALIASES,
    .summary = "`run`, as the pod specs of OpenShift 4 and HyperShift spell it",
    .takes = TAKES_SERVER | TAKES_BARE_FLAGS,
    .help =
        "The same as `davit run`, but --openshift-config stands for --config, and any flag that "
        "is\n"
        "not davit's goes to kube-apiserver. Also chosen when davit is linked under this name.\n"
        "\n"
        "Examples:\n"
        "  davit kube-apiserver --openshift-config=config.yaml --advertise-address=192.0.2.10 "
        "-v2\n",
    .run = run,
};

static int run_with_touch_file(struct arena *arena, const struct options *options)
{
    const char *path = options->touch_file;
    struct error err;
    if (path && file_is_regular(path))
        log_warning("%s is still there, so the last run did not end gracefully", path);
    else if (path && !file_create(path, "", 0644, &err))
        log_warning("--termination-touch-file: %s", err.text);
    int status = run(arena, options);
    if (path && file_is_regular(path))
        unlink(path);
    return status;
}

const struct command command_watch_termination = {
    .name = "watch-termination",
    .group = GROUP_ALIASES,
    .summary = "`run`, as the static pod of OpenShift 4 spells it",
    .takes = TAKES_SERVER | TAKES_BARE_FLAGS | TAKES_TERMINATION,
    .help =
        "The same as `davit kube-apiserver`, with the options of OpenShift's wrapper before it.\n"
        "Also chosen when davit is linked under this name.\n"
        "\n"
        "Examples:\n"
        "  davit watch-termination --termination-touch-file=.terminating -- hyperkube "
        "kube-apiserver --openshift-config=config.yaml\n",
    .run = run_with_touch_file,
};

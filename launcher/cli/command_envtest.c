#include "launcher/cli/commands.h"
#include "launcher/envtest/assets.h"
#include "launcher/envtest/programs.h"
#include "launcher/envtest/server_flags.h"
#include "launcher/prepare/report.h"
#include "lib/base/file.h"
#include "lib/base/foreground.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <stdlib.h>

/* envtest throws away what its servers say, so all that can be known now is said now. */
static bool check_spec(struct arena *arena, const struct cluster_spec *spec)
{
    AUTO_PLANNING struct planning planning = {0};
    struct plan_settings settings = spec->run.plan;
    struct error err;
    settings.configs = cluster_spec_list_configs(arena, spec);
    /* The controllers take this key from envtest's flags. */
    settings.apiserver_flags = texts_of(arena, "--service-account-signing-key-file=sa-signer.key");
    FOR_EACH(flag, &spec->run.plan.apiserver_flags)
        texts_add(arena, &settings.apiserver_flags, *flag);
    if (!planning_run(arena, &settings, &spec->run.folders, &planning, &err)) {
        log_error("%s", err.text);
        return false;
    }
    struct findings *findings = &planning.plan->findings;
    if (planning.plan->etcd.wanted)
        findings_add(findings, FATE_INVALID, planning.plan->etcd.origin, ENVTEST_HAS_ETCD);
    (void)hook_manifests_read(&spec->run.hooks, findings);
    struct tally tally = report_log(findings, &settings.without, true);
    if (tally.errors == 0 && spec->own.is_strict && tally.warnings > 0)
        log_error("there are warnings, and --strict allows none");
    return tally.errors == 0 && !(spec->own.is_strict && tally.warnings > 0);
}

/* With either of these, envtest starts no server from the folder, and the suite runs unguarded. */
static bool check_not_outranked(struct arena *arena, const char *folder, struct error *err)
{
    const char *server = getenv("TEST_ASSET_KUBE_APISERVER");
    if (server && !text_equal(server, path_resolve(arena, folder, "kube-apiserver")))
        return error_set(err,
                         "TEST_ASSET_KUBE_APISERVER outranks this folder, so envtest would run "
                         "without davit; unset it, and name that binary with --apiserver");
    return !text_equal_any_case(getenv("USE_EXISTING_CLUSTER"), "true") ||
           error_set(err, "with USE_EXISTING_CLUSTER, envtest would not use this folder; unset it, "
                          "or run the suite under `davit exec`");
}

static int write_folder(struct arena *arena, const struct options *options, const char *folder)
{
    struct run_settings run = options->run;
    struct cluster_spec spec;
    envtest_choose_nodes(&run);
    struct error err;
    FOR_EACH(path, &options->run.plan.configs) {
        if (file_is_stream(*path)) {
            log_error("-c %s: each start reads the config again, so it must be a file", *path);
            return STATUS_USAGE;
        }
    }
    if (!check_not_outranked(arena, folder, &err) ||
        !server_flags_fix(arena, &run.plan.apiserver_flags, &err) ||
        !cluster_spec_read(arena, &run, &options->cluster, &spec, &err))
        return command_fail(&err);
    if (!check_spec(arena, &spec))
        return STATUS_FAILURE;
    if (!assets_write(folder, &spec, &err))
        return command_fail(&err);
    return STATUS_SUCCESS;
}

/* $(...) and make's $(shell ...) lose the exit status. With no path at all, envtest would go on
 * with the plain binaries on PATH, and the tests would pass unguarded. */
static int run(struct arena *arena, const struct options *options)
{
    const char *folder = path_absolute(arena, options->operand);
    int status = write_folder(arena, options, folder);
    puts(status == STATUS_SUCCESS ? folder : "/dev/null/davit-envtest-failed");
    return status;
}

const struct command command_envtest = {
    .name = "envtest",
    .group = GROUP_TESTS,
    .summary = "write a folder for envtest, with davit as its server",
    .operand = "DIR",
    .takes = TAKES_CLUSTER_SPEC,
    .help =
        "Prints the folder's path, for KUBEBUILDER_ASSETS, or after a failure a path that cannot\n"
        "exist. Each server that envtest starts from it has the options given here. Set\n"
        "KUBEBUILDER_ATTACH_CONTROL_PLANE_OUTPUT=true to see why one fails.\n"
        "\n"
        "Examples:\n"
        "  assets=$(davit envtest bin/davit --strict) && KUBEBUILDER_ASSETS=$assets go test ./...\n"
        "  davit envtest bin/davit --strict --openshift --kubernetes 1.34\n",
    .run = run,
};

static int run_server(struct arena *arena, const struct options *options)
{
    return envtest_server_run(arena, &options->run, &options->cluster) ? STATUS_SUCCESS
                                                                       : STATUS_FAILURE;
}

const struct command command_envtest_apiserver = {
    .name = "envtest-apiserver",
    .group = GROUP_INTERNAL,
    .summary = "the kube-apiserver in a folder of `envtest`",
    .takes = TAKES_CLUSTER_SPEC,
    .help =
        "Runs a test cluster with envtest's flags, which come after --, until it is signalled or\n"
        "its parent dies. Only the folder that `davit envtest` writes needs to call this.\n"
        "\n"
        "Examples:\n"
        "  davit envtest-apiserver -- --secure-port=6443 --etcd-servers=http://127.0.0.1:2379\n",
    .run = run_server,
};

static int run_etcd(struct arena *arena, const struct options *options)
{
    (void)arena;
    int status = 0;
    struct error err;
    if (!envtest_etcd_run(&options->command, &status, &err))
        return command_fail(&err);
    return foreground_end_likewise(status);
}

const struct command command_envtest_etcd = {
    .name = "envtest-etcd",
    .group = GROUP_INTERNAL,
    .summary = "the etcd in a folder of `envtest`",
    .takes = TAKES_COMMAND,
    .help =
        "Runs etcd until it is signalled or its parent dies. Only the folder that `davit envtest`\n"
        "writes needs to call this.\n"
        "\n"
        "Examples:\n"
        "  davit envtest-etcd -- /usr/bin/etcd --data-dir=data\n",
    .run = run_etcd,
};

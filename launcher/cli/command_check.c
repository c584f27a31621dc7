#include "launcher/cli/commands.h"
#include "launcher/prepare/file_checks.h"
#include "launcher/prepare/hook_manifests.h"
#include "launcher/prepare/planning.h"
#include "launcher/prepare/preflight.h"
#include "launcher/prepare/report.h"
#include "lib/base/log.h"

#include <stdio.h>

static void check_folder(struct findings *findings, const char *option, const char *path)
{
    if (path)
        file_check_writable(findings, &(struct value){.text = path, .origin = {.path = option}});
}

static int run(struct arena *arena, const struct options *options)
{
    AUTO_PLANNING struct planning planning = {0};
    if (!planning_run_or_log(arena, options, &planning))
        return STATUS_FAILURE;
    preflight_check(planning.plan, options);
    hook_manifests_read(options, &planning.plan->findings);
    check_folder(&planning.plan->findings, "--state-dir", options->state_dir);
    check_folder(&planning.plan->findings, "--runtime-dir", options->runtime_dir);
    struct tally tally = report_log(&planning.plan->findings, &options->without, true);
    const char *plural = tally.warnings == 1 ? "" : "s";
    if (tally.errors > 0)
        return STATUS_FAILURE;
    if (options->strict && tally.warnings > 0) {
        log_error("%zu warning%s, and --strict allows none", tally.warnings, plural);
        return STATUS_FAILURE;
    }
    printf("ok for %s, with %zu warning%s\n", plan_binary_name(planning.plan), tally.warnings,
           plural);
    return STATUS_SUCCESS;
}

const struct command command_check = {
    .name = "check",
    .summary = "make the checks of `run`, and start nothing",
    .takes = TAKES_SERVER | TAKES_STRICT,
    .help = "Checks the config against the binary, and the files that it names: missing or\n"
            "unreadable ones, keys that do not match, and expired certificates.\n"
            "\n"
            "Examples:\n"
            "  davit check -c master-config.yaml\n"
            "  davit check -c master-config.yaml --strict --without SecurityContextConstraint\n",
    .run = run,
};

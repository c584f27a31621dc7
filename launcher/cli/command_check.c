#include "launcher/cli/commands.h"
#include "launcher/prepare/file_checks.h"
#include "launcher/prepare/report.h"
#include "launcher/supervisor/revision.h"
#include "lib/base/log.h"

#include <stdio.h>

static void check_folder(struct findings *findings, const char *option, const char *path)
{
    if (path)
        file_check_writable(findings, &(struct value){.text = path, .origin = {.path = option}});
}

static int run(struct arena *arena, const struct options *options)
{
    (void)arena;
    AUTO_REVISION struct revision *revision = revision_new();
    if (!command_plan(&revision->arena, options, &revision->planning))
        return STATUS_FAILURE;
    struct plan *plan = revision->planning.plan;
    plan->refuses_expired = true;
    revision_inspect(revision, &options->run);
    revision_check_door(revision);
    check_folder(&plan->findings, "--state-dir", options->run.folders.state);
    check_folder(&plan->findings, "--runtime-dir", options->run.folders.runtime);
    struct tally tally = report_log(&plan->findings, &options->run.plan.without, true);
    const char *plural = tally.warnings == 1 ? "" : "s";
    if (tally.errors > 0)
        return STATUS_FAILURE;
    if (options->strict && tally.warnings > 0) {
        log_error("%zu warning%s, and --strict allows none", tally.warnings, plural);
        return STATUS_FAILURE;
    }
    printf("ok for %s, with %zu warning%s\n", plan_binary_name(plan), tally.warnings, plural);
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
            "  davit check -c master-config.yaml --strict --without PodSecurityPolicy\n",
    .run = run,
};

#include "launcher/cli/commands.h"
#include "launcher/prepare/file_checks.h"
#include "launcher/prepare/report.h"
#include "launcher/state/state_folder.h"
#include "launcher/supervisor/revision.h"
#include "lib/base/log.h"
#include "lib/base/privacy.h"

#include <stdio.h>

static void check_folder(struct findings *findings, const char *option, const char *path)
{
    if (path)
        file_check_writable(findings, &(struct value){.text = path, .origin = {.path = option}});
}

/* As `run` would, but it changes none of them. */
static void check_folders(struct findings *findings, const struct folder_settings *folders)
{
    struct arena *arena = findings->arena;
    struct error err;
    check_folder(findings, "--state-dir", folders->state);
    check_folder(findings, "--runtime-dir", folders->runtime);
    if (!state_folder_check(folders_held_state(arena, folders), false, &err))
        findings_add(findings, FATE_INVALID, (struct origin){.path = "state folder"},
                     "%s, or choose another with --state-dir", err.text);
    if (!privacy_check_owner(folders_runtime(arena, folders).path, &err))
        findings_add(findings, FATE_INVALID, (struct origin){.path = "runtime folder"},
                     "%s, or choose another with --runtime-dir", err.text);
}

bool command_check_passes(const struct options *options, FILE *verdict)
{
    AUTO_REVISION struct revision *revision = revision_new();
    if (!command_plan(&revision->arena, options, &revision->planning))
        return false;
    struct plan *plan = revision->planning.plan;
    plan->refuses_expired = true;
    revision_inspect(revision, &options->run);
    revision_check_door(revision);
    check_folders(&plan->findings, &options->run.folders);
    struct tally tally = report_log(&plan->findings, &options->run.plan.without, true);
    const char *plural = tally.warnings == 1 ? "" : "s";
    if (tally.errors > 0)
        return false;
    if (options->strict && tally.warnings > 0) {
        log_error("%zu warning%s, and --strict allows none", tally.warnings, plural);
        return false;
    }
    if (verdict)
        fprintf(verdict, "ok for %s, with %zu warning%s\n", plan_binary_name(plan), tally.warnings,
                plural);
    return true;
}

static int run(struct arena *arena, const struct options *options)
{
    (void)arena;
    return command_check_passes(options, stdout) ? STATUS_SUCCESS : STATUS_FAILURE;
}

const struct command command_check = {
    .name = "check",
    .group = GROUP_SERVER,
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

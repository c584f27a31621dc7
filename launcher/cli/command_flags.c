#include "launcher/cli/commands.h"
#include "launcher/prepare/planning.h"
#include "launcher/prepare/report.h"
#include "lib/base/json.h"

#include <stdio.h>

static void print_json(const struct plan *plan, const struct texts *arguments, bool is_valid)
{
    json_t *files = json_object();
    for (size_t i = 0; is_valid && i < plan->files.count; i++) {
        const struct plan_file *file = &plan->files.items[i];
        json_object_set_new(files, arena_format(plan->arena, RUNTIME_PLACEHOLDER "/%s", file->name),
                            json_string(file->text));
    }
    json_auto_t *result = json_pack("{s:o, s:o, s:o}", "args", json_from_texts(arguments), "files",
                                    files, "findings", report_to_json(&plan->findings));
    fputs(json_to_pretty(plan->arena, result), stdout);
}

static int run(struct arena *arena, const struct options *options)
{
    AUTO_PLANNING struct planning planning = {0};
    if (!command_plan(arena, options, &planning))
        return STATUS_FAILURE;
    const struct plan *plan = planning.plan;
    bool is_valid = report_log(&plan->findings, &options->run.plan.without, false).errors == 0;
    /* Half a command line must not be there for a script to run. */
    struct texts arguments =
        is_valid ? plan_arguments(plan->arena, plan, RUNTIME_PLACEHOLDER) : (struct texts){0};
    if (options_want_json(options))
        print_json(plan, &arguments, is_valid);
    else
        FOR_EACH(argument, &arguments)
            puts(*argument);
    return is_valid ? STATUS_SUCCESS : STATUS_FAILURE;
}

const struct command command_flags = {
    .name = "flags",
    .group = GROUP_CONFIG,
    .summary = "print the flags that kube-apiserver would get",
    .takes = TAKES_COMPANIONS | TAKES_DOOR | TAKES_CONFIG | TAKES_FOLDERS | TAKES_OUTPUT,
    .help =
        "Prints kube-apiserver's arguments, one a line. With -o json, also the generated\n"
        "files and the findings. " RUNTIME_PLACEHOLDER " stands for the private folder of a run.\n"
        "Keys and certificates need not exist. Only an invalid setting makes it fail.\n"
        "\n"
        "Examples:\n"
        "  davit flags -c master-config.yaml\n"
        "  davit flags -c master-config.yaml -c overrides.yaml -o json\n"
        "  kubectl get configmap config -o yaml | davit flags -c -\n",
    .run = run,
};

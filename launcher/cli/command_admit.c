#include "admission/config/admission.h"
#include "launcher/admit/assessment.h"
#include "launcher/admit/assessment_text.h"
#include "launcher/cli/commands.h"
#include "launcher/prepare/report.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/kube/selector.h"

#include <stdio.h>

static bool read_input(struct arena *arena, const struct texts *paths, struct manifests *manifests,
                       struct error *err)
{
    FOR_EACH(path, paths)
        if (!manifests_read(arena, *path, manifests, err))
            return false;
    FOR_EACH(warning, &manifests->warnings)
        log_warning("%s", *warning);
    FOR_EACH(manifest, manifests)
        if (text_equal(manifest->kind, "Template"))
            texts_add(arena, &manifests->problems,
                      arena_format(arena,
                                   "%s: its objects cannot be judged; pass it through "
                                   "`oc process --local` first",
                                   manifest->label));
    return manifests->count + manifests->problems.count > 0 ||
           error_set(err, "%s: no object to judge", texts_join(arena, paths, ", "));
}

/* With no config, SCCs alone. NULL if the config has a mistake, which is then logged. */
static const struct guard_set *read_guards(struct arena *arena,
                                           const struct plan_settings *settings)
{
    static const struct guard_set only_sccs = {.is_on[GUARD_SCC] = true};
    static const struct capabilities no_binary = {0};
    if (settings->configs.count == 0)
        return &only_sccs;
    const struct config *config =
        config_load(arena, &settings->configs, &(struct texts){0}, &settings->without);
    struct plan *plan = plan_new(arena, config, &no_binary);
    if (config->readable)
        admission_plan_guards(plan);
    if (report_log(&plan->findings, &settings->without, false).errors > 0)
        return NULL;
    return plan->guards;
}

static bool check_granted(struct arena *arena, const struct texts *granted,
                          const struct scc_set *sccs)
{
    struct scc_list all = scc_set_list(sccs);
    struct texts names = {0};
    FOR_EACH(scc, &all)
        texts_add(arena, &names, (*scc)->name);
    FOR_EACH(name, granted) {
        if (scc_set_get(sccs, *name))
            continue;
        log_error("--scc %s: no such SCC%s", *name,
                  spelling_suggest(arena, &names, *name, "; add its manifest with -f"));
        return false;
    }
    return true;
}

struct counts {
    size_t workloads;
    size_t refused;
};

/* Each is printed as it is judged, unless it is to be added to `list`. */
static struct counts assess_all(struct offline_cluster *cluster, const struct manifests *manifests,
                                json_t *list)
{
    struct counts counts = {0};
    FOR_EACH(manifest, manifests) {
        json_auto_t *assessment = assess_manifest(cluster, manifest);
        if (!assessment)
            continue;
        AUTO_BUFFER struct buffer text = {0};
        counts.workloads++;
        counts.refused += !json_is_true(json_at(assessment, "admitted"));
        if (list)
            json_array_append(list, assessment);
        else
            assessment_format(assessment, &text);
        fputs(buffer_text(&text), stdout);
    }
    return counts;
}

static int run(struct arena *arena, const struct options *options)
{
    struct offline_settings settings = {options->namespace, options->sccs, NULL};
    struct manifests manifests = {.takes_generated_names = true};
    struct error err;
    if (options->files.count == 0) {
        log_error("admit needs -f FILE, or -f - for standard input");
        return STATUS_USAGE;
    }
    if (options->namespace && !selector_is_key(options->namespace)) {
        log_error("--namespace %s: not a namespace's name", options->namespace);
        return STATUS_USAGE;
    }
    if (options->run.plan.without.count > 0 && options->run.plan.configs.count == 0)
        log_warning("--without has no effect here, as it waives only the guards of a config");
    if (texts_has(&options->files, "-") && texts_has(&options->run.plan.configs, "-")) {
        log_error("-c and -f cannot both read standard input");
        return STATUS_USAGE;
    }
    settings.guards = read_guards(arena, &options->run.plan);
    if (!settings.guards)
        return STATUS_FAILURE;
    if (!read_input(arena, &options->files, &manifests, &err))
        return command_fail(&err);
    AUTO_OFFLINE_CLUSTER struct offline_cluster *cluster =
        offline_cluster_new(arena, &manifests, &settings);
    if (!check_granted(arena, &options->sccs, offline_cluster_sccs(cluster)))
        return STATUS_USAGE;

    json_auto_t *list = options_want_json(options) ? json_array() : NULL;
    struct counts counts = assess_all(cluster, &manifests, list);
    bool is_admitted = counts.refused == 0 && manifests.problems.count == 0;
    json_auto_t *report = json_pack("{s:b, s:O*, s:o}", "admitted", is_admitted, "workloads", list,
                                    "problems", json_from_texts(&manifests.problems));
    if (list)
        fputs(json_to_pretty(arena, report), stdout);
    else
        printf("%zu workload%s: %zu admitted, %zu refused\n", counts.workloads,
               counts.workloads == 1 ? "" : "s", counts.workloads - counts.refused, counts.refused);
    fflush(stdout);
    FOR_EACH(problem, &manifests.problems)
        log_error("%s", *problem);
    return is_admitted ? STATUS_SUCCESS : STATUS_FAILURE;
}

const struct command command_admit = {
    .name = "admit",
    .summary = "say whether OpenShift would run these workloads, with no cluster",
    .takes = TAKES_ADMIT | TAKES_OUTPUT,
    .help = "Holds each workload against the security context constraints, for an ordinary\n"
            "user in a new namespace. SCCs, Namespaces, roles and bindings in the input count\n"
            "too. It prints what would be set, or what to change, and exits 1 on a refusal.\n"
            "With -c, it applies the guards of that config instead, to every kind they judge.\n"
            "\n"
            "Examples:\n"
            "  davit admit -f deploy/\n"
            "  helm template ./chart -n shop | davit admit -n shop -f -\n"
            "  davit admit -f database.yaml --scc nonroot-v2 -o json\n"
            "  davit admit -f deploy/ -c master-config.yaml\n",
    .run = run,
};

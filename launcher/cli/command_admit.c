#include "admission/config/admission.h"
#include "admission/config/pod_security.h"
#include "admission/plugins/scc/schema.h"
#include "admission/plugins/scc/standard.h"
#include "launcher/admit/assessment.h"
#include "launcher/admit/assessment_text.h"
#include "launcher/admit/input.h"
#include "launcher/cli/commands.h"
#include "launcher/prepare/report.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/kube/selector.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

static void doubt_pod_security(const struct plan *plan)
{
    enum security_level level = pod_security_defaults(plan).levels[MODE_ENFORCE];
    if (level == SECURITY_PRIVILEGED)
        return;
    log_warning("the config enforces the PodSecurity level %s, which only `davit exec --openshift` "
                "judges; %s",
                security_level_name(level),
                pod_security_follows_sccs(plan)
                    ? "a namespace's level follows the SCCs of its service accounts, but not "
                      "those of a user, as with --scc"
                    : "with SCCs off, only a namespace's own labels relax it");
}

/* Logs what is wrong with the config. */
static bool read_guards(struct arena *arena, const struct plan_settings *settings,
                        struct guard_set *guards)
{
    static const struct capabilities no_binary = {0};
    const struct config *config =
        config_load(arena, &settings->configs, &(struct texts){0}, &settings->without);
    struct plan *plan = plan_new(arena, config, &no_binary);
    if (config->readable)
        admission_plan_guards(plan);
    if (report_log(&plan->findings, &settings->without, false).errors > 0)
        return false;
    doubt_pod_security(plan);
    *guards = *plan->guards;
    return true;
}

/* Of "4.18" or "4.18.3", or 0 if it is no release that davit knows the SCCs of. */
static int read_release(struct arena *arena, const char *version)
{
    struct texts parts = texts_split(arena, text_after(version, "v") ? version + 1 : version, ".");
    int64_t release = 0;
    if (!version)
        return SCC_NEWEST_RELEASE;
    bool is_known = parts.count >= 2 && text_equal(parts.items[0], "4") &&
                    text_parse_integer(parts.items[1], &release) && release >= SCC_OLDEST_RELEASE &&
                    release < 100;
    return is_known ? (int)release : 0;
}

struct results {
    size_t workloads;
    size_t refused;
    json_t *list; /* NULL if each is printed as it is judged */
    struct texts problems;
};

static void count(struct results *results, json_t *assessment)
{
    AUTO_BUFFER struct buffer text = {0};
    results->workloads++;
    results->refused += !json_is_true(json_at(assessment, "admitted"));
    if (results->list)
        json_array_append(results->list, assessment);
    else
        assessment_format(assessment, &text);
    fputs(buffer_text(&text), stdout);
}

/* In a cluster that also has the objects of `around`, if that is not NULL. */
static void assess_all(struct arena *arena, const struct offline_settings *settings,
                       const struct manifests *around, const struct manifests *manifests,
                       struct results *results)
{
    AUTO_OFFLINE_CLUSTER struct offline_cluster *cluster = offline_cluster_new(settings);
    if (around)
        offline_cluster_add(arena, cluster, around, &(struct texts){0});
    offline_cluster_add(arena, cluster, manifests, &results->problems);
    offline_cluster_finish(cluster);
    FOR_EACH(manifest, manifests) {
        struct workloads workloads = workload_list(arena, manifest, &results->problems);
        FOR_EACH(workload, &workloads) {
            json_auto_t *assessment = assess_workload(cluster, workload);
            if (assessment)
                count(results, assessment);
        }
    }
}

static void list_sccs(struct arena *arena, const struct manifests *manifests, struct texts *names)
{
    FOR_EACH(manifest, manifests)
        if (text_equal(manifest->kind, SCC_KIND))
            texts_add(arena, names, manifest->name);
}

static bool check_granted(struct arena *arena, const struct texts *granted,
                          const struct input *input, int release)
{
    json_auto_t *standard = scc_make_standard(release);
    struct texts names = {0};
    for (size_t i = 0; i < json_array_size(standard); i++)
        texts_add(arena, &names, json_text_at(json_array_get(standard, i), "metadata.name"));
    list_sccs(arena, &input->common, &names);
    FOR_EACH(overlay, &input->overlays)
        list_sccs(arena, overlay, &names);
    FOR_EACH(name, granted) {
        if (texts_has(&names, *name))
            continue;
        if (scc_first_release(*name) > release)
            log_error("--scc %s: OpenShift has it only from 4.%d", *name, scc_first_release(*name));
        else
            log_error("--scc %s: no such SCC%s", *name,
                      spelling_suggest(arena, &names, *name, "; add its manifest with -f"));
        return false;
    }
    return true;
}

static const char *find_misuse(struct arena *arena, const struct options *options)
{
    if (options->files.count == 0)
        return "admit needs -f FILE, or -f - for standard input";
    if (options->namespace && !selector_is_key(options->namespace))
        return arena_format(arena, "--namespace %s: not a namespace's name", options->namespace);
    if (read_release(arena, options->openshift_version) == 0)
        return arena_format(arena,
                            "--openshift-version %s: name a release from 4.%d on, such as 4.18",
                            options->openshift_version, SCC_OLDEST_RELEASE);
    FOR_EACH(parameter, &options->expansion.parameters)
        if (!strchr(*parameter, '='))
            return "--param takes NAME=VALUE";
    if (texts_has(&options->files, "-") && texts_has(&options->run.plan.configs, "-"))
        return "-c and -f cannot both read standard input";
    return NULL;
}

static int conclude(struct arena *arena, const struct results *results)
{
    bool is_admitted = results->refused == 0 && results->problems.count == 0;
    json_auto_t *report = json_pack("{s:b, s:O*, s:o}", "admitted", is_admitted, "workloads",
                                    results->list, "problems", json_from_texts(&results->problems));
    if (results->list)
        fputs(json_to_pretty(arena, report), stdout);
    else
        printf("%zu workload%s: %zu admitted, %zu refused\n", results->workloads,
               results->workloads == 1 ? "" : "s", results->workloads - results->refused,
               results->refused);
    fflush(stdout);
    FOR_EACH(problem, &results->problems)
        log_error("%s", *problem);
    return is_admitted ? STATUS_SUCCESS : STATUS_FAILURE;
}

static int run(struct arena *arena, const struct options *options)
{
    const struct plan_settings *plan = &options->run.plan;
    const char *misuse = find_misuse(arena, options);
    struct guard_set guards = {.is_on[GUARD_SCC] = true};
    struct offline_settings settings = {options->namespace ? options->namespace : "default",
                                        options->sccs, .guards = &guards};
    struct input_settings wanted = {options->files, options->expansion, &plan->binaries,
                                    options->chart};
    struct input input;
    struct error err;
    if (misuse) {
        log_error("%s", misuse);
        return STATUS_USAGE;
    }
    if (plan->without.count > 0 && plan->configs.count == 0)
        log_warning("--without has no effect here, as it waives only the guards of a config");
    if (plan->configs.count > 0 && !read_guards(arena, plan, &guards))
        return STATUS_FAILURE;
    guards.judges_default = true;
    guards.release = read_release(arena, options->openshift_version);
    wanted.chart.namespace = settings.namespace;
    wanted.chart.kubernetes_minor = guards.release + KUBERNETES_MINOR_OFFSET;
    if (!input_read(arena, &wanted, &input, &err))
        return command_fail(&err);
    FOR_EACH(warning, &input.common.warnings)
        log_warning("%s", *warning);
    if (!check_granted(arena, &options->sccs, &input, guards.release))
        return STATUS_USAGE;

    json_auto_t *list = options_want_json(options) ? json_array() : NULL;
    struct results results = {.list = list, .problems = input.common.problems};
    assess_all(arena, &settings, NULL, &input.common, &results);
    FOR_EACH(overlay, &input.overlays)
        assess_all(arena, &settings, &input.common, overlay, &results);
    return conclude(arena, &results);
}

const struct command command_admit = {
    .name = "admit",
    .group = GROUP_INSPECT,
    .summary = "say whether OpenShift would run these workloads",
    .takes = TAKES_ADMIT | TAKES_OUTPUT,
    .help =
        "Holds each workload against the security context constraints, for an ordinary\n"
        "user in a new project. SCCs, Namespaces, roles and bindings in the input count\n"
        "too. It prints what would be set, or what to change, and exits 1 on a refusal.\n"
        "It builds a kustomization, renders a chart, and looks inside Templates and operators.\n"
        "With -c, it applies the guards of that config instead, to every kind they judge.\n"
        "\n"
        "Examples:\n"
        "  davit admit -f deploy/\n"
        "  davit admit -f ./chart --values prod.yaml --openshift-version 4.18\n"
        "  davit admit -f database.yaml --scc nonroot-v2 -o json\n"
        "  davit admit -f deploy/ -c master-config.yaml\n",
    .run = run,
};

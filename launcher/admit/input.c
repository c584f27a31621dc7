#include "launcher/admit/input.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/kube/kustomization.h"

#include <string.h>

#define SOURCE_LINE "---\n# Source: "

/* The folder of a file, as it was typed. */
static const char *folder_of(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? arena_slice(arena, path, (size_t)(slash - path) + (slash == path)) : ".";
}

/* Helm names the template above each document. */
static void add_chart(struct arena *arena, const struct input_settings *settings, const char *chart,
                      struct manifests *manifests)
{
    const char *text = "";
    struct error err;
    if (!render_chart(arena, settings->binaries, chart, &settings->chart, &text, &err))
        texts_add(arena, &manifests->problems, arena_format(arena, "%s: %s", chart, err.text));
    while (*text) {
        const char *source = text_after(text, SOURCE_LINE);
        const char *name = source ? source : chart;
        const char *start = source ? source + strcspn(source, "\n") : text;
        start += *start == '\n';
        const char *end = strstr(start, "\n" SOURCE_LINE);
        text = end ? end + 1 : start + strlen(start);
        manifests_add_text(arena,
                           arena_format(arena, "%.*s (rendered)", (int)strcspn(name, "\n"), name),
                           arena_slice(arena, start, (size_t)(text - start)), manifests);
    }
}

static void add_kustomization(struct arena *arena, const struct input_settings *settings,
                              const char *folder, struct manifests *manifests)
{
    const char *text = NULL;
    struct error err;
    if (render_kustomization(arena, settings->binaries, folder, &text, &err))
        manifests_add_text(arena, arena_format(arena, "%s (built)", folder), text, manifests);
    else
        texts_add(arena, &manifests->problems, arena_format(arena, "%s: %s", folder, err.text));
}

static void mark(struct arena *arena, const struct texts *paths, struct table *stamps)
{
    FOR_EACH(path, paths)
        table_put(arena, stamps, file_stamp(arena, *path), stamps);
}

/* Marks all that it names. Returns whether it is only a component of others. */
static bool survey_kustomization(struct arena *arena, const char *path, struct table *used)
{
    struct texts inputs = {0};
    struct texts entries = {0};
    struct texts own = {0};
    struct error err;
    bool is_component = kustomization_list_inputs(arena, path, &inputs);
    (void)file_list(arena, folder_of(arena, path), &entries, &err);
    kustomization_list_own(arena, &entries, &own, &(struct texts){0});
    mark(arena, &inputs, used);
    mark(arena, &own, used);
    return is_component;
}

static void add_kustomizations(struct arena *arena, const struct input_settings *settings,
                               const struct unbuilt *unbuilt, struct input *input)
{
    struct table used = {0};
    struct table components = {0};
    struct texts built = {0};
    FOR_EACH(path, &unbuilt->kustomizations)
        if (survey_kustomization(arena, *path, &used))
            table_put(arena, &components, *path, &components);
    FOR_EACH(path, &unbuilt->files)
        if (!table_get(&used, file_stamp(arena, *path)) &&
            !text_ends(folder_of(arena, *path), "/patches"))
            texts_add(arena, &input->common.warnings,
                      arena_format(arena, "%s is not judged, as no kustomization names it", *path));
    FOR_EACH(path, &unbuilt->kustomizations) {
        struct texts folder = texts_of(arena, folder_of(arena, *path));
        bool is_used = table_get(&used, file_stamp(arena, folder.items[0]));
        if (!is_used && table_get(&components, *path))
            texts_add(arena, &input->common.warnings,
                      arena_format(arena, "%s is not judged, as no kustomization names it", *path));
        else if (!is_used)
            texts_add(arena, &built, folder.items[0]);
        mark(arena, &folder, &used);
    }
    if (built.count == 0 && unbuilt->kustomizations.count > 0)
        texts_add(
            arena, &input->common.problems,
            arena_format(arena,
                         "%s: each kustomization is only a part of another; name one that is whole",
                         unbuilt->kustomizations.items[0]));
    FOR_EACH(folder, &built) {
        struct manifests own = {.takes_generated_names = true};
        add_kustomization(arena, settings, *folder, built.count > 1 ? &own : &input->common);
        if (built.count > 1)
            LIST_APPEND(arena, &input->overlays, own);
    }
}

static void doubt_pod_security(struct arena *arena, const struct manifests *manifests,
                               struct texts *warnings)
{
    FOR_EACH(manifest, manifests) {
        const struct node *labels = node_get(node_get(manifest->node, "metadata"), "labels");
        const char *level = node_text(node_get(labels, "pod-security.kubernetes.io/enforce"));
        if (text_is_set(level) && !text_equal(level, "privileged") &&
            (text_equal(manifest->kind, "Namespace") || text_equal(manifest->kind, "Project")))
            texts_add(arena, warnings,
                      arena_format(arena,
                                   "%s enforces the PodSecurity level %.20s, which only `davit "
                                   "exec --openshift` judges",
                                   manifest->label, level));
    }
}

static bool finish(struct arena *arena, const struct input_settings *settings,
                   struct manifests *part, struct input *input, struct error *err)
{
    expand_manifests(arena, &settings->expansion, part);
    doubt_pod_security(arena, part, &input->common.warnings);
    for (size_t i = 0; part != &input->common && i < part->problems.count; i++)
        texts_add(arena, &input->common.problems, part->problems.items[i]);
    return !manifests_are_overfull(part) ||
           error_set(
               err,
               "the input is over the limit of 100,000 objects or ten million values; split it");
}

bool input_read(struct arena *arena, const struct input_settings *settings, struct input *input,
                struct error *err)
{
    struct unbuilt *unbuilt = arena_alloc(arena, sizeof *unbuilt);
    struct manifests *common = &input->common;
    *input = (struct input){.common = {.unbuilt = unbuilt, .takes_generated_names = true}};
    FOR_EACH(path, &settings->paths) {
        bool is_file = file_is_regular(*path);
        bool means_folder =
            is_file && (kustomization_is_named(*path) || text_equal(basename(*path), "Chart.yaml"));
        if (is_file && (text_ends(*path, ".tgz") || text_ends(*path, ".tar.gz")))
            texts_add(arena, &unbuilt->charts, *path);
        else if (!manifests_read(arena, means_folder ? folder_of(arena, *path) : *path, common,
                                 err))
            return false;
    }
    if (unbuilt->charts.count == 0 &&
        settings->chart.values.count + settings->chart.assignments.count > 0)
        return error_set(err, "--values and --set are for a chart, and -f names none");
    FOR_EACH(chart, &unbuilt->charts)
        add_chart(arena, settings, *chart, common);
    add_kustomizations(arena, settings, unbuilt, input);
    if (common->count + common->problems.count + input->overlays.count == 0)
        return error_set(err, "%s: no object to judge", texts_join(arena, &settings->paths, ", "));
    FOR_EACH(overlay, &input->overlays)
        if (!finish(arena, settings, overlay, input, err))
            return false;
    return finish(arena, settings, common, input, err);
}

#include "launcher/cli/commands.h"
#include "launcher/get/fetch.h"
#include "launcher/get/render.h"
#include "launcher/get/targets.h"
#include "lib/base/emit.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <string.h>

static bool is_path_segment(const char *text)
{
    return !text ||
           (*text && !strpbrk(text, "/%") && !text_equal(text, ".") && !text_equal(text, ".."));
}

/* Sorted, and each once. */
static struct texts split_names(struct arena *arena, const struct options *options)
{
    struct texts names = {0};
    FOR_EACH(list, &options->clusters) {
        struct texts pieces = texts_split(arena, *list, ",");
        FOR_EACH(piece, &pieces)
            texts_add_once(arena, &names, text_trim(arena, *piece));
    }
    texts_sort(&names);
    return names;
}

static bool read_query(struct arena *arena, const struct options *options, struct query *query,
                       struct error *err)
{
    const char *slash = strchr(options->operand, '/');
    *query =
        (struct query){.type = arena_slice(arena, options->operand, strcspn(options->operand, "/")),
                       .name = slash ? slash + 1 : options->second_operand,
                       .namespace = options->namespace,
                       .selector = options->selector,
                       .all_namespaces = options->all_namespaces,
                       .as_table = options->get_output <= GET_WIDE,
                       .scope = options->scope,
                       .members = split_names(arena, options),
                       .timeout_ms = options->get_timeout_ms};
    if (slash && options->second_operand)
        return error_set(err, "give TYPE NAME or TYPE/NAME, not both");
    if (strchr(query->type, ',') || text_equal(query->type, "all"))
        return error_set(err, "%s: give one type at a time", query->type);
    if (!is_path_segment(query->name) || !is_path_segment(options->namespace))
        return error_set(err, "a name or a namespace cannot be empty, . or .., or hold / or %%");
    if (query->name && (options->selector || options->all_namespaces))
        return error_set(err, "a name goes with neither -l nor -A");
    if (options->clusters.count > 0 && options->scope == SCOPE_HUB)
        return error_set(err, "--clusters picks members, and --scope hub shows none");
    if (options->clusters.count > 0 && options->context && options->scope == SCOPE_NONE)
        return error_set(err,
                         "give --context or --clusters, or add --scope if the context is a hub");
    return true;
}

static const char *render(struct arena *arena, const struct options *options,
                          const struct sources *sources)
{
    if (options->get_output == GET_NAME)
        return render_names(arena, sources);
    if (options->get_output <= GET_WIDE)
        return render_table(arena, sources,
                            (struct table_style){options->get_output == GET_WIDE,
                                                 !options->no_headers, options->all_namespaces});
    json_auto_t *list = render_list(sources);
    return options->get_output == GET_JSON ? json_to_pretty(arena, list) : emit_json(arena, list);
}

/* An object need only be in one of the clusters. */
static bool report_failures(const struct sources *sources)
{
    bool has_object = false;
    bool has_failed = false;
    FOR_EACH(source, sources)
        has_object = has_object || json_array_size((*source)->pages) > 0;
    FOR_EACH(source, sources) {
        if (!(*source)->failure || ((*source)->lacks_object && has_object))
            continue;
        log_error("%s: %s", (*source)->name, (*source)->failure);
        has_failed = true;
    }
    return has_failed;
}

static void report_emptiness(struct arena *arena, const struct sources *sources)
{
    struct texts namespaces = {0};
    FOR_EACH(source, sources)
        if ((*source)->namespace)
            texts_add_once(arena, &namespaces, (*source)->namespace);
    log_info("no resources found%s%s", namespaces.count > 0 ? " in namespace " : "",
             texts_join(arena, &namespaces, " or "));
}

static int run(struct arena *arena, const struct options *options)
{
    AUTO_SOURCES struct sources sources = {0};
    struct query query;
    struct error err;
    if (!read_query(arena, options, &query, &err)) {
        log_error("%s (see `davit get --help`)", err.text);
        return STATUS_USAGE;
    }
    struct target_settings targets = {.folders = &options->run.folders,
                                      .kubeconfig = options->kubeconfig,
                                      .context = options->context,
                                      .names = query.members,
                                      .wants_hub = options->scope != SCOPE_NONE};
    if (options->clusters.count > 0 && targets.names.count == 0) {
        log_error("--clusters names none");
        return STATUS_FAILURE;
    }
    if (!targets_choose(arena, &targets, &sources, &err) ||
        !fetch_run(arena, query, &sources, &err))
        return command_fail(&err);
    const char *text = render(arena, options, &sources);
    fputs(text, stdout);
    fflush(stdout); /* so that on a terminal the failures come last */
    if (report_failures(&sources))
        return STATUS_FAILURE;
    if (*text == '\0' && query.as_table)
        report_emptiness(arena, &sources);
    return STATUS_SUCCESS;
}

const struct command command_get = {
    .name = "get",
    .group = GROUP_INSPECT,
    .summary = "show one kind of object across several clusters",
    .operand = "TYPE [NAME]",
    .takes = TAKES_GET | TAKES_KUBECONFIG | TAKES_FOLDERS,
    .help = "Like `kubectl get`, with a CLUSTER column. By default it asks every running test "
            "cluster.\n"
            "A cluster that fails is named on standard error, and the others are still shown.\n"
            "\n"
            "Examples:\n"
            "  davit get pods -A\n"
            "  davit get deploy web --clusters staging,prod -o wide\n"
            "  davit get nodes --context karmada --scope members\n",
    .run = run,
};

#include "admission/plugins/table.h"
#include "launcher/cli/commands.h"
#include "launcher/prepare/planning.h"
#include "launcher/prepare/report.h"
#include "lib/base/columns.h"
#include "lib/base/json.h"

#include <stdio.h>

struct row {
    const char *flag;
    struct value value;
};

struct rows {
    struct row *items;
    size_t count;
};

/* None for NULL. */
static struct rows flag_rows(const struct plan *plan)
{
    struct rows rows = {0};
    if (!plan)
        return rows;
    FOR_EACH(flag, &plan->flags)
        FOR_EACH(value, &(*flag)->values)
            LIST_APPEND(plan->arena, &rows, {(*flag)->name, *value});
    return rows;
}

static struct rows etcd_rows(const struct plan *plan)
{
    struct rows rows = {0};
    FOR_EACH(flag, &plan->etcd.flags)
        LIST_APPEND(plan->arena, &rows, {flag->name, flag->value});
    return rows;
}

static void add_flag_table(struct arena *arena, const char *title, struct rows rows,
                           struct texts *tables)
{
    struct columns table = {.arena = arena, .width = 3};
    columns_add(&table, (const char *[]){title, "VALUE", "FROM"});
    FOR_EACH(row, &rows)
        columns_add(&table,
                    (const char *[]){arena_format(arena, "--%s", row->flag), row->value.text,
                                     origin_format(arena, row->value.origin)});
    if (rows.count > 0)
        texts_add(arena, tables, columns_format(&table));
}

static void print_tables(const struct plan *plan)
{
    struct arena *arena = plan->arena;
    struct texts tables = {0};
    add_flag_table(arena, "FLAG", flag_rows(plan), &tables);
    add_flag_table(arena, "ETCD FLAG", etcd_rows(plan), &tables);
    add_flag_table(arena, "CONTROLLER MANAGER FLAG",
                   flag_rows(plan->companions[COMPANION_CONTROLLERS]), &tables);
    add_flag_table(arena, "SCHEDULER FLAG", flag_rows(plan->companions[COMPANION_SCHEDULER]),
                   &tables);
    json_auto_t *guards = guard_set_to_json(plan->guards);
    if (plan->guards)
        texts_add(arena, &tables, report_format_guards(arena, guards));

    struct findings findings = report_sort(&plan->findings);
    struct columns table = {.arena = arena, .width = 3};
    columns_add(&table, (const char *[]){"FATE", "SETTING", "WHY"});
    FOR_EACH(finding, &findings)
        columns_add(&table, (const char *[]){fate_name(finding->fate),
                                             origin_format(arena, finding->origin),
                                             finding_message(arena, finding)});
    if (findings.count > 0)
        texts_add(arena, &tables, columns_format(&table));
    fputs(texts_join(arena, &tables, "\n"), stdout);
}

static json_t *rows_to_json(struct arena *arena, struct rows rows)
{
    json_t *array = json_array();
    FOR_EACH(row, &rows)
        json_array_append_new(array,
                              json_pack("{s:o, s:o, s:o}", "flag", json_printable(row->flag),
                                        "value", json_printable(row->value.text), "from",
                                        json_printable(origin_format(arena, row->value.origin))));
    return array;
}

static void print_json(const struct plan *plan)
{
    json_auto_t *result = json_pack(
        "{s:o, s:o, s:o, s:o}", "guards", guard_set_to_json(plan->guards), "flags",
        rows_to_json(plan->arena, flag_rows(plan)), "etcdFlags",
        rows_to_json(plan->arena, etcd_rows(plan)), "findings", report_to_json(&plan->findings));
    json_object_set_new(
        result, "controllerFlags",
        rows_to_json(plan->arena, flag_rows(plan->companions[COMPANION_CONTROLLERS])));
    json_object_set_new(
        result, "schedulerFlags",
        rows_to_json(plan->arena, flag_rows(plan->companions[COMPANION_SCHEDULER])));
    fputs(json_to_pretty(plan->arena, result), stdout);
}

static int run(struct arena *arena, const struct options *options)
{
    AUTO_PLANNING struct planning planning = {0};
    if (!command_plan(arena, options, &planning))
        return STATUS_FAILURE;
    if (options_want_json(options))
        print_json(planning.plan);
    else
        print_tables(planning.plan);
    fflush(stdout);
    return report_log_invalid(&planning.plan->findings) > 0 ? STATUS_FAILURE : STATUS_SUCCESS;
}

const struct command command_explain = {
    .name = "explain",
    .group = GROUP_CONFIG,
    .summary = "show what becomes of each setting in a config",
    .takes = TAKES_COMPANIONS | TAKES_DOOR | TAKES_CONFIG | TAKES_FOLDERS | TAKES_OUTPUT,
    .help = "Prints each flag with its value and its file and line, or why it is pinned. Then\n"
            "lists each guard as on, off or waived, and each setting that is translated,\n"
            "ignored, dropped, unenforced or invalid.\n"
            "\n"
            "Examples:\n"
            "  davit explain -c master-config.yaml\n"
            "  davit explain -c master-config.yaml --apiserver ./v1.35/kube-apiserver\n",
    .run = run,
};

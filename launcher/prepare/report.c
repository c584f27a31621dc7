#include "launcher/prepare/report.h"

#include "admission/config/known.h"
#include "lib/base/buffer.h"
#include "lib/base/columns.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/table.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PER_LINE = 200,
    MAX_ITEMS_IN_WARNING = 8,
    SHOWN_OF_MANY = 4,
    MAX_IN_SUMMARY = 3,
};

enum severity {
    SEVERITY_SILENT,
    SEVERITY_ACCEPTED,
    SEVERITY_WARNING,
    SEVERITY_REFUSAL,
};

/* Findings that share a reason, and so a line. */
struct groups {
    struct findings **items;
    size_t count;
};

static int compare_texts(const char *left, const char *right)
{
    return strcmp(left ? left : "", right ? right : "");
}

static int compare_findings(const void *left_pointer, const void *right_pointer)
{
    const struct finding *left = *(const struct finding *const *)left_pointer;
    const struct finding *right = *(const struct finding *const *)right_pointer;
    int order = compare_texts(left->origin.file, right->origin.file);
    /* One with no line is about something missing, which matters less than something wrong. */
    if (order == 0 && !left->origin.line != !right->origin.line)
        order = left->origin.line ? -1 : 1;
    if (order == 0)
        order = left->origin.line - right->origin.line;
    return order ? order : (left > right) - (left < right);
}

struct findings report_sort(const struct findings *findings)
{
    struct findings sorted = {.arena = findings->arena};
    const size_t size = sizeof(struct finding *);
    const struct finding **order = arena_alloc(findings->arena, findings->count * size);
    for (size_t i = 0; i < findings->count; i++)
        order[i] = &findings->items[i];
    qsort(order, findings->count, size, compare_findings);
    for (size_t i = 0; i < findings->count; i++)
        LIST_APPEND(sorted.arena, &sorted, *order[i]);
    return sorted;
}

static enum severity severity_of(const struct finding *finding, const struct texts *without,
                                 bool refuses)
{
    if (finding->fate != FATE_UNENFORCED)
        return finding->fate == FATE_DROPPED ? SEVERITY_WARNING : SEVERITY_SILENT;
    if (known_plugin_is_waived(without, finding->name))
        return SEVERITY_ACCEPTED;
    return refuses ? SEVERITY_REFUSAL : SEVERITY_WARNING;
}

bool report_is_error(const struct finding *finding, const struct texts *without)
{
    return finding->fate == FATE_INVALID || severity_of(finding, without, true) == SEVERITY_REFUSAL;
}

static void add_to_group(struct arena *arena, struct groups *groups, struct table *by_reason,
                         const struct finding *finding)
{
    struct findings *group = table_get(by_reason, finding->reason);
    if (!group) {
        group = arena_alloc(arena, sizeof *group);
        table_put(arena, by_reason, finding->reason, group);
        LIST_APPEND(arena, groups, group);
    }
    LIST_APPEND(arena, group, *finding);
}

/* "file:3: a.list: x, y, b.field (line 9): reason" */
static const char *format_group(struct arena *arena, const struct findings *group)
{
    struct buffer line = {0};
    const struct finding *first = group->items;
    /* Nobody has to act on each of these, such as the feature gates of another release. */
    bool is_many =
        first->fate == FATE_DROPPED && first->subject && group->count > MAX_ITEMS_IN_WARNING;
    for (size_t i = 0; i < group->count && i < (is_many ? SHOWN_OF_MANY : MAX_PER_LINE); i++) {
        const struct finding *finding = &group->items[i];
        struct origin origin = finding->origin;
        bool same_file = i > 0 && text_equal(origin.file, finding[-1].origin.file);
        bool continues_list =
            same_file && finding->subject && text_equal(origin.path, finding[-1].origin.path);
        buffer_add_text(&line, i > 0 ? ", " : "");
        if (!same_file)
            buffer_add_text(&line, origin_format(arena, origin));
        else if (!continues_list)
            buffer_add_text(&line, origin.path);
        if (same_file && !continues_list && origin.line > 0)
            buffer_format(&line, " (line %d)", origin.line);
        if (finding->subject)
            buffer_format(&line, "%s%.200s", continues_list ? "" : ": ", finding->subject);
    }
    if (is_many)
        buffer_format(&line, " and others (%zu in all; `davit explain` lists them)", group->count);
    else if (group->count > MAX_PER_LINE)
        buffer_format(&line, " and %zu more", group->count - MAX_PER_LINE);
    buffer_format(&line, "%s%s%s", line.length > 0 ? ": " : "",
                  first->fate == FATE_UNENFORCED ? "not enforced: " : "", first->reason);
    return buffer_finish(arena, &line);
}

static size_t log_severity(const struct findings *findings, const struct texts *without,
                           bool refuses, enum severity severity)
{
    AUTO_ARENA struct arena arena = {0};
    struct groups groups = {0};
    struct table by_reason = {0};
    FOR_EACH(finding, findings)
        if (severity_of(finding, without, refuses) == severity)
            add_to_group(&arena, &groups, &by_reason, finding);
    FOR_EACH(group, &groups) {
        const char *line = format_group(&arena, *group);
        if (severity == SEVERITY_ACCEPTED)
            log_info("accepted: %s", line);
        else if (severity == SEVERITY_WARNING)
            log_warning("%s", line);
        else
            log_error("%s", line);
    }
    return groups.count;
}

/* Names those that are accepted already too, so that the option can be pasted in place. */
static void log_remedy(const struct findings *findings)
{
    struct arena *arena = findings->arena;
    struct texts names = {0};
    FOR_EACH(finding, findings)
        if (finding->fate == FATE_UNENFORCED)
            texts_add_once(arena, &names, finding->name);
    texts_sort(&names);
    log_error("the config asks for restrictions that nothing here enforces; to run all the same, "
              "add --without %s",
              text_shell_quote(arena, texts_join(arena, &names, ",")));
}

/* systemctl, the kubelet and CI tend to show only the last line, so it names the causes too: each
 * reason once, as they were found, which puts the config's own faults before this machine's. */
static void log_summary(const struct findings *findings, size_t count)
{
    struct arena *arena = findings->arena;
    struct texts reasons = {0};
    struct texts causes = {0};
    FOR_EACH(finding, findings) {
        if (finding->fate != FATE_INVALID || causes.count == MAX_IN_SUMMARY ||
            texts_has(&reasons, finding->reason))
            continue;
        const char *message = finding_message(arena, finding);
        const char *path = finding->origin.path ? finding->origin.path : "";
        texts_add(arena, &reasons, finding->reason);
        texts_add(arena, &causes,
                  arena_format(arena, "%s%s%.*s", path, *path ? ": " : "",
                               (int)strcspn(message, ";"), message));
    }
    log_error("%zu problems: %s%s", count, texts_join(arena, &causes, "; "),
              count > causes.count ? "; ..." : "");
}

size_t report_log_invalid(const struct findings *findings)
{
    struct findings sorted = report_sort(findings);
    FOR_EACH(finding, &sorted)
        if (finding->fate == FATE_INVALID)
            log_error("%s",
                      format_group(sorted.arena, &(struct findings){.items = finding, .count = 1}));
    size_t count = findings_count(findings, FATE_INVALID);
    if (count > 1)
        log_summary(findings, count);
    return count;
}

struct tally report_log(const struct findings *findings, const struct texts *without, bool refuses)
{
    struct findings sorted = report_sort(findings);
    struct tally tally = {0};
    log_severity(&sorted, without, refuses, SEVERITY_ACCEPTED);
    tally.warnings = log_severity(&sorted, without, refuses, SEVERITY_WARNING);
    tally.errors = log_severity(&sorted, without, refuses, SEVERITY_REFUSAL);
    if (tally.errors > 0)
        log_remedy(&sorted);
    tally.errors += report_log_invalid(findings);
    return tally;
}

const char *report_first_error(const struct findings *findings, const struct texts *without)
{
    FOR_EACH(finding, findings)
        if (finding->fate == FATE_INVALID ||
            severity_of(finding, without, true) == SEVERITY_REFUSAL)
            return format_group(findings->arena, &(struct findings){.items = finding, .count = 1});
    return "";
}

const char *report_format_guards(struct arena *arena, const json_t *guards)
{
    struct columns table = {.arena = arena, .width = 3};
    size_t index = 0;
    const json_t *guard = NULL;
    columns_add(&table, (const char *[]){"GUARD", "STATE", "WHY"});
    json_array_foreach(guards, index, guard)
        columns_add(&table,
                    (const char *[]){json_text_at(guard, "name"), json_text_at(guard, "state"),
                                     json_text_at(guard, "why")});
    return columns_format(&table);
}

json_t *report_to_json(const struct findings *findings)
{
    struct findings sorted = report_sort(findings);
    json_t *array = json_array();
    FOR_EACH(finding, &sorted) {
        struct origin origin = finding->origin;
        json_array_append_new(
            array, json_pack("{s:o, s:s, s:o, s:o*, s:o*, s:o*}", "path",
                             json_printable(origin.path ? origin.path : ""), "fate",
                             fate_name(finding->fate), "message",
                             json_printable(finding_message(sorted.arena, finding)), "file",
                             origin.file ? json_printable(origin.file) : NULL, "line",
                             origin.line ? json_integer(origin.line) : NULL, "without",
                             finding->name ? json_printable(finding->name) : NULL));
    }
    return array;
}

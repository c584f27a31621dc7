#include "launcher/admit/assessment_text.h"

#include "admission/plugins/table.h"
#include "launcher/admit/offline_cluster.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

static int line_of(const json_t *object)
{
    return (int)json_integer_value(json_at(object, "line"));
}

static void format_admission(const json_t *assessment, struct buffer *text)
{
    const char *scc = json_text_at(assessment, "scc");
    const char *message = json_text_at(assessment, "message");
    if (*scc)
        buffer_format(text, "admitted by %s\n", scc);
    else if (*message)
        buffer_format(text, "admitted, as %s\n", message);
    else
        buffer_add_text(text, "admitted\n");
    if (*message && text_equal(json_text_at(assessment, "namespace"), "default"))
        buffer_add_text(text, "  To judge it in another namespace, add -n NAME.\n");
    size_t index = 0;
    const json_t *setting = NULL;
    json_array_foreach(json_at(assessment, "sets"), index, setting) {
        AUTO_FREE char *value = json_dump_safely(json_at(setting, "value"), JSON_ENCODE_ANY);
        buffer_format(text, "  sets %s: %s\n", json_text_at(setting, "field"), value);
    }
    const json_t *warning = NULL;
    json_array_foreach(json_at(assessment, "warnings"), index, warning)
        buffer_format(text, "  warning: %s\n", json_string_value(warning));
}

static void format_errors(const json_t *errors, struct buffer *text)
{
    const char *last_scc = "";
    size_t index = 0;
    const json_t *error = NULL;
    json_array_foreach(errors, index, error) {
        const char *scc = json_text_at(error, "scc");
        if (*scc && !text_equal(scc, last_scc))
            buffer_format(text, "  %s %s:\n", *last_scc ? "Or, to fit" : "To fit", scc);
        last_scc = scc;
        buffer_format(text, "    %s:%d: %s: %s\n", json_text_at(error, "file"), line_of(error),
                      json_text_at(error, "field"), json_text_at(error, "error"));
        if (*json_text_at(error, "fix"))
            buffer_format(text, "      fix: %s\n", json_text_at(error, "fix"));
    }
}

static void format_refusal(const json_t *assessment, struct buffer *text)
{
    AUTO_ARENA struct arena arena = {0};
    const json_t *errors = json_at(assessment, "errors");
    const char *least = json_text_at(assessment, "leastSCC");
    const char *guard = json_text_at(assessment, "guard");
    const char *namespace = json_text_at(assessment, "namespace");
    bool is_named = !text_equal(namespace, OFFLINE_NEW_NAMESPACE);
    bool names_guard = *guard && guard_find(guard) != GUARD_SCC;
    buffer_format(text, "refused%s%s\n", names_guard ? " by " : "", names_guard ? guard : "");
    if (json_array_size(errors) == 0)
        buffer_format(text, "  %s\n", json_text_at(assessment, "message"));
    format_errors(errors, text);
    if (*least)
        buffer_format(text,
                      "  As it is, the least powerful SCC that admits it is %s:\n"
                      "    oc adm policy add-scc-to-user %s -z %s%s%s\n",
                      least, text_shell_quote(&arena, least),
                      text_shell_quote(&arena, json_text_at(assessment, "serviceAccount")),
                      is_named ? " -n " : "", is_named ? text_shell_quote(&arena, namespace) : "");
}

void assessment_format(const json_t *assessment, struct buffer *text)
{
    buffer_format(text, "%s:%d: %s %s: ", json_text_at(assessment, "file"), line_of(assessment),
                  json_text_at(assessment, "kind"), json_text_at(assessment, "name"));
    if (json_is_true(json_at(assessment, "admitted")))
        format_admission(assessment, text);
    else
        format_refusal(assessment, text);
}

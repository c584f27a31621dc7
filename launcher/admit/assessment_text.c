#include "launcher/admit/assessment_text.h"

#include "admission/plugins/scc/standard.h"
#include "admission/plugins/table.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

static void format_place(const json_t *object, struct buffer *text)
{
    int line = (int)json_integer_value(json_at(object, "line"));
    if (line > 0)
        buffer_format(text, "%s:%d: ", json_text_at(object, "file"), line);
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
        if (*scc && !text_equal(scc, last_scc)) {
            buffer_format(text, "  %s %s", *last_scc ? "Or, to fit" : "To fit", scc);
            if (scc_first_release(scc) > 0)
                buffer_format(text, ", which OpenShift has from 4.%d", scc_first_release(scc));
            buffer_add_text(text, ":\n");
        }
        last_scc = scc;
        buffer_add_text(text, "    ");
        format_place(error, text);
        buffer_format(text, "%s: %s\n", json_text_at(error, "field"), json_text_at(error, "error"));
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
    bool is_named = !text_equal(namespace, "default");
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
    format_place(assessment, text);
    buffer_format(text, "%s %s", json_text_at(assessment, "kind"),
                  json_text_at(assessment, "name"));
    if (json_integer_value(json_at(assessment, "line")) == 0)
        buffer_format(text, " in namespace %s", json_text_at(assessment, "namespace"));
    buffer_add_text(text, ": ");
    if (json_is_true(json_at(assessment, "admitted")))
        format_admission(assessment, text);
    else
        format_refusal(assessment, text);
}

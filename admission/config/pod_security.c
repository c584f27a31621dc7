#include "admission/config/pod_security.h"

#include "lib/base/text.h"

static bool is_level(const char *text)
{
    return text_equal(text, "privileged") || text_equal(text, "baseline") ||
           text_equal(text, "restricted");
}

static bool is_version(const char *text)
{
    int64_t minor = 0;
    return text_equal(text, "latest") || text_parse_integer(text_after(text, "v1."), &minor);
}

static void check_defaults(struct findings *findings, const struct setting *defaults)
{
    static const struct record_field layout[] = {
        {"enforce", TYPE_TEXT}, {"enforce-version", TYPE_TEXT},
        {"audit", TYPE_TEXT},   {"audit-version", TYPE_TEXT},
        {"warn", TYPE_TEXT},    {"warn-version", TYPE_TEXT},
    };
    struct setting parts[COUNT_OF(layout)];
    setting_read_record(findings, defaults, layout, COUNT_OF(layout), parts);
    for (size_t i = 0; i < COUNT_OF(layout); i++) {
        const char *text = setting_text(&parts[i]);
        bool wants_version = text_ends(layout[i].name, "-version");
        if (text && !(wants_version ? is_version(text) : is_level(text)))
            findings_add(findings, FATE_INVALID, parts[i].origin, "\"%.80s\" is not a %s", text,
                         wants_version ? "version; use latest, or one like v1.30"
                                       : "level; use privileged, baseline or restricted");
    }
}

void pod_security_check(struct findings *findings, const struct setting *configuration)
{
    FOR_EACH(member, configuration->node) {
        struct setting defaults = setting_member(findings->arena, configuration, member);
        if (text_equal(member->key, "defaults"))
            check_defaults(findings, &defaults);
    }
}

#include "flags/finding.h"

#include "lib/base/text.h"

enum {
    MAX_FINDINGS = 20000
};

bool findings_are_full(const struct findings *findings)
{
    return findings->count > MAX_FINDINGS;
}

struct finding *findings_add(struct findings *findings, enum fate fate, struct origin origin,
                             const char *format, ...)
{
    if (findings->count == MAX_FINDINGS)
        LIST_APPEND(findings->arena, findings,
                    {.fate = FATE_INVALID,
                     .origin = origin,
                     .reason = "over the limit of 20,000 findings; mend the earlier ones first"});
    if (findings_are_full(findings))
        return &findings->unlisted;
    va_list arguments;
    va_start(arguments, format);
    const char *reason = arena_take(findings->arena, memory_format_list(format, arguments));
    va_end(arguments);
    LIST_APPEND(findings->arena, findings, {.fate = fate, .origin = origin, .reason = reason});
    return &findings->items[findings->count - 1];
}

size_t findings_count(const struct findings *findings, enum fate fate)
{
    size_t count = 0;
    FOR_EACH(finding, findings)
        count += finding->fate == fate;
    return count;
}

bool findings_are_valid_since(const struct findings *findings, size_t count)
{
    for (size_t i = count; i < findings->count; i++)
        if (findings->items[i].fate == FATE_INVALID)
            return false;
    return !findings_are_full(findings);
}

bool findings_are_waived(const struct texts *without, const char *name)
{
    for (size_t i = 0; without && i < without->count; i++)
        if (text_equal_any_case(without->items[i], "all") ||
            text_equal_any_case(without->items[i], name))
            return true;
    return false;
}

const char *fate_name(enum fate fate)
{
    static const char *const names[] = {
        [FATE_TRANSLATED] = "translated", [FATE_IGNORED] = "ignored", [FATE_DROPPED] = "dropped",
        [FATE_UNENFORCED] = "unenforced", [FATE_INVALID] = "invalid",
    };
    return names[fate];
}

const char *finding_message(struct arena *arena, const struct finding *finding)
{
    if (!finding->subject)
        return finding->reason;
    return arena_format(arena, "%.200s: %s", finding->subject, finding->reason);
}

const char *origin_place(struct arena *arena, struct origin origin)
{
    if (!origin.file)
        return "";
    return origin.line > 0 ? arena_format(arena, "%s:%d", origin.file, origin.line) : origin.file;
}

const char *origin_format(struct arena *arena, struct origin origin)
{
    return arena_format(arena, "%s%s%s", origin_place(arena, origin),
                        origin.file && text_is_set(origin.path) ? ": " : "",
                        origin.path ? origin.path : "");
}

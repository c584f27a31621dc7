#include "launcher/supervisor/children/error_origin.h"

#include "lib/base/text.h"

#include <string.h>

void error_origin_consider(struct mention *best, const char *complaint, const char *word,
                           struct origin origin)
{
    const size_t shortest = 6; /* "true", "json" and a small number are in many a sentence */
    size_t length = strlen(word);
    if (origin.file && length >= shortest && length > best->length &&
        text_has_word(complaint, word))
        *best = (struct mention){origin, length};
}

struct explanation error_origin_explain(struct arena *arena, const struct child_type *type,
                                        const struct plan *plan, const char *what,
                                        const char *complaint)
{
    struct error_origin found = {0};
    if (*complaint && type->find_error_origin)
        found = type->find_error_origin(arena, plan, complaint);
    if (strcasestr(complaint, "no space left on device"))
        found = (struct error_origin){found.origin, "make room on that disk", false};
    const char *text =
        arena_format(arena, "%s%s%s %s%s%s%s%s", origin_format(arena, found.origin),
                     found.origin.file ? ": " : "", type->name, what, *complaint ? ": " : "",
                     complaint, found.remedy ? "; " : "", found.remedy ? found.remedy : "");
    return (struct explanation){text, found.is_lasting};
}

const char *error_origin_explain_refusal(struct arena *arena, const struct child_type *type,
                                         const struct plan *plan, const char *problem)
{
    const char *own = type->explain_refusal ? type->explain_refusal(arena, plan, problem) : NULL;
    return own ? own : arena_format(arena, "cannot verify %s: %s", type->name, problem);
}

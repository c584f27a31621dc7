/* Ties a child's complaint to the line of the config that most likely caused it. */
#pragma once

#include "launcher/supervisor/children/type.h"

/* The longest mention wins, as the least likely to be chance. */
struct mention {
    struct origin origin;
    size_t length;
};

/* Makes `word`, which comes from `origin`, the best mention if the complaint has it. */
void error_origin_consider(struct mention *best, const char *complaint, const char *word,
                           struct origin origin);

struct explanation {
    const char *text;
    bool is_lasting; /* the complaint would be made at every start, until the config is changed */
};

/* "file:line: field: NAME " + `what` + ": " + `complaint` + a remedy, without the parts not known.
 */
struct explanation error_origin_explain(struct arena *arena, const struct child_type *type,
                                        const struct plan *plan, const char *what,
                                        const char *complaint);

/* The text for a child that runs, but that does not trust davit or is not trusted by it. */
const char *error_origin_explain_refusal(struct arena *arena, const struct child_type *type,
                                         const struct plan *plan, const char *problem);

/* Runs every guard that wants a request. The webhook and `davit admit` both come through here. */
#pragma once

#include "admission/plugins/table.h"

struct judgement {
    struct arena arena;
    enum verdict verdict;
    bool has_run[GUARD_COUNT];
    json_t *object; /* as mutated; NULL if no guard could have changed it */
    json_t *audit;
    json_t *warnings;
    bool grants;

    /* Unless it allows. */
    enum guard_id guard;
    int code;
    const char *message;
    const char *field; /* may be NULL */
};

#define AUTO_JUDGEMENT CLEANUP(judgement_clear)

/* Whether this admission guard is on, and has a rule for the request. */
bool guards_want(const struct guard_set *guards, enum guard_id id,
                 const struct guard_request *request);

/* `judgement` starts zeroed. The first guard that does not allow has the last word. */
void guards_judge(const struct guard_set *guards, enum guard_phase phase,
                  const struct guard_request *request, const struct facts *facts,
                  struct judgement *judgement);

void judgement_clear(struct judgement *judgement);

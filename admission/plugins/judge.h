/* Runs every guard that wants a request. The webhook and `davit admit` both come through here. */
#pragma once

#include "admission/plugins/table.h"

struct judgement {
    struct arena arena;
    enum verdict verdict;
    bool has_run[GUARD_COUNT];
    json_t *object; /* as mutated; NULL if no guard could have changed it */
    json_t *audit;

    /* Unless it allows. */
    enum guard_id guard;
    int code;
    const char *message;
};

#define AUTO_JUDGEMENT CLEANUP(judgement_clear)

/* `judgement` starts zeroed. The first guard that does not allow has the last word. */
void guards_judge(const struct guard_set *guards, enum admission_phase phase,
                  const struct guard_request *request, const struct facts *facts,
                  struct judgement *judgement);

void judgement_clear(struct judgement *judgement);

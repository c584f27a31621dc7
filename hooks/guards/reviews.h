/* Answers kube-apiserver's reviews with the guards' verdicts, and counts them. */
#pragma once

#include "admission/plugins/judge.h"
#include "hooks/guards/lookup.h"
#include "hooks/guards/pins.h"
#include "hooks/webhook/router.h"

struct reviews;

/* Borrows the sources. Each run of the guards is by the plan in force at the time. The hook owns
 * this, and those reviews that still wait when it stops are told to try again. */
struct reviews *reviews_new(struct hook *hook, const struct fact_sources *sources,
                            struct pins *pins);

void reviews_add(struct reviews *reviews, enum guard_phase phase, struct webhook_review *review,
                 const json_t *request);

void reviews_add_metrics(const struct reviews *reviews, struct buffer *text);

/* Answers kube-apiserver's reviews with the guards' verdicts, and counts them. */
#pragma once

#include "admission/plugins/judge.h"
#include "hooks/guards/lookup.h"
#include "hooks/webhook/router.h"

struct reviews;

/* Borrows both. Each run of the guards is by the plan that the context has at the time. */
struct reviews *reviews_new(const struct hook_context *context, const struct fact_sources *sources);

/* Refuses those that still wait. */
void reviews_free(struct reviews *reviews);

void reviews_add(struct reviews *reviews, enum guard_phase phase, struct webhook_review *review,
                 const json_t *request);

/* For the router's filter: a review that validation would allow is passed on, and none is counted.
 */
void reviews_screen(struct webhook_review *review, const json_t *request, void *reviews);

void reviews_add_metrics(const struct reviews *reviews, struct buffer *text);

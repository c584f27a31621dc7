/* Admits the requests that use quota. A batch judges every waiting review against drafts of the
 * ledgers, writes the drafts, and only then answers. A review that rests on a draft which lost a
 * race is judged again in the next batch. */
#pragma once

#include "hooks/quota/leader.h"
#include "hooks/webhook/router.h"

struct batch;

/* Borrows the three parts. The hook owns the batch, and reviews that still wait when it stops are
 * told to try again. */
struct batch *batch_new(struct hook *hook, const struct store *store, struct ledgers *ledgers,
                        struct leader *leader);

/* Answers the review, at once if it uses nothing. */
void batch_add(struct batch *batch, struct webhook_review *review, const json_t *request);

/* Asks for another batch, which also lets the leader settle. */
void batch_wake(struct batch *batch);

bool batch_has_reviews(const struct batch *batch);

/* For NULL, they are all 0. */
void batch_add_metrics(const struct batch *batch, struct buffer *text);

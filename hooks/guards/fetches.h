/* The requests that reviews make for their facts. Reviews that ask the same share one request. If
 * the one under way is too old for a review, that review shares the next with all who come
 * meanwhile. */
#pragma once

#include "hooks/common/hook.h"

struct fetches;

/* The caller fills the first part and zeroes the rest. It must not move while it waits. */
struct fetch_waiter {
    int64_t not_before_us; /* a request that was sent earlier will not do */
    /* It no longer waits by then. The callback may cancel any other waiter. */
    void (*on_reply)(const struct api_reply *reply, int64_t sent_us, void *context);
    void *context;

    struct fetch *fetch;
    struct fetch_waiter *prev;
    struct fetch_waiter *next;
};

/* The hook owns it. Every waiter must have gone before the hook releases it. */
struct fetches *fetches_new(struct hook *hook);

/* Requests with the same key must be the same. It copies what it needs. */
void fetches_join(struct fetches *fetches, const char *key, const struct api_request *request,
                  struct fetch_waiter *waiter);

/* Accepts one that does not wait. */
void fetches_leave(struct fetch_waiter *waiter);

/* Delays between attempts: doubling up to a cap, with jitter so that replicas drift apart. */
#pragma once

#include <stdint.h>

struct backoff {
    int64_t first_ms;
    int64_t max_ms;
    int failures; /* in a row; set it to 0 after a success */
};

/* Counts a failure, and returns how long to wait: between three quarters and all of the step. */
int64_t backoff_next_ms(struct backoff *backoff);

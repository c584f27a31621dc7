/* Says whether the workloads in a running cluster would get their pods. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/net/http.h"

struct live_verdict {
    size_t workloads;
    size_t cut_short; /* by a webhook behind a simulated pod */
    size_t refused;
};

/* Appends each refusal to `text`, with its fix. Blocks. */
bool live_verdict_find(const struct http_peer *admin, struct live_verdict *verdict,
                       struct buffer *text, struct error *err);

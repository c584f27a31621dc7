/* Writes metrics in Prometheus's text format. */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

enum {
    PROMETHEUS_BUCKETS = 8
};

/* Durations, in buckets from 1 ms to 5 s. It starts zeroed. */
struct histogram {
    uint64_t buckets[PROMETHEUS_BUCKETS];
    uint64_t count;
    int64_t sum_us;
};

/* Goes before a metric's samples. It is a counter if its name ends in _total, and else a gauge. */
void prometheus_describe(struct buffer *text, const char *name, const char *help);

/* `label` is NULL for a metric that has none. */
void prometheus_add_sample(struct buffer *text, const char *name, const char *label,
                           const char *subject, int64_t value);

struct prometheus_label {
    const char *name;
    const char *value;
};

/* A sample of 1, whose labels are what it tells. */
void prometheus_add_info(struct buffer *text, const char *name,
                         const struct prometheus_label *labels, size_t count);

void prometheus_observe(struct histogram *histogram, int64_t duration_us);
void prometheus_describe_histogram(struct buffer *text, const char *name, const char *help);

/* For these two, `labels` is written as it is, as in `a="b",c="d"`. The second's may be NULL. */
void prometheus_add_labelled(struct buffer *text, const char *name, const char *labels,
                             int64_t value);
void prometheus_add_histogram(struct buffer *text, const char *name, const char *labels,
                              const struct histogram *histogram);

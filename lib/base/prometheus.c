#include "lib/base/prometheus.h"

#include "lib/base/text.h"

#include <inttypes.h>

static const int64_t bucket_limits_us[PROMETHEUS_BUCKETS] = {1000,  2500,   5000,   10000,
                                                             25000, 100000, 500000, 5000000};

static void add_header(struct buffer *text, const char *name, const char *type, const char *help)
{
    buffer_format(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void prometheus_describe(struct buffer *text, const char *name, const char *help)
{
    add_header(text, name, text_ends(name, "_total") ? "counter" : "gauge", help);
}

static void add_series(struct buffer *text, const char *name, const struct prometheus_label *labels,
                       size_t count)
{
    buffer_add_text(text, name);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *printable = text_printable(labels[i].value);
        buffer_format(text, "%c%s=\"", i == 0 ? '{' : ',', labels[i].name);
        for (const char *c = printable; *c; c++)
            buffer_format(text, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
        buffer_add_text(text, i + 1 == count ? "\"}" : "\"");
    }
}

void prometheus_add_sample(struct buffer *text, const char *name, const char *label,
                           const char *subject, int64_t value)
{
    add_series(text, name, &(struct prometheus_label){label, subject}, label ? 1 : 0);
    buffer_format(text, " %" PRId64 "\n", value);
}

void prometheus_add_info(struct buffer *text, const char *name,
                         const struct prometheus_label *labels, size_t count)
{
    add_series(text, name, labels, count);
    buffer_add_text(text, " 1\n");
}

void prometheus_observe(struct histogram *histogram, int64_t duration_us)
{
    histogram->count++;
    histogram->sum_us += duration_us;
    for (size_t i = 0; i < PROMETHEUS_BUCKETS; i++)
        histogram->buckets[i] += duration_us <= bucket_limits_us[i];
}

void prometheus_describe_histogram(struct buffer *text, const char *name, const char *help)
{
    add_header(text, name, "histogram", help);
}

void prometheus_add_labelled(struct buffer *text, const char *name, const char *labels,
                             int64_t value)
{
    buffer_format(text, "%s{%s} %" PRId64 "\n", name, labels, value);
}

void prometheus_add_histogram(struct buffer *text, const char *name, const char *labels,
                              const struct histogram *histogram)
{
    AUTO_FREE char *lead = labels ? memory_format("%s,", labels) : memory_copy_text("");
    AUTO_FREE char *whole = labels ? memory_format("{%s}", labels) : memory_copy_text("");
    for (size_t i = 0; i < PROMETHEUS_BUCKETS; i++)
        buffer_format(text, "%s_bucket{%sle=\"%g\"} %" PRIu64 "\n", name, lead,
                      (double)bucket_limits_us[i] / 1e6, histogram->buckets[i]);
    buffer_format(text, "%s_bucket{%sle=\"+Inf\"} %" PRIu64 "\n", name, lead, histogram->count);
    buffer_format(text, "%s_sum%s %.6f\n", name, whole, (double)histogram->sum_us / 1e6);
    buffer_format(text, "%s_count%s %" PRIu64 "\n", name, whole, histogram->count);
}

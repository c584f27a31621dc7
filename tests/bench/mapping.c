/* Maps 10,000 namespaces to 1,000 quotas through the index, and by testing every pair. */
#include "hooks/quota/mapping.h"
#include "admission/quota/spec.h"
#include "lib/base/clock.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    NAMESPACES = 10000,
    QUOTAS = 1000,
    ROUNDS = 5,
};

/* Half of the quotas select a team's label beside a common one, and half a requester's annotation.
 */
static json_t *make_selector(int number)
{
    if (number % 2)
        return json_pack("{s:{s:o}}", "annotations", "openshift.io/requester",
                         json_sprintf("user-%d", number));
    return json_pack("{s:{s:{s:s, s:o}}}", "labels", "matchLabels", "tier", "paid", "team",
                     json_sprintf("team-%d", number));
}

static json_t *make_namespace(int number)
{
    return json_pack("{s:{s:o, s:s, s:o}, s:{s:o}}", "labels", "kubernetes.io/metadata.name",
                     json_sprintf("%d", number), "tier", "paid", "team",
                     json_sprintf("team-%d", number % QUOTAS), "annotations",
                     "openshift.io/requester", json_sprintf("user-%d", number % QUOTAS));
}

struct inputs {
    json_t *selectors[QUOTAS];
    json_t *namespaces[NAMESPACES];
    char names[NAMESPACES][12];
};

static void map_by_index(const struct inputs *inputs, struct mapping *mapping)
{
    for (int i = 0; i < NAMESPACES; i++)
        mapping_set_namespace(mapping, inputs->names[i], inputs->namespaces[i]);
    for (int i = 0; i < QUOTAS; i++)
        mapping_set_quota(mapping, inputs->names[i], inputs->selectors[i]);
}

static size_t test_every_pair(const struct inputs *inputs)
{
    size_t pairs = 0;
    for (int i = 0; i < NAMESPACES; i++)
        for (int j = 0; j < QUOTAS; j++)
            pairs += quota_selects(inputs->selectors[j], inputs->namespaces[i]);
    return pairs;
}

static int compare(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

static double median_ms(int64_t *spans_us)
{
    qsort(spans_us, ROUNDS, sizeof *spans_us, compare);
    int64_t middle_us = spans_us[ROUNDS / 2];
    return (double)middle_us / 1000;
}

int main(void)
{
    static struct inputs inputs;
    for (int i = 0; i < NAMESPACES; i++) {
        snprintf(inputs.names[i], sizeof inputs.names[i], "%d", i);
        inputs.namespaces[i] = make_namespace(i);
    }
    for (int i = 0; i < QUOTAS; i++)
        inputs.selectors[i] = make_selector(i);

    int64_t indexed_us[ROUNDS];
    int64_t every_pair_us[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        struct mapping *mapping = mapping_new(NULL, NULL);
        int64_t start_us = clock_now_us();
        map_by_index(&inputs, mapping);
        indexed_us[round] = clock_now_us() - start_us;
        if (test_every_pair(&inputs) != mapping_size(mapping).pairs)
            return 1;
        every_pair_us[round] = clock_now_us() - start_us - indexed_us[round];
        mapping_free(mapping);
    }
    printf("every pair %.0f ms, indexed %.0f ms: %.0f times as fast\n", median_ms(every_pair_us),
           median_ms(indexed_us), median_ms(every_pair_us) / median_ms(indexed_us));
    return 0;
}

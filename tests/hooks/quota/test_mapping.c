#include "admission/quota/spec.h"
#include "hooks/quota/mapping.h"
#include "tests/support/unit.h"

enum {
    SIDE = 8
};

static const char *const names[SIDE] = {"0", "1", "2", "3", "4", "5", "6", "7"};

static const char *pick(uint32_t *seed, const char *const *choices, size_t count)
{
    return choices[next_random(seed) % count];
}

static json_t *random_pairs(uint32_t *seed, uint32_t most)
{
    json_t *pairs = json_object();
    for (uint32_t n = next_random(seed) % (most + 1); n > 0; n--) {
        const char *key = pick(seed, names, 3);
        json_object_set_new(pairs, key, json_string(pick(seed, names, 2)));
    }
    return pairs;
}

static json_t *random_selector(uint32_t *seed)
{
    static const char *const relations[] = {"In", "NotIn", "Exists", "DoesNotExist"};
    json_t *terms = json_array();
    for (uint32_t n = next_random(seed) % 3; n > 0; n--) {
        json_t *term = json_pack("{s:s}", "key", pick(seed, names, 3));
        json_object_set_new(term, "operator", json_string(pick(seed, relations, 4)));
        json_object_set_new(term, "values", json_pack("[ss]", pick(seed, names, 3), "1"));
        json_array_append_new(terms, term);
    }
    json_t *labels =
        json_pack("{s:o, s:o}", "matchExpressions", terms, "matchLabels", random_pairs(seed, 1));
    return json_pack("{s:o, s:o}", "labels", labels, "annotations", random_pairs(seed, 1));
}

static void toggle(const char *quota, const char *namespace, void *told)
{
    ((bool(*)[SIDE])told)[*quota - '0'][*namespace - '0'] ^= true;
}

TEST(the_incremental_mapping_equals_one_made_from_scratch)
{
    bool told[SIDE][SIDE] = {0};
    json_t *selectors[SIDE] = {0};
    json_t *namespaces[SIDE] = {0};
    struct mapping *mapping = mapping_new(toggle, told);
    uint32_t seed = 6;
    size_t pairs_seen = 0;
    for (int step = 0; step < 5000; step++) {
        size_t index = next_random(&seed) % SIDE;
        bool removes = next_random(&seed) % 5 == 0;
        if (next_random(&seed) % 2) {
            json_decref(selectors[index]);
            selectors[index] = removes ? NULL : random_selector(&seed);
            mapping_set_quota(mapping, names[index], selectors[index]);
        } else {
            json_decref(namespaces[index]);
            namespaces[index] =
                removes ? NULL : json_pack("{s:o}", "labels", random_pairs(&seed, 4));
            json_object_set_new(namespaces[index], "annotations", random_pairs(&seed, 4));
            mapping_set_namespace(mapping, names[index], namespaces[index]);
        }
        size_t pairs = 0;
        for (size_t q = 0; q < SIDE; q++) {
            for (size_t n = 0; n < SIDE; n++) {
                bool expected =
                    selectors[q] && namespaces[n] && quota_selects(selectors[q], namespaces[n]);
                const struct map *selected = mapping_namespaces_of(mapping, names[q]);
                const struct map *selecting = mapping_quotas_of(mapping, names[n]);
                assert_int_equal(map_get(selected, names[n]) != NULL, expected);
                assert_int_equal(map_get(selecting, names[q]) != NULL, expected);
                assert_int_equal(told[q][n], expected);
                pairs += expected;
            }
        }
        assert_int_equal(mapping_size(mapping).pairs, pairs);
        pairs_seen += pairs;
    }
    assert_true(pairs_seen > 10000);
    for (size_t i = 0; i < SIDE; i++) {
        json_decref(selectors[i]);
        json_decref(namespaces[i]);
    }
    mapping_free(mapping);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_incremental_mapping_equals_one_made_from_scratch)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

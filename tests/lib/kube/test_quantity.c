#include "lib/base/memory.h"
#include "lib/kube/quantity.h"
#include "tests/support/unit.h"

TEST(a_quantity_is_printed_in_upstreams_canonical_form)
{
    static const char *const cases[][2] = {
        {"0", "0"},
        {"0Gi", "0"},
        {"1000m", "1"},
        {"1.5", "1500m"},
        {"1000", "1k"},
        {"1024", "1024"},
        {"1024Mi", "1Gi"},
        {"1.5Gi", "1536Mi"},
        {"0.5Ki", "512"},
        {"1e3", "1e3"},
        {"12e-1", "1200e-3"},
        {"1E", "1E"},
        {"0.1n", "1n"},
        {"-.5", "-500m"},
        {"+1.", "1"},
        {"0.1Ki", "102400m"},
        {"1e-100", "1e-9"},
        {"7Ei", "7Ei"},
        {"1e1002", "9223372036854775807"},
        {"9Ei", "9223372036854775807"},
        {"9007199254740993", "9007199254740993"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct quantity quantity;
        assert_true(quantity_parse(cases[i][0], &quantity));
        struct quantity_text formatted = quantity_format(quantity);
        assert_string_equal(formatted.text, cases[i][1]);
    }
}

TEST(malformed_quantities_are_refused)
{
    static const char *const bad[] = {"", ".", "Gi", "1GB", "1 Gi", "1e", "1ki", "1.2.3", "--1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(quantity_parse(bad[i], &(struct quantity){0}));
}

TEST(what_is_printed_reads_back_the_same)
{
    static const char *const suffixes[] = {"", "n", "m", "k", "E", "Ki", "Gi", "Ei", "e-4", "e7"};
    uint32_t seed = 5;
    for (int i = 0; i < 5000; i++) {
        char whole[8];
        char fraction[12];
        fill_randomly(whole, sizeof whole, "0001249", &seed);
        fill_randomly(fraction, sizeof fraction, "0005", &seed);
        AUTO_FREE char *text = memory_format("0%s.%s%s", whole, fraction,
                                             suffixes[next_random(&seed) % COUNT_OF(suffixes)]);
        struct quantity first;
        struct quantity second;
        assert_true(quantity_parse(text, &first));
        struct quantity_text formatted = quantity_format(first);
        assert_true(quantity_parse(formatted.text, &second));
        assert_true(first.nanos == second.nanos);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quantity_is_printed_in_upstreams_canonical_form),
        cmocka_unit_test(malformed_quantities_are_refused),
        cmocka_unit_test(what_is_printed_reads_back_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

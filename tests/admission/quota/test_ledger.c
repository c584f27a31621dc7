#include "admission/quota/ledger.h"
#include "lib/base/json.h"
#include "tests/support/json_literal.h"

#include <stdio.h>

#define CHARGE_IN(resource, namespace, name, cpu, more)                                            \
    "{'review': 'r', 'resource': '" resource                                                       \
    "', 'namespace': '" namespace "', 'name': '" name "', 'usage': {'cpu': '" cpu "'}" more "}"
#define CHARGE(name, cpu) CHARGE_IN("pods", "shop", name, cpu, "")
#define COVERED(name, cpu, term) CHARGE_IN("pods", "shop", name, cpu, ", 'covered': " #term)

/* Of term 7, with 100 CPUs settled. */
static json_t *ledger_with(const char *charges)
{
    json_t *ledger = ledger_new(7);
    json_object_set_new(ledger, "settled", json_literal("{'cpu': '100'}"));
    json_object_set_new(ledger, "charges", json_literal(charges));
    return ledger;
}

static struct charge_target pod_target(const char *key, const char *name)
{
    return (struct charge_target){
        .resource = "pods", .namespace = "shop", .name = name, .key = key, .review = "r"};
}

static void charge_cpu(json_t *ledger, const char *key, const char *name, int cpus)
{
    struct charge_target target = pod_target(key, name);
    AUTO_USAGE struct usage amounts = {0};
    *usage_open(&amounts, "cpu") = quantity_of(cpus);
    ledger_charge(ledger, &target, &amounts);
}

static void assert_used(const json_t *ledger, const char *key, const char *name,
                        const char *expected)
{
    struct charge_target target = pod_target(key, name);
    AUTO_USAGE struct usage used = ledger_used(ledger, &target);
    AUTO_BUFFER struct buffer text = {0};
    usage_format(&used, &text);
    assert_string_equal(buffer_text(&text), expected);
}

TEST(what_is_used_leaves_out_only_charges_that_cannot_stand_beside_the_request)
{
    static const struct {
        const char *charges;
        const char *key; /* of the request */
        const char *name;
        const char *used;
    } cases[] = {
        {"{}", "new/0", "x", "cpu=100"},
        {"{'1/0': " CHARGE("a", "1") ", '2/0': " CHARGE("b", "2") "}", "new/0", "x", "cpu=103"},
        /* Another review of the same write. */
        {"{'1/5': " CHARGE("a", "1") "}", "1/5", "a", "cpu=100"},
        {"{'1/5': " CHARGE("a", "1") "}", "1/6", "a", "cpu=101"},
        /* Another create of the same name. */
        {"{'1/0': " CHARGE("a", "1") "}", "new/0", "a", "cpu=100"},
        {"{'1/0': " CHARGE("a", "1") "}", "1/5", "a", "cpu=101"},
        {"{'1/5': " CHARGE("a", "1") "}", "new/0", "a", "cpu=101"},
        {"{'1/0': " CHARGE_IN("pods", "other", "a", "1", "") "}", "new/0", "a", "cpu=101"},
        {"{'1/0': " CHARGE_IN("jobs", "shop", "a", "1", "") "}", "new/0", "a", "cpu=101"},
        {"{'1/0': " CHARGE("", "1") "}", "new/0", "", "cpu=101"},
        /* Of others' creates of one name, the largest. */
        {"{'1/0': " CHARGE("a", "4") ", '2/0': " CHARGE("a", "2") "}", "new/0", "x", "cpu=104"},
        {"{'1/0': " CHARGE("a", "2") ", '2/0': " CHARGE("a", "4") "}", "new/0", "x", "cpu=104"},
        {"{'1/0': " CHARGE("a", "2") ", '2/0': " CHARGE_IN("pods", "other", "a", "4", "") "}",
         "new/0", "x", "cpu=106"},
        {"{'1/0': " CHARGE("", "2") ", '2/0': " CHARGE("", "4") "}", "new/0", "x", "cpu=106"},
        {"{'1/5': " CHARGE("a", "2") ", '1/10': " CHARGE("a", "4") "}", "new/0", "x", "cpu=106"},
        /* Only the present leader's word counts. */
        {"{'1/0': " COVERED("a", "1", 7) "}", "new/0", "x", "cpu=100"},
        {"{'1/0': " COVERED("a", "1", 6) "}", "new/0", "x", "cpu=101"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *ledger = ledger_with(cases[i].charges);
        assert_used(ledger, cases[i].key, cases[i].name, cases[i].used);
    }
}

TEST(of_the_reviews_of_one_write_the_largest_charge_stands)
{
    static const struct {
        const char *before;
        const char *after; /* a charge of 2 under "1/0" */
    } cases[] = {
        {"{}", "{'1/0': " CHARGE("a", "2") "}"},
        {"{'1/0': " CHARGE("a", "1") "}", "{'1/0': " CHARGE("a", "2") "}"},
        {"{'1/0': " CHARGE("a", "3") "}", "{'1/0': " CHARGE("a", "3") "}"},
        {"{'1/0': " COVERED("a", "1", 7) "}", "{'1/0': " CHARGE("a", "2") "}"},
        {"{'1/0': {'review': 'earlier'}}", "{'1/0': " CHARGE("a", "2") "}"},
        {"{'2/0': " CHARGE("a", "3") "}",
         "{'1/0': " CHARGE("a", "2") ", '2/0': " CHARGE("a", "3") "}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *ledger = ledger_with(cases[i].before);
        charge_cpu(ledger, "1/0", "a", 2);
        assert_json_is(json_at(ledger, "charges"), cases[i].after);
    }
}

TEST(many_retries_of_one_name_become_one_charge_that_no_refund_takes)
{
    json_auto_t *ledger = ledger_with("{'other/0': " CHARGE("b", "10") "}");
    for (int i = 0; i < 32; i++) {
        char key[16];
        snprintf(key, sizeof key, "%d/0", i);
        charge_cpu(ledger, key, "a", i == 3 ? 5 : 1);
    }
    assert_int_equal(json_object_size(json_at(ledger, "charges")), 33);
    charge_cpu(ledger, "last/0", "a", 1);
    ledger_refund(ledger, "last/0");
    assert_json_is(json_at(ledger, "charges"),
                   "{'other/0': " CHARGE("b", "10") ", 'retries-last/0': " CHARGE("a", "5") "}");
    assert_used(ledger, "new/0", "x", "cpu=115");
    assert_used(ledger, "new/0", "a", "cpu=110");
}

TEST(a_change_to_a_copy_leaves_the_original)
{
    static const char charges[] = "{'1/0': " CHARGE("a", "1") ", '2/0': " CHARGE("b", "1") "}";
    json_auto_t *ledger = ledger_with(charges);
    json_auto_t *copy = ledger_copy(ledger);
    charge_cpu(copy, "1/0", "a", 2);
    ledger_refund(copy, "2/0");
    assert_json_is(json_at(copy, "charges"), "{'1/0': " CHARGE("a", "2") "}");
    assert_json_is(json_at(ledger, "charges"), charges);
}

TEST(a_ledger_is_stored_against_its_version_and_read_back)
{
    json_auto_t *ledger = ledger_with("{'1/0': " CHARGE("a", "1") "}");
    json_object_set_new(ledger, "generation", json_integer(3));
    json_auto_t *first = ledger_encode("n", 0, ledger);
    json_auto_t *later = ledger_encode("n", 5000000000, ledger);
    assert_json_is(json_at(first, "metadata"),
                   "{'name': 'n', 'labels': {'davit-quota-ledger': ''}}");
    assert_string_equal(json_text_at(later, "metadata.resourceVersion"), "5000000000");
    json_auto_t *decoded = ledger_decode(later);
    assert_true(json_equal(decoded, ledger));
    assert_int_equal(ledger_term(decoded), 7);
    assert_int_equal(ledger_generation(decoded), 3);
    assert_int_equal(ledger_term(NULL), 0);
    assert_int_equal(ledger_generation(NULL), 0);
}

TEST(only_a_whole_ledger_of_this_format_is_read)
{
    static const struct {
        const char *version;
        const char *text;
        bool is_read;
    } cases[] = {
        {"1", "{\"settled\": {}, \"charges\": {}}", true},
        {"2", "{\"settled\": {}, \"charges\": {}}", false},
        {NULL, "{\"settled\": {}, \"charges\": {}}", false},
        {"1", "{\"settled\": {}, \"charges\": []}", false},
        {"1", "{\"charges\": {}}", false},
        {"1", "{\"settled\": {}, ", false},
        {"1", NULL, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *config_map = json_pack("{s:{s:s*, s:s*}}", "data", "version", cases[i].version,
                                            "ledger", cases[i].text);
        json_auto_t *ledger = ledger_decode(config_map);
        assert_int_equal(ledger != NULL, cases[i].is_read);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_used_leaves_out_only_charges_that_cannot_stand_beside_the_request),
        cmocka_unit_test(of_the_reviews_of_one_write_the_largest_charge_stands),
        cmocka_unit_test(many_retries_of_one_name_become_one_charge_that_no_refund_takes),
        cmocka_unit_test(a_change_to_a_copy_leaves_the_original),
        cmocka_unit_test(a_ledger_is_stored_against_its_version_and_read_back),
        cmocka_unit_test(only_a_whole_ledger_of_this_format_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "hooks/service_ca/authority.h"
#include "hooks/service_ca/secret.h"
#include "lib/net/pem.h"
#include "tests/support/unit.h"

#define DAYS(count) ((time_t)(count)*24 * 3600)

static json_t *want(const json_t *stored, time_t from_now_s)
{
    json_t *wanted = NULL;
    struct error err;
    assert_true(authority_want(stored, time(NULL) + from_now_s, &wanted, &err));
    return wanted;
}

static struct identity read_good(struct arena *arena, const json_t *secret)
{
    struct identity authority;
    struct error err;
    assert_true(authority_read(arena, secret, &authority, &err));
    return authority;
}

TEST(it_is_renewed_a_year_before_its_end_with_the_same_key_and_name)
{
    static const struct {
        int day;
        bool is_renewed;
    } cases[] = {{-1, true}, {0, false}, {424, false}, {426, true}, {1000, true}};
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *stored = want(NULL, 0);
    struct identity old = read_good(&arena, stored);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *wanted = want(stored, DAYS(cases[i].day));
        assert_int_equal(wanted != NULL, cases[i].is_renewed);
        if (!wanted)
            continue;
        struct identity renewed = read_good(&arena, wanted);
        assert_string_not_equal(renewed.certificate, old.certificate);
        assert_string_equal(renewed.key, old.key);
        assert_string_equal(pem_common_name(&arena, renewed.certificate),
                            pem_common_name(&arena, old.certificate));
    }
}

TEST(one_that_cannot_be_used_is_reported_and_left_alone)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *good = want(NULL, 0);
    json_auto_t *other = want(NULL, 0);
    struct identity own = read_good(&arena, good);
    const char *const cases[][3] = {
        {"version", "2", "not of version 1"},
        {"certificate", "junk", "damaged"},
        {"certificate", arena_format(&arena, "%s%s", own.certificate, own.key), "damaged"},
        {"key", "", "damaged"},
        {"key", read_good(&arena, other).key, "damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *stored = json_deep_copy(good);
        struct identity authority;
        struct error err;
        secret_set(stored, cases[i][0], cases[i][1]);
        assert_false(authority_read(&arena, stored, &authority, &err));
        assert_contains(err.text, cases[i][2]);
        assert_null(want(stored, DAYS(1000)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_renewed_a_year_before_its_end_with_the_same_key_and_name),
        cmocka_unit_test(one_that_cannot_be_used_is_reported_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "lib/base/digest.h"
#include "tests/support/unit.h"

static void assert_difference(const struct digest *old, const struct digest *new, const char *lines)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts found = digest_compare(&arena, old, new);
    assert_string_equal(texts_join(&arena, &found, "\n"), lines);
}

TEST(a_flags_values_are_shown_and_other_content_is_not)
{
    AUTO_DIGEST struct digest old = {0};
    AUTO_DIGEST struct digest new = {0};
    digest_add_argument(&old, "--same=1");
    digest_add_argument(&new, "--same=1");
    digest_add_argument(&old, "--gone=a=b");
    digest_add_argument(&old, "--list=a");
    digest_add_argument(&new, "--list=a");
    digest_add_argument(&new, "--list=b");
    digest_add(&old, "tokens", "hunter2");
    digest_add(&new, "tokens", "hunter3");
    assert_difference(&old, &new, "--gone: a=b -> (unset)\n--list: a -> a b\ntokens changed");
    assert_difference(&new, &new, "");
}

TEST(where_one_content_ends_and_the_next_begins_matters)
{
    AUTO_DIGEST struct digest old = {0};
    AUTO_DIGEST struct digest new = {0};
    digest_add(&old, "part", "ab");
    digest_add(&new, "part", "a");
    digest_add(&new, "part", "b");
    assert_difference(&old, &new, "part changed");
}

TEST(empty_content_differs_from_none)
{
    AUTO_DIGEST struct digest old = {0};
    AUTO_DIGEST struct digest new = {0};
    digest_add(&old, "part", NULL);
    assert_difference(&old, &new, "");
    digest_add(&new, "part", "");
    assert_difference(&old, &new, "part changed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flags_values_are_shown_and_other_content_is_not),
        cmocka_unit_test(where_one_content_ends_and_the_next_begins_matters),
        cmocka_unit_test(empty_content_differs_from_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "lib/net/address.h"
#include "tests/support/unit.h"

TEST(addresses_round_trip)
{
    static const char *const good[] = {"1.2.3.4:80", "[::1]:65535", "a.b:1", ":80", "host", "[::]"};
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        struct address address;
        assert_true(address_parse(&arena, good[i], &address));
        assert_string_equal(address_format(&arena, address), good[i]);
    }
}

TEST(malformed_addresses_are_refused)
{
    static const char *const bad[] = {"::1:80", "[::1", "[::1]80", "[a]:1", "a:0",   "a:65536",
                                      "a:+1",   "a:",   "a b:1",   "a..b",  "a/b:1", "["};
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(address_parse(&arena, bad[i], &(struct address){0}));
}

TEST(a_url_needs_a_host_and_has_no_user)
{
    static const char *const bad[] = {"host:1",       "https://",      "://a",
                                      "https://u@h/", "https://h/a b", "https://h/\r\n"};
    AUTO_ARENA struct arena arena = {0};
    struct url url;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(address_parse_url(&arena, bad[i], &url));
    assert_true(address_parse_url(&arena, "https://[fd00::1]:8443/console/?a", &url));
    assert_string_equal(url.scheme, "https");
    assert_string_equal(url.address.host, "fd00::1");
    assert_int_equal(url.address.port, 8443);
    assert_string_equal(url.path, "/console/?a");
}

TEST(a_wildcard_is_dialled_on_loopback)
{
    assert_string_equal(address_to_dial((struct address){"::", 1}).host, "127.0.0.1");
    assert_string_equal(address_to_dial((struct address){"0.0.0.0", 1}).host, "127.0.0.1");
    assert_string_equal(address_to_dial((struct address){"10.0.0.1", 1}).host, "10.0.0.1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_round_trip),
        cmocka_unit_test(malformed_addresses_are_refused),
        cmocka_unit_test(a_url_needs_a_host_and_has_no_user),
        cmocka_unit_test(a_wildcard_is_dialled_on_loopback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

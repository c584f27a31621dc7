#include "patches/console.h"
#include "tests/support/unit.h"

TEST(a_browser_is_told_by_its_headers)
{
    static const struct {
        const char *accept;
        const char *user_agent;
        bool is_browser;
    } cases[] = {
        {"text/html,application/xhtml+xml;q=0.9", "", true},
        {"application/json, Text/HTML;q=0.1", "curl/8", true},
        {"*/*", "Mozilla/5.0", true},
        {"", "Mozilla/5.0", true},
        {"application/json", "Mozilla/5.0", false},
        {"*/*", "curl/8 Mozilla", false},
        {"text/html5", "", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(console_is_for_browser(cases[i].accept, cases[i].user_agent),
                         cases[i].is_browser);
}

TEST(only_a_plain_web_url_is_valid)
{
    static const char *const bad[] = {
        "",          "/console",     "//host",          "javascript://host/%0aalert(1)",
        "ftp://h/",  "https://u@h/", "https://h/\r\nX", "https://h\\@evil/",
        "https:///", "https://h/ a", "https://h/\"<",   "https://h/ü",
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(console_is_valid_url(bad[i]));
    assert_true(console_is_valid_url("https://[fd00::1]:8443/console/?a=%20#b"));
    assert_true(console_is_valid_url("http://console.example.com"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_browser_is_told_by_its_headers),
        cmocka_unit_test(only_a_plain_web_url_is_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

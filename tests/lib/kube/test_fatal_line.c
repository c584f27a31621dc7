#include "lib/base/texts.h"
#include "lib/kube/fatal_line.h"
#include "tests/support/unit.h"

TEST(the_verdict_is_picked_from_the_noise)
{
    static const char *const cases[][2] = {
        {"I0101 0 a.go:1] hello\nE0101 0 run.go:72] \"command failed\" err=\"no \\\"x\\\" here\"\n"
         "I0101 0 a.go:1] bye",
         "no \"x\" here"},
        {"E0101 0 run.go:72] \"command failed\" err=<\n\tone\n\ttwo\n >\nlater", "one two"},
        {"Error: unknown flag: --foo\nUsage:", "unknown flag: --foo"},
        {"F0101 0 hooks.go:1] hook failed\ngoroutine 1 [running]:", "hook failed"},
        {"panic: oh\n\ngoroutine 1", "panic: oh"},
        {"{\"msg\":\"command failed\",\"err\":\"cause\"}\n{\"msg\":\"x\"}", "cause"},
        {"2026-01-01 00:00:00 C | etcdmain: no room\nmore", "etcdmain: no room"},
        {"{\"level\":\"fatal\",\"msg\":\"discovery failed\",\"error\":\"busy\"}",
         "discovery failed: busy"},
        {"first\nlast\n  \n", "last"},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fatal_line found = {0};
        struct texts lines = texts_split(&arena, cases[i][0], "\n");
        FOR_EACH(line, &lines)
            fatal_line_scan(&found, *line);
        assert_string_equal(found.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_verdict_is_picked_from_the_noise)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

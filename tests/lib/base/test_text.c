#include "lib/base/base64.h"
#include "lib/base/csv.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "tests/support/unit.h"

TEST(durations_follow_go)
{
    static const struct {
        const char *text;
        int64_t ms;
    } good[] = {{"0", 0},   {"70s", 70000}, {"1m30s", 90000}, {"1.5h", 5400000},
                {"5ms", 5}, {"-2s", -2000}, {".5s", 500},     {"2000us", 2}};
    static const char *const bad[] = {"", "3", "s", "1d", "1e3s", "0x1s", "1 s", "-", "9999999h"};
    int64_t ms = 0;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(text_parse_duration(good[i].text, &ms));
        assert_int_equal(ms, good[i].ms);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_parse_duration(bad[i], &ms));
}

TEST(integers_are_whole_and_in_range)
{
    static const char *const bad[] = {"", " 1", "1 ", "1.0", "0x1", "-", "9223372036854775808"};
    int64_t number = 7;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_parse_integer(bad[i], &number));
    assert_int_equal(number, 7);
    assert_true(text_parse_integer("-12", &number));
    assert_int_equal(number, -12);
}

TEST(printable_text_has_no_control_characters_or_broken_utf8)
{
    static const char *const cases[][2] = {
        {"plain\tü€😀", "plain\tü€😀"},        {"a\nb\x1b[2J", "a\\x0ab\\x1b[2J"},
        {"\xc2\x9b", "\\xc2\\x9b"},          {"cut \xe2\x82", "cut \\xe2\\x82"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, {"\xc0\xaf", "\\xc0\\xaf"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *printable = text_printable(cases[i][0]);
        assert_string_equal(printable, cases[i][1]);
    }
}

TEST(any_bytes_make_a_json_string)
{
    uint32_t seed = 1;
    for (int i = 0; i < 5000; i++) {
        char text[8];
        fill_randomly(text, sizeof text, "a\n\x80\x9f\xbf\xc2\xe0\xed\xf0\xf4\xff", &seed);
        json_auto_t *string = json_printable(text);
        assert_non_null(string);
    }
}

TEST(a_word_is_not_found_inside_another)
{
    assert_true(text_has_word("invalid --etcd-servers value", "etcd-servers"));
    assert_false(text_has_word("invalid --etcd-servers-overrides", "etcd-servers"));
    assert_false(text_has_word("--kubelet-port", "port"));
    assert_true(text_has_word("gate: FooBar, Foo", "Foo"));
}

TEST(a_quoted_item_survives_csv)
{
    uint32_t seed = 2;
    for (int i = 0; i < 2000; i++) {
        AUTO_ARENA struct arena arena = {0};
        char text[8];
        fill_randomly(text, sizeof text, "a,\" ", &seed);
        struct texts fields = {0};
        assert_true(
            csv_split(&arena, arena_format(&arena, "x,%s,y", csv_quote(&arena, text)), &fields));
        assert_int_equal(fields.count, 3);
        assert_string_equal(fields.items[1], text);
    }
}

TEST(csv_refuses_stray_quotes)
{
    static const char *const bad[] = {"a\"b", "\"open", "\"a\"b", "x,\""};
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(csv_split(&arena, bad[i], &(struct texts){0}));
}

TEST(only_a_close_name_is_suggested)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts names = texts_split(&arena, "etcd-servers etcd-prefix ca v", " ");
    assert_string_equal(spelling_nearest(&names, "etcd-server"), "etcd-servers");
    assert_string_equal(spelling_nearest(&names, "ETCD-PERFIX"), "etcd-prefix");
    assert_null(spelling_nearest(&names, "something-else"));
    assert_null(spelling_nearest(&names, "xy"));
}

TEST(paths_resolve_without_touching_parent_steps)
{
    AUTO_ARENA struct arena arena = {0};
    assert_string_equal(path_resolve(&arena, "/etc/x", "./pki//a.crt"), "/etc/x/pki/a.crt");
    assert_string_equal(path_resolve(&arena, "/etc/x", "../a"), "/etc/x/../a");
    assert_string_equal(path_resolve(&arena, "/etc/x", "/a"), "/a");
    assert_string_equal(path_resolve(&arena, "/", "."), "/");
    assert_string_equal(path_resolve(&arena, ".", "a"), "a");
    assert_string_equal(path_folder(&arena, "/a"), "/");
}

TEST(shell_words_are_quoted_only_when_they_must_be)
{
    AUTO_ARENA struct arena arena = {0};
    assert_string_equal(text_shell_quote(&arena, "/a/b.c"), "/a/b.c");
    assert_string_equal(text_shell_quote(&arena, "it's $x"), "'it'\\''s $x'");
    assert_string_equal(text_shell_quote(&arena, ""), "''");
}

TEST(base64_round_trips_and_refuses_damage)
{
    AUTO_ARENA struct arena arena = {0};
    for (size_t length = 0; length < 5; length++) {
        AUTO_BUFFER struct buffer bytes = {0};
        assert_true(base64_decode(base64_encode(&arena, "\0\xff\n=", length), &bytes));
        assert_int_equal(bytes.length, length);
        assert_memory_equal(buffer_text(&bytes), "\0\xff\n=", length);
    }
    AUTO_BUFFER struct buffer bytes = {0};
    assert_false(base64_decode("YWJj!", &bytes));
    assert_false(base64_decode("YWJ", &bytes));
    assert_false(base64_decode("-----BEGIN", &bytes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_follow_go),
        cmocka_unit_test(integers_are_whole_and_in_range),
        cmocka_unit_test(printable_text_has_no_control_characters_or_broken_utf8),
        cmocka_unit_test(any_bytes_make_a_json_string),
        cmocka_unit_test(a_word_is_not_found_inside_another),
        cmocka_unit_test(a_quoted_item_survives_csv),
        cmocka_unit_test(csv_refuses_stray_quotes),
        cmocka_unit_test(only_a_close_name_is_suggested),
        cmocka_unit_test(paths_resolve_without_touching_parent_steps),
        cmocka_unit_test(shell_words_are_quoted_only_when_they_must_be),
        cmocka_unit_test(base64_round_trips_and_refuses_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "lib/base/buffer.h"
#include "lib/base/document.h"
#include "lib/base/emit.h"
#include "lib/base/json.h"
#include "tests/support/unit.h"

static const struct source source = {"f.yaml", "/"};

static bool parse(struct arena *arena, const char *yaml, const struct node **root,
                  struct error *err)
{
    struct documents documents;
    struct document_text text = {&source, yaml, .length = strlen(yaml)};
    return document_parse(arena, &text, &documents, err) && document_single(&documents, root, err);
}

static const char *as_json(struct arena *arena, const struct node *node)
{
    json_auto_t *json = node_to_json(node);
    return arena_take(arena, json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY));
}

static const struct node *must_parse(struct arena *arena, const char *yaml)
{
    const struct node *root = NULL;
    struct error err = {0};
    if (!parse(arena, yaml, &root, &err))
        fail_msg("%s", err.text);
    return root;
}

static void assert_refused(const char *yaml, const char *message)
{
    AUTO_ARENA struct arena arena = {0};
    const struct node *root = NULL;
    struct error err;
    assert_false(parse(&arena, yaml, &root, &err));
    assert_contains(err.text, message);
}

TEST(yaml_reads_as_kubernetes_reads_it)
{
    static const char *const cases[][2] = {
        {"[yes, No, ON, tRUE, 'true', ~, null, '']",
         "[true,false,true,\"tRUE\",\"true\",null,null,\"\"]"},
        {"[10, 0x10, 0o10, 1_000, 1.5, 1.2.3, '7', 1e, .]",
         "[10,16,8,1000,1.5,\"1.2.3\",\"7\",\"1e\",\".\"]"},
        {"[!!str 1, !!int '2', !!python/unicode x]", "[\"1\",2,\"x\"]"},
        {"a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}",
         "{\"a\":{\"x\":1,\"y\":2},\"b\":{\"x\":1,\"y\":3}}"},
        {"<<: [{a: 1}, {a: 2, b: 2}]", "{\"a\":1,\"b\":2}"},
        {"a: 1\na: 2", "{\"a\":2}"},
        {"---\n---\na: 1\n---\n# nothing\n", "{\"a\":1}"},
        {"{\n\t\"a\": \"\\ud83d\\ude00 \\\\ud83d\"\n}", "{\"a\":\"😀 \\\\ud83d\"}"},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(as_json(&arena, must_parse(&arena, cases[i][0])), cases[i][1]);
}

TEST(strings_of_json_keep_every_character)
{
    static const char *const odd[] = {
        "\x7f",         "\xc2\x85",     "\xc2\x9f",     "\xc2\xa0",     "\xe2\x80\xa8",
        "\xe2\x80\xa9", "\xef\xbb\xbf", "\xef\xbf\xbf", "\\\"\xc2\x85", "\\\\"};
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(odd); i++) {
        const char *json = arena_format(
            &arena, "{\"a\":[-1,true,null,\"x %s\"],\"b %s\":\"\xc2\x85 y\"}", odd[i], odd[i]);
        assert_string_equal(as_json(&arena, must_parse(&arena, json)), json);
        const char *marked = arena_format(&arena, "\xef\xbb\xbf%s", json);
        assert_string_equal(as_json(&arena, must_parse(&arena, marked)), json);
    }
}

TEST(yaml_in_braces_is_not_taken_for_json)
{
    AUTO_ARENA struct arena arena = {0};
    const struct node *root = must_parse(&arena, "{\"a\": '\"\\ud83d\\ude00\"'}");
    assert_string_equal(node_text(node_get(root, "a")), "\"\\ud83d\\ude00\"");
}

TEST(errors_give_the_line_and_a_remedy)
{
    assert_refused("a: 1\nb: \x7f\n", "f.yaml:2: control characters are not allowed; write one as");
    assert_refused("{\"a\":\n\"\xe2\x80", "f.yaml:2: incomplete UTF-8");
    assert_refused("a:\n\tb: 1\n", "f.yaml:2: this line is indented with a tab");
    assert_refused("a:\n  b: 1\n\tc: 1\n", "f.yaml:3: this line is indented with a tab");
    assert_refused("a: 1\n---\nb: 2\n", "f.yaml:3: a second document");
    assert_refused("a: 1\nb: [1,\n", "f.yaml:3: not valid YAML");
    assert_refused("a: 1\nb: \xff\n", "f.yaml:2: invalid leading UTF-8");
    assert_refused("a: *x\n", "f.yaml:1: this alias");
    assert_refused("a: &x [*x]\n", "f.yaml:1: this alias");
    assert_refused("a: \"\\0\"\n", "NUL");
    assert_refused("a: !vault x\n", "custom !tag");
    assert_refused("a: {{ name }}\n", "template");
    assert_refused("<<: 3\n", "<< takes a mapping");
}

static const char *nest(struct arena *arena, const char *inside, int depth)
{
    while (depth-- > 0)
        inside = arena_format(arena, "[%s]", inside);
    return inside;
}

TEST(depth_is_limited_through_aliases_too)
{
    AUTO_ARENA struct arena arena = {0};
    must_parse(&arena, nest(&arena, "1", 64));
    assert_refused(nest(&arena, "1", 65), "64 levels");
    const char *anchor = nest(&arena, "1", 40);
    must_parse(&arena, arena_format(&arena, "[&a %s, %s]", anchor, nest(&arena, "*a", 23)));
    assert_refused(arena_format(&arena, "[&a %s, %s]", anchor, nest(&arena, "*a", 24)),
                   "64 levels");
}

static char *laughs(const char *seed, int levels)
{
    struct buffer text = {0};
    buffer_format(&text, "- &a0 %s\n", seed);
    for (int i = 0; i < levels; i++)
        buffer_format(&text, "- &a%d [*a%d, *a%d, *a%d, *a%d]\n", i + 1, i, i, i, i);
    return buffer_steal(&text);
}

TEST(aliases_cannot_multiply_without_end)
{
    AUTO_FREE char *many = laughs("x", 30);
    assert_refused(many, "a million values");
    AUTO_FREE char *long_text = memory_format("x%05000d", 0);
    AUTO_FREE char *large = laughs(long_text, 7);
    assert_refused(large, "16 MiB");
}

TEST(mappings_merge_and_the_rest_replaces)
{
    AUTO_ARENA struct arena arena = {0};
    const struct node *base = must_parse(&arena, "{m: {a: 1, b: 1}, l: [1, 2], s: 1}");
    const struct node *over = must_parse(&arena, "{m: {b: 2, c: 2}, l: [3]}");
    assert_string_equal(as_json(&arena, node_merge(&arena, base, over)),
                        "{\"l\":[3],\"m\":{\"a\":1,\"b\":2,\"c\":2},\"s\":1}");
}

TEST(any_string_survives_being_written_as_yaml)
{
    uint32_t seed = 3;
    for (int i = 0; i < 3000; i++) {
        AUTO_ARENA struct arena arena = {0};
        char text[6];
        fill_randomly(text, sizeof text, "noyul01.:#- \n'\"~&<", &seed);
        json_auto_t *written = json_pack("{s:[s, i, b]}", text, text, 1, 1);
        json_auto_t *read = node_to_json(must_parse(&arena, emit_json(&arena, written)));
        assert_true(json_equal(written, read));
    }
}

TEST(json_that_go_wrote_is_always_readable)
{
    AUTO_ARENA struct arena arena = {0};
    const char *text =
        arena_format(&arena, "{\"a\\u0000\\\\\":[10000000000000000000,%s],\"b\":{\"c\":7}}",
                     nest(&arena, "\"]\"", 3000));
    json_auto_t *value = json_decode(text, strlen(text));
    assert_int_equal(json_integer_value(json_at(value, "b.c")), 7);
    assert_true(json_real_value(json_array_get(json_object_get(value, "a\ufffd\\"), 0)) == 1e19);
    assert_null(json_decode("{\"a\\u0000\":", 11));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(yaml_reads_as_kubernetes_reads_it),
        cmocka_unit_test(strings_of_json_keep_every_character),
        cmocka_unit_test(yaml_in_braces_is_not_taken_for_json),
        cmocka_unit_test(errors_give_the_line_and_a_remedy),
        cmocka_unit_test(depth_is_limited_through_aliases_too),
        cmocka_unit_test(aliases_cannot_multiply_without_end),
        cmocka_unit_test(json_that_go_wrote_is_always_readable),
        cmocka_unit_test(mappings_merge_and_the_rest_replaces),
        cmocka_unit_test(any_string_survives_being_written_as_yaml),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "patches/key_layout.h"
#include "patches/stored_value.h"
#include "tests/support/unit.h"

#define HEAD "{\"kind\":\"APIService\",\"apiVersion\":\"apiregistration.k8s.io/v1beta1\","
#define WITH(rest) HEAD "\"metadata\":{\"name\":\"n\"}" rest "}"
#define WITH_METADATA(rest) HEAD "\"metadata\":{\"name\":\"n\"," rest "}}"
#define A WITH("")
#define B WITH(",\"spec\":{}")
#define ENCRYPTED "k8s:enc:aescbc:v1:key1:..."
#define COPIED "{\"version\":1,\"copied\":true}"
#define RIVAL "{\"version\":1,\"copied\":false}"
#define FUTURE "{\"version\":2,\"copied\":true}"

static const char protobuf[] = "k8s\0\x0a\x27\x0a\x19"
                               "apiregistration.k8s.io/v1\x12\x0a"
                               "APIService\x12\x09\x0a\x03\x0a\x01n\x12\x02\x38\x01";

TEST(the_prefix_is_cleaned_as_the_apiserver_cleans_it)
{
    static const char *const cases[][2] = {
        {"kubernetes.io", "/kubernetes.io/apiservices/"},
        {"/registry/", "/registry/apiservices/"},
        {"a//b/./c/../", "/a/b/apiservices/"},
        {"/", "/apiservices/"},
        {NULL, "/registry/apiservices/"},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(key_layout_make(&arena, cases[i][0]).prefixes[PLACE_OLD], cases[i][1]);
}

static struct etcd_entry entry(const char *value, int64_t revision)
{
    if (!value)
        return (struct etcd_entry){0};
    return (struct etcd_entry){.value = value, .length = strlen(value), .revision = revision};
}

TEST(each_state_has_its_move_in_each_mode)
{
    static const struct {
        const char *old;
        const char *new;
        const char *record;
        bool old_is_newer_than_record;
        enum move_kind moves[3]; /* to copy, to prune, and to reverse */
    } cases[] = {
        {A, NULL, NULL, false, {MOVE_COPY, MOVE_COPY_AND_PRUNE, MOVE_NONE}},
        {ENCRYPTED, NULL, NULL, false, {MOVE_SKIP, MOVE_SKIP, MOVE_NONE}},
        {A, B, NULL, false, {MOVE_RECORD, MOVE_RECORD, MOVE_COPY_BACK}},
        {A, A, NULL, false, {MOVE_RECORD, MOVE_PRUNE, MOVE_NONE}},
        {A, A, COPIED, false, {MOVE_NONE, MOVE_PRUNE, MOVE_NONE}},
        {A, B, COPIED, false, {MOVE_NONE, MOVE_PRUNE, MOVE_COPY_BACK}},
        {A, B, COPIED, true, {MOVE_NONE, MOVE_SKIP, MOVE_SKIP}},
        {A, NULL, RIVAL, false, {MOVE_NONE, MOVE_SKIP, MOVE_SKIP}},
        {A, B, RIVAL, false, {MOVE_NONE, MOVE_SKIP, MOVE_COPY_BACK}},
        {A, B, FUTURE, false, {MOVE_NONE, MOVE_SKIP, MOVE_COPY_BACK}},
        {A, NULL, COPIED, false, {MOVE_NONE, MOVE_PRUNE, MOVE_DELETE_OLD}},
        {A, NULL, COPIED, true, {MOVE_SKIP, MOVE_SKIP, MOVE_SKIP}},
        {NULL, A, NULL, false, {MOVE_NONE, MOVE_NONE, MOVE_COPY_BACK}},
        {NULL, A, COPIED, false, {MOVE_NONE, MOVE_NONE, MOVE_COPY_BACK}},
        {A, ENCRYPTED, COPIED, false, {MOVE_NONE, MOVE_PRUNE, MOVE_SKIP}},
        {NULL, NULL, COPIED, false, {MOVE_NONE, MOVE_NONE, MOVE_NONE}},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stored_service service = {
            "n",
            {entry(cases[i].old, cases[i].old_is_newer_than_record ? 9 : 1), entry(cases[i].new, 5),
             entry(cases[i].record, 5)},
        };
        for (enum migration_mode mode = MIGRATE_COPY; mode <= MIGRATE_REVERSE; mode++) {
            enum move_kind kind = key_layout_decide(&arena, &service, mode).kind;
            if (kind != cases[i].moves[mode])
                fail_msg("case %zu in mode %d gave %s", i, mode, move_kind_name(kind));
        }
    }
}

TEST(a_value_that_the_apiserver_could_not_read_is_refused)
{
    static const char *const cases[][2] = {
        {"", "neither JSON nor protobuf"},
        {ENCRYPTED, "encrypted"},
        {"[]", "not an APIService"},
        {HEAD "\"metadata\":{\"name\":\"other\"}}", "metadata.name"},
        {WITH(",\"spec\":[]"), "spec"},
        {WITH(",\"spec\":{\"versionPriority\":\"1\"}"), "versionPriority"},
        {WITH(",\"spec\":{\"versionPriority\":4294967296}"), "versionPriority"},
        {WITH(",\"spec\":{\"caBundle\":\"!\"}"), "caBundle"},
        {WITH(",\"status\":{\"conditions\":[{\"type\":1}]}"), "type"},
        {WITH_METADATA("\"creationTimestamp\":\"2017-08-01T10:00:60Z\""), "creationTimestamp"},
        {WITH_METADATA("\"labels\":{\"a\":1}"), "labels"},
        {WITH_METADATA("\"creationTimestamp\":\"2017-02-30T00:00:00Z\""), "creationTimestamp"},
        {WITH_METADATA("\"creationTimestamp\":\"2017-02-03 00:00:00\""), "creationTimestamp"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        assert_false(stored_value_check("n", cases[i][0], strlen(cases[i][0]), &err));
        assert_contains(err.text, cases[i][1]);
    }
}

TEST(nulls_and_unknown_fields_are_no_fault)
{
    static const char *const cases[] = {
        WITH(",\"spec\":{\"service\":null,\"caBundle\":null,\"priority\":2}"),
        WITH_METADATA("\"creationTimestamp\":\"2017-08-01T10:00:00.5+02:00\""),
    };
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(stored_value_check("n", cases[i], strlen(cases[i]), &err));
}

TEST(protobuf_that_is_cut_short_or_mangled_is_refused_safely)
{
    const size_t length = sizeof protobuf - 1;
    struct error err;
    assert_true(stored_value_check("n", protobuf, length, &err));
    for (size_t cut = 0; cut < length; cut++)
        assert_false(stored_value_check("n", protobuf, cut, &err));

    uint32_t seed = 4;
    int refused = 0;
    for (int i = 0; i < 5000; i++) {
        AUTO_FREE char *copy = memcpy(memory_alloc(length), protobuf, length);
        size_t position = next_random(&seed) % length;
        copy[position] = (char)next_random(&seed);
        refused += !stored_value_check("n", copy, length, &err);
    }
    assert_true(refused > 4000);
}

TEST(protobuf_that_only_a_lenient_reader_takes_is_refused)
{
    /* Each stands for the last two bytes, which are the spec's only field. */
    static const char fields[][2] = {
        {0x22, 0x00}, /* a boolean with the wire type of a text */
        {0x3a, 0x00}, /* a number likewise */
    };
    char copy[sizeof protobuf];
    struct error err;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        memcpy(copy, protobuf, sizeof copy);
        memcpy(copy + sizeof copy - 3, fields[i], 2);
        assert_false(stored_value_check("n", copy, sizeof copy - 1, &err));
        assert_contains(err.text, "damaged");
    }
    static const char field_zero[] = "k8s\0\x0a\x27\x0a\x19"
                                     "apiregistration.k8s.io/v1\x12\x0a"
                                     "APIService\x12\x0a\x0a\x03\x0a\x01n\x12\x03\x80\x00\x01";
    assert_false(stored_value_check("n", field_zero, sizeof field_zero - 1, &err));
    assert_contains(err.text, "damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_prefix_is_cleaned_as_the_apiserver_cleans_it),
        cmocka_unit_test(each_state_has_its_move_in_each_mode),
        cmocka_unit_test(a_value_that_the_apiserver_could_not_read_is_refused),
        cmocka_unit_test(nulls_and_unknown_fields_are_no_fault),
        cmocka_unit_test(protobuf_that_is_cut_short_or_mangled_is_refused_safely),
        cmocka_unit_test(protobuf_that_only_a_lenient_reader_takes_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "hooks/common/ownership.h"
#include "lib/base/json.h"
#include "tests/support/json_text.h"

#define WRITER(manager, operation, field)                                                          \
    "{'manager': '" manager "', 'operation': '" operation "', 'fieldsV1': {'f:" field "': {}}}"
#define DAVIT WRITER("davit", "Update", "spec")
#define MARK(version, generation)                                                                  \
    "{'davit-version': '" version "', 'davit-generation': '" generation "'}"

TEST(only_what_davit_made_and_nobody_changed_is_updated)
{
    static const struct {
        const char *writers;
        const char *annotations;
        int generation;
        bool is_updated;
    } cases[] = {
        {DAVIT, "{}", 1, true},
        {DAVIT, "{'davit-version': '" DAVIT_VERSION "'}", 1, true},
        {DAVIT, MARK("0.0.9", "4"), 4, true},
        {DAVIT "," WRITER("kube-apiserver", "Update", "status"), "{}", 1, true},
        {DAVIT "," WRITER("kubectl-label", "Update", "metadata"), "{}", 1, true},
        {DAVIT, MARK("0.1000.0", "4"), 4, false},
        {DAVIT, MARK("1000.0.0", "1"), 1, false},
        {DAVIT, "{}", 2, false},
        {DAVIT, MARK("0.0.9", "4"), 5, false},
        {DAVIT "," WRITER("kubectl", "Apply", "spec"), "{}", 1, false},
        {WRITER("davit", "Apply", "spec"), "{}", 1, false},
        {WRITER("davit", "Update", "metadata"), "{}", 1, false},
        {WRITER("helm", "Update", "spec"), MARK("0.0.9", "1"), 1, false},
        {"", "{}", 1, false},
    };
    json_auto_t *fixed = parse_json("{'metadata': {'name': 'x'}, 'spec': 'new'}");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = memory_format(
            "{'metadata': {'managedFields': [%s], 'annotations': %s, 'generation': %d,"
            "'labels': {'a': 'b'}}, 'spec': 'old', 'gone': 1, 'status': 'kept'}",
            cases[i].writers, cases[i].annotations, cases[i].generation);
        json_auto_t *stored = parse_json(text);
        json_auto_t *wanted = ownership_update(stored, fixed);
        assert_int_equal(!json_equal(wanted, stored), cases[i].is_updated);
        if (!cases[i].is_updated)
            continue;
        AUTO_FREE char *mark = memory_format(MARK(DAVIT_VERSION, "%d"), cases[i].generation + 1);
        assert_json(json_at(wanted, "metadata.annotations"), mark);
        assert_json(json_at(wanted, "metadata.labels"), "{'a': 'b'}");
        json_object_del(wanted, "metadata");
        assert_json(wanted, "{'spec': 'new', 'status': 'kept'}");
    }
}

TEST(one_that_is_up_to_date_is_not_written_and_a_missing_one_is)
{
    json_auto_t *fixed = parse_json("{'metadata': {}, 'spec': 1}");
    json_auto_t *stored = parse_json("{'metadata': {'managedFields': [" DAVIT "]}, 'spec': 1}");
    json_auto_t *kept = ownership_update(stored, fixed);
    json_auto_t *made = ownership_update(NULL, fixed);
    assert_true(json_equal(kept, stored) && json_equal(made, fixed));
}

TEST(a_users_object_is_never_marked)
{
    static const char *const cases[][2] = {
        {NULL, DAVIT_VERSION},
        {"{'metadata': {'annotations': {'davit-version': '0.0.1'}}}", DAVIT_VERSION},
        {"{'metadata': {}}", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *stored = parse_json(cases[i][0]);
        json_auto_t *object = json_object();
        ownership_mark(object, stored);
        assert_string_equal(json_text_at(object, "metadata.annotations.davit-version"),
                            cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_davit_made_and_nobody_changed_is_updated),
        cmocka_unit_test(one_that_is_up_to_date_is_not_written_and_a_missing_one_is),
        cmocka_unit_test(a_users_object_is_never_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

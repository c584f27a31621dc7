#include "lib/base/process.h"
#include "tests/support/unit.h"

static struct error failure_of(const char *script, int timeout_ms)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer output = {0};
    struct command_line command = {.program = "/bin/sh",
                                   .arguments = texts_of(&arena, "-c"),
                                   .environment = process_environment(&arena, NULL)};
    texts_add(&arena, &command.arguments, script);
    struct error err;
    int status = 0;
    assert_false(process_capture(&command, timeout_ms, &output, &status, &err));
    error_write_prefix(&err, "asking");
    return err;
}

TEST(a_program_that_does_not_end_is_a_timeout_also_after_a_prefix)
{
    static const char *const scripts[] = {"exec sleep 600", "exec sleep 600 >&- 2>&-"};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        struct error err = failure_of(scripts[i], 1000);
        assert_string_equal(err.text, "asking: /bin/sh did not finish within 1 s");
        assert_true(err.is_timeout);
    }
}

TEST(endless_output_is_named_and_is_no_timeout)
{
    struct error err = failure_of("exec yes", 600000);
    assert_string_equal(err.text, "asking: /bin/sh printed more than 8 MiB");
    assert_false(err.is_timeout);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_that_does_not_end_is_a_timeout_also_after_a_prefix),
        cmocka_unit_test(endless_output_is_named_and_is_no_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

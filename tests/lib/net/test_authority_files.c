#include "lib/base/file.h"
#include "lib/base/texts.h"
#include "lib/net/authority_files.h"
#include "tests/support/unit.h"

#include <unistd.h>

static void assert_holds(struct arena *arena, const struct authority_file *file, const char *pem)
{
    const char *text = NULL;
    struct error err;
    assert_true(file_read_text(arena, authority_file_path(file), &text, &err));
    assert_string_equal(text, pem);
}

TEST(no_path_comes_back_for_another_text_and_a_file_in_use_stays)
{
    AUTO_ARENA struct arena arena = {0};
    struct authority_files files = {0};
    struct texts paths = {0};
    struct authority_file *held = authority_files_take(&files, "held");
    for (int i = 0; i < 200; i++) {
        const char *pem = arena_format(&arena, "authority %d", i);
        struct authority_file *file = authority_files_take(&files, pem);
        assert_holds(&arena, file, pem);
        assert_false(texts_has(&paths, authority_file_path(file)));
        texts_add(&arena, &paths, arena_copy(&arena, authority_file_path(file)));
        authority_file_release(file);
    }
    AUTO_CLOSE int lowest_free = dup(STDERR_FILENO);
    assert_in_range(lowest_free, 0, 99);
    assert_holds(&arena, held, "held");
    assert_ptr_equal(authority_files_take(&files, "held"), held);
    authority_file_release(held);
    authority_file_release(held);
    authority_files_clear(&files);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_path_comes_back_for_another_text_and_a_file_in_use_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

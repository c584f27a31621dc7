#include "patches/etcd_version.h"
#include "tests/support/unit.h"

/* No etcd 3.6 is packaged, so this table is the only test of its cases. */
TEST(an_etcd_starts_only_on_what_a_near_tool_restores)
{
    static const struct {
        const char *etcd;
        const char *tool;
        bool suits;
    } cases[] = {
        {"3.4.23", "3.4.23", true}, {"3.4.23", "3.5.21", true}, {"3.4.23", "3.6.4", false},
        {"3.5.21", "3.4.23", true}, {"3.5.21", "3.5.0", true},  {"3.5.21", "3.6.4", false},
        {"3.6.4", "3.4.23", false}, {"3.6.4", "3.5.21", true},  {"3.6.4", "3.6.0", true},
        {"3.6.4", "", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(etcd_version_suits_tool(cases[i].etcd, cases[i].tool), cases[i].suits);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_etcd_starts_only_on_what_a_near_tool_restores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

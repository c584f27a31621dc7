#include "lib/base/memory.h"
#include "lib/net/network.h"
#include "tests/support/unit.h"

TEST(a_network_has_a_prefix_that_fits_its_family)
{
    static const char *const bad[] = {"10.0.0.0/33", "10.0.0.0/-1", "10.0.0.0",
                                      "10.0.0.0/",   "fd00::/129",  "10.0.0/8",
                                      "1.2.3.256/8", "a.b/8",       "/8"};
    struct network network;
    assert_true(network_parse("fd00::/108", &network));
    assert_int_equal(network.prefix_length, 108);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(network_parse(bad[i], &network));
}

TEST(an_address_is_the_same_in_every_spelling)
{
    static const struct {
        const char *network;
        const char *address;
        bool is_inside;
    } cases[] = {
        {"10.128.0.0/14", "10.131.255.255", true},
        {"10.128.0.0/14", "10.132.0.0", false},
        {"10.128.0.0/14", "010.128.000.001", true},
        {"10.128.0.0/14", "::ffff:10.128.0.1", true},
        {"10.128.0.0/14", "::ffff:a80:1", true},
        {"10.129.9.9/14", "10.128.0.1", true},
        {"0.0.0.0/0", "fd00::1", false},
        {"::/0", "10.0.0.1", false},
        {"fd00::/8", "FDFF::1", true},
        {"fd00::/8", "fc00::1", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct network network;
        struct in6_addr address;
        assert_true(network_parse(cases[i].network, &network));
        assert_true(network_parse_address(cases[i].address, &address));
        assert_int_equal(networks_contain(&(struct networks){&network, 1}, address),
                         cases[i].is_inside);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_network_has_a_prefix_that_fits_its_family),
        cmocka_unit_test(an_address_is_the_same_in_every_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

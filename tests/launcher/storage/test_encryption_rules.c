#include "launcher/storage/encryption_rules.h"
#include "lib/base/json.h"
#include "tests/support/unit.h"

#define KEY(name) "{aescbc: {keys: [{name: " name ", secret: s}]}}"
#define PLAIN "{identity: {}}"
#define ENTRY(resources, providers) "\n- {resources: [" resources "], providers: [" providers "]}"
#define A "aescbc:v1:a"
#define B "aescbc:v1:b"

static json_t *read_rules(const char *entries, int minor)
{
    AUTO_ARENA struct arena arena = {0};
    return encryption_rules_read(arena_format(&arena, "resources:%s\n", entries), minor);
}

TEST(a_value_gets_its_resources_keys_where_that_is_certain_and_else_all)
{
    static const char two[] = ENTRY("secrets", KEY("a")) ENTRY("configmaps", KEY("b"));
    static const char wild[] = ENTRY("nodes", PLAIN) ENTRY("'*.'", KEY("a"))
        ENTRY("'*.apps', '*.x.io'", KEY("b")) ENTRY("'*.*'", KEY("a") "," KEY("b"));
    static const struct {
        const char *entries;
        int minor;
        const char *path;
        const char *keys;
    } rows[] = {
        {two, 34, "secrets/n/s", A},
        {two, 25, "configmaps/n/c", B},
        {two, 34, "pods/n/p", "identity"},
        {ENTRY("secrets", KEY("a")) ENTRY("secrets.", PLAIN), 34, "secrets/n/s", A " identity"},
        {ENTRY("deployments", KEY("a")), 34, "deployments/n/d", "identity"},
        {ENTRY("ingresses.networking.k8s.io", KEY("a")), 34, "ingress/n/i", A},
        {ENTRY("services", KEY("a")), 34, "services/specs/n/s", A},
        {ENTRY("services", KEY("a")), 34, "services/endpoints/n/s", "identity"},
        {ENTRY("things.x.io", KEY("a")), 34, "x.io/things/t", A},
        {ENTRY("things.x.io", KEY("a")), 25, "x.io/things/t", A " identity"},
        {wild, 34, "minions/m", "identity"},
        {wild, 34, "controllers/n/c", A},
        {wild, 34, "deployments/n/d", B},
        {wild, 34, "x.io/things/n/t", B},
        {wild, 34, "roles/n/r", A " " B},
        {wild, 26, "deployments/n/d", A " " B " identity"},
        {wild, 34, "events/n/e", A " " B " identity"},
        {wild, 34, "ranges/serviceips", A " " B " identity"},
        {wild, 34, "davit/apiservices/a", A " " B " identity"},
        {wild, 34, "apiservices/a", A " " B " identity"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_ARENA struct arena arena = {0};
        json_auto_t *rules = read_rules(rows[i].entries, rows[i].minor);
        bool is_custom = false;
        const char *resource = encryption_rules_find_resource(&arena, rows[i].path, &is_custom);
        struct texts keys =
            json_to_texts(&arena, encryption_rules_find_keys(rules, resource, is_custom));
        texts_sort(&keys);
        assert_string_equal(texts_join(&arena, &keys, " "), rows[i].keys);
    }
}

TEST(a_change_may_lose_values_only_if_a_resource_loses_a_provider)
{
    static const struct {
        const char *before;
        const char *after;
        bool may_lose;
    } rows[] = {
        {"", ENTRY("secrets", KEY("a") "," PLAIN), false},
        {"", ENTRY("secrets", KEY("a")), true},
        {"", ENTRY("'*.*'", KEY("a")), true},
        {ENTRY("secrets", KEY("a")), "", true},
        {ENTRY("secrets", KEY("a")), ENTRY("secrets", KEY("b") "," KEY("a")), false},
        {ENTRY("secrets", KEY("a") "," PLAIN), ENTRY("secrets", KEY("a")), true},
        {ENTRY("secrets", KEY("a")), ENTRY("pods", KEY("a") "," PLAIN), true},
        {ENTRY("secrets", KEY("a")), ENTRY("'*.'", KEY("a") "," PLAIN), false},
        {ENTRY("'*.'", KEY("a")), ENTRY("pods", PLAIN) ENTRY("'*.'", KEY("a")), true},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        json_auto_t *before = read_rules(rows[i].before, 34);
        json_auto_t *after = read_rules(rows[i].after, 34);
        assert_int_equal(encryption_rules_may_lose(before, after), rows[i].may_lose);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_gets_its_resources_keys_where_that_is_certain_and_else_all),
        cmocka_unit_test(a_change_may_lose_values_only_if_a_resource_loses_a_provider),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

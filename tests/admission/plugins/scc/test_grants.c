#include "admission/plugins/scc/grants.h"
#include "lib/base/json.h"
#include "tests/support/json_literal.h"

#define SCC(name, fields)                                                                          \
    "{'metadata':{'name':'" name "'}, 'runAsUser':{'type':'RunAsAny'},"                            \
    "'seLinuxContext':{'type':'MustRunAs'}" fields "}"
#define ROLE(verb, names)                                                                          \
    "{'rules':[{'verbs':['" verb "'], 'apiGroups':['security.openshift.io'],"                      \
    "'resources':['securitycontextconstraints'], 'resourceNames':[" names "]}]}"
#define BINDING(kind, role, subjects)                                                              \
    "{'roleRef':{'kind':'" kind "', 'name':'" role "'}, 'subjects':[" subjects "]}"
#define ANYUID(subjects) BINDING("ClusterRole", "anyuid", subjects)
#define ACCOUNT(namespace, name)                                                                   \
    "{'kind':'ServiceAccount', 'namespace':'" namespace "', 'name':'" name "'}"
#define GROUP(name) "{'kind':'Group', 'name':'" name "'}"

struct change {
    enum grant_source source;
    const char *key;
    const char *object;
};

static const struct change cluster[] = {
    {GRANTS_SCCS, "anyuid", SCC("anyuid", "")},
    {GRANTS_SCCS, "host", SCC("host", ", 'allowHostPID':true")},
    {GRANTS_CLUSTER_ROLES, "anyuid", ROLE("use", "'gone', 'anyuid'")},
    {GRANTS_CLUSTER_ROLES, "all", ROLE("*", "")},
    {GRANTS_CLUSTER_ROLES, "reader", ROLE("get", "")},
    {GRANTS_ROLES, "a/local", ROLE("use", "'host'")},
    {GRANTS_ACCOUNTS, "a/app", "{}"},
    {GRANTS_ACCOUNTS, "b/app", "{}"},
};

static void on_change(const char *namespace, void *told)
{
    json_object_set(told, *namespace ? namespace : "*", json_true());
}

static void put(struct grants *grants, struct change change)
{
    json_auto_t *object = json_literal(change.object);
    grants_put(grants, change.source, change.key, object);
}

/* `levels` has the first letter of the level of a, and then of b. */
static void assert_levels(const struct grants *grants, const char *levels, size_t row)
{
    char found[] = {*security_level_name(grants_level(grants, "a", false)),
                    *security_level_name(grants_level(grants, "b", false)), '\0'};
    if (strcmp(found, levels) != 0)
        fail_msg("row %zu gives %s, not %s", row, found, levels);
}

static void assert_told(json_t *told, const char *expected, size_t row)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts names = json_to_texts(&arena, told);
    texts_sort(&names);
    const char *found = json_object_get(told, "*") ? "*" : texts_join(&arena, &names, "");
    if (strcmp(found, expected) != 0)
        fail_msg("row %zu tells of \"%s\", not \"%s\"", row, found, expected);
    json_object_clear(told);
}

struct row {
    struct change change;
    const char *levels;
    const char *told;
};

TEST(a_grant_counts_only_where_it_reaches_in_any_order_and_until_it_is_withdrawn)
{
    static const struct row rows[] = {
        {{GRANTS_BINDINGS, "a/x", ANYUID(ACCOUNT("a", "app"))}, "br", "a"},
        {{GRANTS_BINDINGS, "a/x", ANYUID(ACCOUNT("", "app"))}, "br", "a"},
        {{GRANTS_BINDINGS, "a/x", ANYUID(ACCOUNT("a", "absent"))}, "rr", "a"},
        {{GRANTS_BINDINGS, "a/x", ANYUID(ACCOUNT("b", "app"))}, "rr", ""},
        {{GRANTS_BINDINGS, "a/x", ANYUID(GROUP("system:authenticated"))}, "br", "a"},
        {{GRANTS_BINDINGS, "a/x", ANYUID(GROUP("system:serviceaccounts:a"))}, "br", "a"},
        {{GRANTS_BINDINGS, "a/x", ANYUID(GROUP("system:serviceaccounts:b"))}, "rr", ""},
        {{GRANTS_BINDINGS, "a/x", ANYUID("{'kind':'User', 'name':'system:serviceaccount:a:app'}")},
         "rr",
         ""},
        {{GRANTS_BINDINGS, "a/x", BINDING("Role", "local", ACCOUNT("a", "app"))}, "pr", "a"},
        {{GRANTS_BINDINGS, "b/x", BINDING("Role", "local", ACCOUNT("b", "app"))}, "rr", ""},
        {{GRANTS_BINDINGS, "a/x", BINDING("Role", "anyuid", ACCOUNT("a", "app"))}, "rr", ""},
        {{GRANTS_BINDINGS, "a/x", BINDING("ClusterRole", "all", ACCOUNT("a", "app"))}, "pr", "a"},
        {{GRANTS_CLUSTER_BINDINGS, "x", ANYUID(ACCOUNT("b", "app"))}, "rb", "b"},
        {{GRANTS_CLUSTER_BINDINGS, "x", ANYUID(ACCOUNT("a", "app") "," ACCOUNT("b", "app"))},
         "bb",
         "ab"},
        {{GRANTS_CLUSTER_BINDINGS, "x", ANYUID(GROUP("system:serviceaccounts"))}, "bb", "*"},
        {{GRANTS_CLUSTER_BINDINGS, "x", ANYUID(GROUP("system:serviceaccounts:"))}, "rr", ""},
        {{GRANTS_CLUSTER_BINDINGS, "x", ANYUID(GROUP("admins"))}, "rr", ""},
        {{GRANTS_CLUSTER_BINDINGS, "x",
          BINDING("ClusterRole", "reader", GROUP("system:authenticated"))},
         "rr",
         ""},
        {{GRANTS_SCCS, "s", SCC("s", ", 'users':['dev', 'system:serviceaccount:b:app']")},
         "rb",
         "*"},
        {{GRANTS_SCCS, "s", SCC("s", ", 'users':['system:serviceaccount:b:absent']")}, "rr", "*"},
        {{GRANTS_SCCS, "s", SCC("s", ", 'users':['system:serviceaccount:b:']")}, "rr", "*"},
        {{GRANTS_SCCS, "s", SCC("s", ", 'groups':['system:serviceaccounts:a']")}, "br", "*"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        json_auto_t *told = json_object();
        struct grants *grants = grants_new(on_change, told);
        struct change change = rows[i].change;
        put(grants, change);
        for (size_t each = COUNT_OF(cluster); each-- > 0;)
            put(grants, cluster[each]);
        assert_levels(grants, rows[i].levels, i);
        json_object_clear(told);
        put(grants, (struct change){change.source, change.key, NULL});
        assert_levels(grants, "rr", i);
        assert_told(told, rows[i].told, i);
        put(grants, change);
        assert_levels(grants, rows[i].levels, i);
        assert_told(told, rows[i].told, i);
        grants_free(grants);
    }
}

TEST(a_change_to_any_link_of_a_grant_is_followed)
{
    static const struct row steps[] = {
        {{GRANTS_BINDINGS, "a/x", ANYUID(ACCOUNT("a", "app"))}, "br", "a"},
        {{GRANTS_BINDINGS, "a/y", BINDING("Role", "local", ACCOUNT("a", "app"))}, "pr", "a"},
        {{GRANTS_ROLES, "a/local", NULL}, "br", "a"},
        {{GRANTS_ACCOUNTS, "a/app", NULL}, "rr", "a"},
        {{GRANTS_ACCOUNTS, "a/app", "{}"}, "br", "a"},
        {{GRANTS_CLUSTER_ROLES, "reader", ROLE("list", "")}, "br", ""},
        {{GRANTS_CLUSTER_ROLES, "anyuid", ROLE("*", "'gone', 'anyuid'")}, "br", ""},
        {{GRANTS_CLUSTER_ROLES, "anyuid", ROLE("use", "'host'")}, "pr", "*"},
        {{GRANTS_SCCS, "host", SCC("host", "")}, "br", "*"},
        {{GRANTS_SCCS, "host", NULL}, "rr", "*"},
        {{GRANTS_BINDINGS, "a/x", BINDING("ClusterRole", "all", GROUP("system:authenticated"))},
         "br",
         "a"},
        {{GRANTS_BINDINGS, "a/x", BINDING("ClusterRole", "all", "")}, "rr", "a"},
    };
    json_auto_t *told = json_object();
    struct grants *grants = grants_new(on_change, told);
    for (size_t i = 0; i < COUNT_OF(cluster); i++)
        put(grants, cluster[i]);
    json_object_clear(told);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        put(grants, steps[i].change);
        assert_levels(grants, steps[i].levels, i);
        assert_told(told, steps[i].told, i);
    }
    grants_free(grants);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_grant_counts_only_where_it_reaches_in_any_order_and_until_it_is_withdrawn),
        cmocka_unit_test(a_change_to_any_link_of_a_grant_is_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

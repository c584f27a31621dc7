#include "admission/plugins/scc/labels.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "tests/support/json_literal.h"

#define SYNC(value) "'security.openshift.io/scc.podSecurityLabelSync':'" value "'"
#define ENFORCE(level) "'" POD_SECURITY "enforce':'" level "'"
#define OWNS(manager, operation)                                                                   \
    "{'manager':'" manager "', 'operation':'" operation "', 'fieldsV1':"                           \
    "{'f:metadata':{'f:labels':{'f:" POD_SECURITY "enforce':{}}}}}"
#define SYNCER OWNS(LABELS_MANAGER, "Apply")
#define OLD OWNS("cluster-policy-controller", "Update")
#define USER OWNS("kubectl-label", "Update")
#define MODE(mode) "'" POD_SECURITY mode "':'baseline', '" POD_SECURITY mode "-version':'latest'"
#define ALL_SIX MODE("enforce") "," MODE("warn") "," MODE("audit")

static struct namespace_labels read_metadata(const char *members, bool judges_default)
{
    AUTO_FREE char *text = memory_format("{'metadata':{%s}}", members);
    json_auto_t *namespace = json_literal(text);
    return labels_read(namespace, judges_default);
}

TEST(some_namespaces_are_left_alone)
{
    static const struct {
        const char *metadata;
        bool is_synced;
        bool judges_default;
    } rows[] = {
        {"'name':'app'", .is_synced = true},
        {"'name':'kube-app'", .is_synced = true},
        {"'name':'app', 'labels':{" SYNC("false") "}", .is_synced = false},
        {"'name':'app', 'deletionTimestamp':'now'", .is_synced = false},
        {"'name':'app', 'labels':{" MODE("enforce") "}", .is_synced = true},
        {"'name':'app', 'labels':{" ALL_SIX "}", .is_synced = false},
        {"'name':'app', 'labels':{" ALL_SIX "," SYNC("true") "}", .is_synced = true},
        {"'name':'default'", .is_synced = false},
        {"'name':'default'", .is_synced = true, .judges_default = true},
        {"'name':'kube-system', 'labels':{" SYNC("true") "}", .is_synced = false,
         .judges_default = true},
        {"'name':'openshift-operators'", .is_synced = false},
        {"'name':'openshift-operators', 'labels':{" SYNC("true") "}", .is_synced = true},
        {"'name':'openshift-operator', 'labels':{" SYNC("true") "}", .is_synced = true},
        {"'name':'openshift-monitoring', 'labels':{" SYNC("true") "}", .is_synced = false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (read_metadata(rows[i].metadata, rows[i].judges_default).is_synced != rows[i].is_synced)
            fail_msg("wrong for %s", rows[i].metadata);
}

TEST(a_range_from_zero_is_noticed)
{
    assert_true(read_metadata("'annotations':{'openshift.io/sa.scc.uid-range':'0/10'}", false)
                    .range_has_root);
    assert_false(read_metadata("'annotations':{'openshift.io/sa.scc.uid-range':'1/10'}", false)
                     .range_has_root);
}

TEST(each_mode_is_labelled_only_if_that_is_no_stricter_than_the_config)
{
    struct namespace_labels namespace = read_metadata("'name':'app'", false);
    struct security_defaults defaults = {
        {SECURITY_RESTRICTED, SECURITY_PRIVILEGED, SECURITY_BASELINE},
        {"latest", "latest", "v1.25"}};
    json_auto_t *metadata = labels_make(&namespace, SECURITY_BASELINE, &defaults, false);
    assert_json_is(metadata, "{'annotations':{'" LEVEL_ANNOTATION "':'baseline'}, 'labels':{"
                             "'" LABELS_MARK "':'true'," MODE("enforce") ", '" POD_SECURITY
                                                                         "audit':'baseline'}}");
}

TEST(a_label_follows_the_grants_unless_it_is_a_users)
{
    static const struct {
        const char *labels;
        const char *owners;
        const char *granted;
        const char *config;
        const char *applied; /* "" for an apply without the label, and NULL for no apply */
        bool may_be_outdated;
    } rows[] = {
        {"", "", "baseline", "restricted", .applied = "baseline"},
        {"", "", "restricted", "restricted", .applied = "restricted"},
        {"", "", "restricted", "baseline", .applied = NULL},
        {ENFORCE("baseline"), SYNCER, "baseline", "restricted", .applied = NULL,
         .may_be_outdated = true},
        {ENFORCE("baseline"), SYNCER, "restricted", "restricted", .applied = "restricted"},
        {ENFORCE("privileged"), SYNCER, "restricted", "baseline", .applied = ""},
        {ENFORCE("privileged"), OLD, "restricted", "restricted", .applied = "restricted"},
        {ENFORCE("privileged"), OLD "," SYNCER, "restricted", "baseline", .applied = "baseline"},
        {ENFORCE("baseline"), OLD, "restricted", "baseline", .applied = NULL},
        {ENFORCE("restricted"), USER, "privileged", "restricted", .applied = NULL},
        {ENFORCE("restricted"), SYNCER "," USER, "privileged", "restricted", .applied = NULL},
        {ENFORCE("restricted"), "", "privileged", "restricted", .applied = NULL},
        {ENFORCE("restricted") "," SYNC("true"), USER, "privileged", "restricted",
         .applied = "privileged"},
        {ENFORCE("privileged") "," SYNC("true"), USER, "restricted", "baseline",
         .applied = "baseline"},
        {ENFORCE("privileged") "," SYNC("false"), SYNCER, "restricted", "restricted",
         .applied = NULL},
        /* Stricter than the config: from OpenShift's controller, a replica, and an earlier config.
         */
        {ENFORCE("restricted"), SYNCER, "restricted", "baseline", .applied = NULL,
         .may_be_outdated = true},
        {ENFORCE("restricted") ",'" LABELS_MARK "':'true'", SYNCER, "restricted", "baseline",
         .applied = NULL},
        {ENFORCE("restricted") ",'" LABELS_MARK "':'true'", SYNCER, "restricted", "baseline",
         .applied = "", .may_be_outdated = true},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_FREE char *members = memory_format(
            "'name':'app', 'labels':{%s}, 'managedFields':[%s], 'annotations':{'" LEVEL_ANNOTATION
            "':'%s'}",
            rows[i].labels, rows[i].owners, rows[i].granted);
        struct namespace_labels namespace = read_metadata(members, false);
        struct security_defaults defaults = {
            {security_level_parse(rows[i].config), SECURITY_PRIVILEGED, SECURITY_PRIVILEGED},
            {"v1.25", "v1.25", "v1.25"}};
        enum security_level granted = security_level_parse(rows[i].granted);
        /* So that only the enforced level can call for an apply. */
        for (enum security_mode mode = MODE_WARN;
             mode < MODE_COUNT && granted == SECURITY_PRIVILEGED; mode++)
        namespace.levels[mode] = (struct security_label){.value = "privileged"};
        json_auto_t *metadata =
            labels_make(&namespace, granted, &defaults, rows[i].may_be_outdated);
        const json_t *label = json_object_get(json_at(metadata, "labels"), POD_SECURITY "enforce");
        const char *applied = label ? json_string_value(label) : metadata ? "" : NULL;
        if (!text_equal(applied, rows[i].applied))
            fail_msg("row %zu applies %s", i, applied ? applied : "nothing");
    }
}

TEST(only_a_controllers_other_level_is_a_disagreement)
{
    static const struct {
        const char *metadata;
        bool disagrees;
    } rows[] = {
        {"", false},
        {"'annotations':{'" LEVEL_ANNOTATION "':'restricted'}", false},
        {"'annotations':{'" LEVEL_ANNOTATION "':'baseline'}", true},
        {"'labels':{" ENFORCE("restricted") "}, 'managedFields':[" SYNCER "]", false},
        {"'labels':{" ENFORCE("baseline") "}, 'managedFields':[" OLD "]", true},
        {"'labels':{" ENFORCE("baseline") "}, 'managedFields':[" USER "]", false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct namespace_labels namespace = read_metadata(rows[i].metadata, false);
        if (labels_disagree(&namespace, SECURITY_RESTRICTED) != rows[i].disagrees)
            fail_msg("wrong for %s", rows[i].metadata);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(some_namespaces_are_left_alone),
        cmocka_unit_test(a_range_from_zero_is_noticed),
        cmocka_unit_test(each_mode_is_labelled_only_if_that_is_no_stricter_than_the_config),
        cmocka_unit_test(a_label_follows_the_grants_unless_it_is_a_users),
        cmocka_unit_test(only_a_controllers_other_level_is_a_disagreement),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "admission/plugins/scc/level.h"
#include "admission/plugins/scc/standard.h"
#include "lib/base/json.h"
#include "tests/support/json_literal.h"

static const char *rate(json_t *object, bool range_has_root)
{
    struct scc *scc = scc_new(object);
    enum security_level level = scc_level(scc, range_has_root);
    const char *name =
        scc->problem && level == SECURITY_RESTRICTED ? "unusable" : security_level_name(level);
    scc_free(scc);
    return name;
}

TEST(each_standard_scc_has_openshifts_level)
{
    json_auto_t *standard = scc_make_standard(SCC_NEWEST_RELEASE);
    json_auto_t *levels = json_object();
    size_t index = 0;
    json_t *scc = NULL;
    json_array_foreach(standard, index, scc)
        json_object_set_new(levels, json_text_at(scc, "metadata.name"),
                            json_string(rate(scc, false)));
    assert_json_is(levels,
                   "{'restricted-v2':'restricted', 'restricted-v3':'restricted',"
                   "'nonroot-v2':'restricted', 'restricted':'baseline', 'nonroot':'baseline',"
                   "'anyuid':'baseline', 'nested-container':'privileged',"
                   "'hostmount-anyuid':'privileged', 'hostmount-anyuid-v2':'privileged',"
                   "'hostnetwork':'privileged', 'hostnetwork-v2':'privileged',"
                   "'hostaccess':'privileged', 'privileged':'privileged'}");
}

#define SELINUX(options) "{'seLinuxContext':{'type':'MustRunAs', 'seLinuxOptions':{" options "}}}"

TEST(any_one_field_can_loosen_the_level)
{
    static const struct {
        const char *change;
        const char *level;
        bool range_has_root;
    } rows[] = {
        {"{}", .level = "restricted"},
        {"{}", .level = "baseline", .range_has_root = true},
        {"{'allowPrivilegedContainer':true}", .level = "privileged"},
        {"{'allowHostNetwork':true}", .level = "privileged"},
        {"{'allowHostPorts':true}", .level = "privileged"},
        {"{'allowHostPID':true}", .level = "privileged"},
        {"{'allowHostIPC':true}", .level = "privileged"},
        {"{'allowHostDirVolumePlugin':true}", .level = "privileged"},
        {"{'allowHostDirVolumePlugin':true, 'volumes':['*']}", .level = "privileged"},
        {"{'volumes':['*']}", .level = "baseline"},
        {"{'volumes':['nfs']}", .level = "baseline"},
        {"{'volumes':['none']}", .level = "restricted"},
        {"{'allowPrivilegeEscalation':true}", .level = "baseline"},
        {"{'allowedCapabilities':['NET_BIND_SERVICE']}", .level = "restricted"},
        {"{'allowedCapabilities':['CHOWN']}", .level = "baseline"},
        {"{'allowedCapabilities':['CHOWN', 'NET_RAW']}", .level = "privileged"},
        {"{'allowedCapabilities':['*'], 'requiredDropCapabilities':[]}", .level = "privileged"},
        {"{'requiredDropCapabilities':['KILL']}", .level = "baseline"},
        {"{'allowedUnsafeSysctls':['net.ipv4.tcp_syncookies']}", .level = "restricted"},
        {"{'allowedUnsafeSysctls':['net.*']}", .level = "privileged"},
        {"{'seccompProfiles':[]}", .level = "baseline"},
        {"{'seccompProfiles':['docker/default', 'localhost/a']}", .level = "restricted"},
        {"{'seccompProfiles':['runtime/default', 'unconfined']}", .level = "privileged"},
        {"{'seccompProfiles':['*']}", .level = "privileged"},
        {"{'seLinuxContext':{'type':'RunAsAny'}}", .level = "privileged"},
        {SELINUX("'type':'container_kvm_t', 'level':'s0'"), .level = "restricted"},
        {SELINUX("'type':'spc_t'"), .level = "privileged"},
        {SELINUX("'user':'u'"), .level = "privileged"},
        {SELINUX("'role':'r'"), .level = "privileged"},
        {"{'runAsUser':{'type':'RunAsAny'}}", .level = "baseline"},
        {"{'runAsUser':{'type':'MustRunAsNonRoot'}}", .level = "restricted",
         .range_has_root = true},
        {"{'runAsUser':{'type':'MustRunAs', 'uid':0}}", .level = "baseline"},
        {"{'runAsUser':{'type':'MustRunAs', 'uid':1}}", .level = "restricted",
         .range_has_root = true},
        {"{'runAsUser':{'type':'MustRunAsRange', 'uidRangeMin':0, 'uidRangeMax':9}}",
         .level = "baseline"},
        {"{'runAsUser':{'type':'MustRunAs'}, 'allowHostPID':true}", .level = "unusable"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        json_auto_t *scc = json_literal(
            "{'metadata':{'name':'s'}, 'allowPrivilegeEscalation':false, 'volumes':['secret'],"
            "'requiredDropCapabilities':['ALL'], 'seccompProfiles':['runtime/default'],"
            "'runAsUser':{'type':'MustRunAsRange'}, 'seLinuxContext':{'type':'MustRunAs'}}");
        json_auto_t *change = json_literal(rows[i].change);
        json_object_update(scc, change);
        const char *level = rate(scc, rows[i].range_has_root);
        if (strcmp(level, rows[i].level) != 0)
            fail_msg("%s is %s, not %s", rows[i].change, level, rows[i].level);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_standard_scc_has_openshifts_level),
        cmocka_unit_test(any_one_field_can_loosen_the_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

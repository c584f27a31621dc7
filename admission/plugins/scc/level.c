#include "admission/plugins/scc/level.h"

#include "admission/plugins/scc/volumes.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

/* What each level has room for. Every list ends with NULL. */
static const char *const baseline_capabilities[] = {
    "AUDIT_WRITE",      "CHOWN",   "DAC_OVERRIDE", "FOWNER",  "FSETID", "KILL",       "MKNOD",
    "NET_BIND_SERVICE", "SETFCAP", "SETGID",       "SETPCAP", "SETUID", "SYS_CHROOT", NULL};
static const char *const baseline_sysctls[] = {"kernel.shm_rmid_forced",
                                               "net.ipv4.ip_local_port_range",
                                               "net.ipv4.ip_unprivileged_port_start",
                                               "net.ipv4.ping_group_range",
                                               "net.ipv4.tcp_syncookies",
                                               NULL};
static const char *const baseline_selinux_types[] = {"", "container_t", "container_init_t",
                                                     "container_kvm_t", NULL};
static const char *const baseline_profiles[] = {"runtime/default", "docker/default", NULL};
static const char *const restricted_capabilities[] = {"NET_BIND_SERVICE", NULL};
static const char *const restricted_volumes[] = {
    "configMap", "csi",    "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim",
    "projected", "secret", NULL};

static bool is_among(const char *text, const char *const *list)
{
    while (*list && !text_equal(*list, text))
        list++;
    return *list != NULL;
}

static bool are_all_among(json_t *set, const char *const *list)
{
    size_t found = 0;
    for (; *list; list++)
        found += json_object_get(set, *list) != NULL;
    return found == json_object_size(set);
}

static bool reaches_host(const struct scc *scc)
{
    return scc->allows_privileged || scc->allows_host_network || scc->allows_host_ports ||
           scc->allows_host_pid || scc->allows_host_ipc ||
           json_object_get(scc->volumes, "hostPath") || json_object_get(scc->volumes, "*");
}

static bool confines_selinux(const struct scc *scc)
{
    const json_t *options = scc->selinux_options;
    return scc->selinux == MUST_RUN_AS && *json_text_at(options, "user") == '\0' &&
           *json_text_at(options, "role") == '\0' &&
           is_among(json_text_at(options, "type"), baseline_selinux_types);
}

static bool fits_baseline(const struct scc *scc)
{
    FOR_EACH(sysctl, &scc->unsafe_sysctls)
        if (!is_among(*sysctl, baseline_sysctls))
            return false;
    FOR_EACH(profile, &scc->seccomp_profiles)
        if (!is_among(*profile, baseline_profiles) && !text_after(*profile, "localhost/"))
            return false;
    return !reaches_host(scc) && confines_selinux(scc) &&
           are_all_among(scc->allowed_capabilities, baseline_capabilities);
}

static bool allows_root(const struct id_strategy *user, bool range_has_root)
{
    if (user->type == RUN_AS_ANY || user->type == MUST_RUN_AS_NON_ROOT)
        return user->type == RUN_AS_ANY;
    return user->ranges.count > 0 ? user->ranges.items[0].min <= 0 : range_has_root;
}

/* A name that is no type of volume lets no pod have one. */
static bool fits_restricted(const struct scc *scc, bool range_has_root)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts types = scc_volume_types(&arena);
    FOR_EACH(type, &types)
        if (json_object_get(scc->volumes, *type) && !is_among(*type, restricted_volumes))
            return false;
    return !scc->allows_escalation && !allows_root(&scc->user, range_has_root) &&
           scc->seccomp_profiles.count > 0 && json_object_get(scc->dropped_capabilities, "ALL") &&
           are_all_among(scc->allowed_capabilities, restricted_capabilities);
}

enum security_level scc_level(const struct scc *scc, bool range_has_root)
{
    if (scc->problem)
        return SECURITY_RESTRICTED;
    if (!fits_baseline(scc))
        return SECURITY_PRIVILEGED;
    return fits_restricted(scc, range_has_root) ? SECURITY_RESTRICTED : SECURITY_BASELINE;
}

/* What a pod may have of its node: namespaces, ports, sysctls and volumes. */
#include "admission/plugins/guard.h"
#include "admission/plugins/scc/object.h"
#include "admission/plugins/scc/strategies.h"
#include "admission/plugins/scc/volumes.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

/* OpenShift counts the last three only on Linux 4.15 and later, which is all that it runs on. */
static const char *const safe_sysctls[] = {
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_wmem",
};

/* For a field that OpenShift reports by its own path. */
static void reject(struct fit *fit, const char *field, const json_t *value, const char *detail,
                   const char *remedy)
{
    struct arena *arena = &fit->arena;
    fit_add_violation(fit, (struct violation){arena_format(arena, ".%s", field),
                                              field_invalid(arena, value, detail), field, remedy});
}

/* OpenShift reports these for the pod, and again for each container. */
static void check_namespaces(struct fit *fit, const char *owner)
{
    const struct {
        const char *key;
        bool is_allowed;
        const char *detail;
    } namespaces[] = {
        {"hostNetwork", fit->scc->allows_host_network, "Host network is not allowed to be used"},
        {"hostPID", fit->scc->allows_host_pid, "Host PID is not allowed to be used"},
        {"hostIPC", fit->scc->allows_host_ipc, "Host IPC is not allowed to be used"},
    };
    struct arena *arena = &fit->arena;
    for (size_t i = 0; i < COUNT_OF(namespaces); i++) {
        const char *key = namespaces[i].key;
        const json_t *value = json_object_get(json_at(fit->pod->object, "spec"), key);
        if (!namespaces[i].is_allowed && json_is_true(value) && !fit_is_full(fit))
            fit_add_violation(fit,
                              (struct violation){arena_format(arena, ".%s.%s", owner, key),
                                                 field_invalid(arena, value, namespaces[i].detail),
                                                 arena_format(arena, "spec.%s", key), "remove it"});
    }
}

static bool any_matches(const struct texts *patterns, const char *name)
{
    FOR_EACH(pattern, patterns)
        if (scc_sysctl_matches(*pattern, name))
            return true;
    return false;
}

static void check_sysctls(const struct security_context *pod)
{
    const struct texts safe = {(const char **)safe_sysctls, COUNT_OF(safe_sysctls)};
    struct fit *fit = pod->fit;
    size_t index = 0;
    const json_t *sysctl = NULL;
    json_array_foreach(context_get(pod, "sysctls"), index, sysctl) {
        const char *name = json_text_at(sysctl, "name");
        bool is_forbidden = any_matches(&fit->scc->forbidden_sysctls, name);
        bool is_allowed = texts_has(&safe, name) || any_matches(&fit->scc->unsafe_sysctls, name);
        if ((is_allowed && !is_forbidden) || fit_is_full(fit))
            continue;
        const char *field = arena_format(&fit->arena, "spec.securityContext.sysctls[%zu]", index);
        const char *error =
            arena_format(&fit->arena, "Forbidden: %ssysctl \"%.300s\" is not allowed",
                         is_forbidden ? "" : "unsafe ", name);
        fit_add_violation(fit, (struct violation){field, error, field, "remove it"});
    }
}

static bool allows_volume(const struct scc *scc, const char *type, const json_t *volume)
{
    return json_object_get(scc->volumes, "*") || (type && json_object_get(scc->volumes, type)) ||
           (text_equal(type, "projected") && json_object_get(scc->volumes, "secret") &&
            scc_volume_is_token(volume));
}

static void check_volume(struct fit *fit, size_t index, json_t *volume)
{
    struct arena *arena = &fit->arena;
    const char *type = scc_volume_type(volume);
    const char *driver = json_text_at(volume, "flexVolume.driver");
    bool is_allowed = allows_volume(fit->scc, type, volume);
    bool has_bad_driver = json_at(volume, "flexVolume") &&
                          json_object_size(fit->scc->flex_drivers) > 0 &&
                          !json_object_get(fit->scc->flex_drivers, driver);
    if ((is_allowed && !has_bad_driver) || fit_is_full(fit))
        return;
    json_auto_t *value = json_string(is_allowed ? driver : type);
    if (is_allowed)
        reject(fit, arena_format(arena, "spec.volumes[%zu].flexVolume.driver", index), value,
               "Flexvolume driver is not allowed to be used", "use a driver that the SCC lists");
    else
        reject(fit, arena_format(arena, "spec.volumes[%zu]", index), value,
               type ? arena_format(arena, "%s volumes are not allowed to be used", type)
                    : "unknown volume type",
               json_object_get(fit->scc->volumes, "persistentVolumeClaim")
                   ? "remove it and its mounts, or use a persistentVolumeClaim"
                   : "remove it and its mounts");
}

void strategy_pod_host(const struct security_context *pod)
{
    struct fit *fit = pod->fit;
    const json_t *host_users = json_at(fit->pod->object, "spec.hostUsers");
    check_namespaces(fit, "spec");
    if (fit->scc->requires_user_namespace && !json_is_false(host_users))
        reject(fit, "spec.hostUsers", host_users, "Host Users must be set to false",
               "set it to false");
    check_sysctls(pod);
    size_t index = 0;
    json_t *volume = NULL;
    json_array_foreach(json_at(fit->pod->object, "spec.volumes"), index, volume)
        check_volume(fit, index, volume);
}

void strategy_container_host(const struct security_context *container)
{
    struct fit *fit = container->fit;
    struct arena *arena = &fit->arena;
    const char *path = container->container->path;
    check_namespaces(fit, path);
    size_t index = 0;
    const json_t *port = NULL;
    json_array_foreach(json_at(container->container->object, "ports"), index, port) {
        const json_t *number = json_at(port, "hostPort");
        if (fit->scc->allows_host_ports || json_integer_value(number) <= 0 || fit_is_full(fit))
            continue;
        /* OpenShift's path does name a container twice. */
        fit_add_violation(
            fit, (struct violation){
                     arena_format(arena, ".%s.%s.hostPort", path, path),
                     field_invalid(arena, number, "Host ports are not allowed to be used"),
                     arena_format(arena, "spec.%s.ports[%zu].hostPort", path, index),
                     json_is_true(json_at(fit->pod->object, "spec.hostNetwork"))
                         ? "remove it, and also hostNetwork, which makes each port a host port"
                         : "remove it, and use a Service"});
    }
}

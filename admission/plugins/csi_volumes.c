/* CSIInlineVolumeSecurity: a pod may mount a CSI driver inline only if the driver's profile is
 * within its namespace's PodSecurity level. */
#include "admission/plugins/guard.h"
#include "admission/plugins/pod.h"
#include "admission/plugins/security_level.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/api.h"

#define PROFILE_LABEL "security.openshift.io/csi-ephemeral-volume-profile"

static enum security_level read_level(const json_t *label, enum security_level if_absent)
{
    return label ? security_level_parse(json_string_value(label)) : if_absent;
}

static enum verdict check_driver(struct guard_call *call, const char *name,
                                 const enum security_level *levels)
{
    struct arena *arena = call->arena;
    const json_t *driver =
        *name ? guard_read(call, "/apis/storage.k8s.io/v1/csidrivers/%s", api_escape(arena, name))
              : json_null();
    if (!driver)
        return guard_wait(call, "CSIDriver %s could not be read", name);
    enum security_level profile = read_level(
        json_object_get(json_at(driver, "metadata.labels"), PROFILE_LABEL), SECURITY_PRIVILEGED);
    if (profile == SECURITY_INVALID)
        return guard_forbid(call,
                            "invalid label " PROFILE_LABEL " for CSIDriver %s: must be one of "
                            "privileged, baseline, restricted",
                            name);
    for (enum security_mode mode = 0; mode < MODE_COUNT; mode++) {
        if (levels[mode] >= profile)
            continue;
        const char *message = arena_format(
            arena,
            "%s uses an inline volume provided by CSIDriver %s and namespace %s has a pod security "
            "%s level that is lower than %s",
            call->request->name, name, call->request->namespace, security_mode_name(mode),
            security_level_name(profile));
        if (mode == MODE_ENFORCE)
            return guard_forbid(call, "%s", message);
        if (mode == MODE_WARN)
            guard_warn(call, message);
        else
            guard_audit(call, "csi-inline-volume", message);
    }
    return VERDICT_ALLOW;
}

static enum verdict validate(struct guard_call *call)
{
    const char *path = pod_spec_path(call->request);
    const json_t *volumes = json_at(json_at(call->object, path), "volumes");
    enum security_level levels[MODE_COUNT];
    bool allows_all = true;
    for (enum security_mode mode = 0; mode < MODE_COUNT; mode++) {
        const char *label = arena_format(call->arena, POD_SECURITY "%s", security_mode_name(mode));
        levels[mode] = read_level(json_object_get(json_at(call->namespace, "labels"), label),
                                  SECURITY_RESTRICTED);
        if (levels[mode] == SECURITY_INVALID)
            return guard_forbid(call,
                                "invalid policy found on namespace %s: label %s must be one of "
                                "privileged, baseline, restricted",
                                call->request->namespace, label);
        allows_all = allows_all && levels[mode] == SECURITY_PRIVILEGED;
    }
    enum verdict verdict = VERDICT_ALLOW;
    for (size_t i = 0; i < json_array_size(volumes) && verdict == VERDICT_ALLOW; i++) {
        const json_t *csi = json_at(json_array_get(volumes, i), "csi");
        if (!json_is_object(csi) || allows_all)
            continue;
        call->field = arena_format(call->arena, "%s.volumes[%zu].csi.driver", path, i);
        verdict = check_driver(call, json_text_at(csi, "driver"), levels);
    }
    return verdict;
}

#define RULE(group, resource, path) {group, resource, OPERATION_CREATE},

const struct guard csi_volumes_guard = {
    .name = "CSIInlineVolumeSecurity",
    .rules = (const struct guard_rule[]){POD_SPEC_RESOURCES(RULE){0}},
    .needs_namespace = true,
    .validate = validate,
};
